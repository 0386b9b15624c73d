"""The calls to W&B's own library. Only the process in `worker.py` makes them."""

import base64
import io
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import wandb

from cryloop_platform.system.files import file_stamp
from cryloop_platform.tracking.receipt import NO_ROW, Receipt
from cryloop_platform.tracking.run import ORDER, Artifact, Row, Run

# By default a run records the console, arguments, paths, host name, git remote and installed
# packages, and probes the machine and its cloud.
_NOTHING_ABOUT_THIS_MACHINE: dict[str, Any] = {
    "console": "off",
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "sagemaker_disable": True,
    "host": "redacted",
    "program": "cryloop",
    "silent": True,
    "symlink": False,
}
# By default W&B tries for hours. The outbox keeps the run, so giving up costs nothing.
_INIT_S = 15  # for a server to open the run
_FINISH_S = 30  # for the last rows and pictures to go
_FINISH_WITH_FILES_S = 1800  # a model may be hundreds of megabytes
_REFUSED_ROWS = "Fatal error while uploading"  # W&B prints this, and raises nothing
# `wandb sync` reads this in the folder above, and else sends the path of its own program.
_SYNC_SETTINGS = "[default]\nprogram = cryloop\n"


def send(versions: Iterable[Run], first: Run, receipt: Receipt, scratch: Path) -> None:
    """Sends a server the rows that it lacks, and notes that in `receipt`.

    Args:
        versions: The run as it grows, from `first` to its last version.
        first: The run as it is now.
        receipt: What has been sent so far.
        scratch: An empty folder for W&B's own files.
    """
    run = first
    with (
        redirect_stderr(io.StringIO()) as printed,
        _opened(run, receipt.id, "online", scratch) as remote,
    ):
        # The server may know of rows that this outbox does not, but its summary can lag.
        sent = max(receipt.sent, remote.summary.get(ORDER, NO_ROW))
        if not remote.resumed:
            sent = NO_ROW
        for run in versions:
            rows = run.rows_after(sent)
            _log(remote, run, rows, scratch)
            sent = rows[-1][ORDER] if rows else sent
        for artifact in run.artifacts:
            if not _is_outdated(artifact):
                remote.log_artifact(_artifact(artifact, scratch))
        _finish(remote, run)
    if _REFUSED_ROWS in printed.getvalue():
        raise ConnectionRefusedError("the server refused the rows")
    receipt.sent = sent


def write_offline(run: Run, receipt: Receipt, folder: Path, scratch: Path) -> None:
    """Writes the rows that W&B lacks as an offline run in `folder`, and notes that in `receipt`.

    `wandb sync` appends whatever it is given. So an offline run that it has touched stays as it
    is, and the next one holds only the rows after it. Artifacts are left to `send`, because
    an offline run would have to name their files by whole paths.
    """
    if receipt.segment and not _is_untouched(folder / receipt.segment):
        receipt.synced = receipt.segment_end
    with _opened(run, receipt.id, "offline", scratch) as local:
        _log(local, run, run.rows_after(max(receipt.sent, receipt.synced)), scratch)
        _finish(local, run)
    (written,) = (scratch / "wandb").glob("offline-run-*")
    shutil.rmtree(written / "logs", ignore_errors=True)  # they hold this machine's paths
    drop_offline(run, receipt, folder)
    receipt.segment = f"offline-run-{receipt.id}"
    if (folder / receipt.segment).exists() or receipt.synced != NO_ROW:
        receipt.segment += f"-{secrets.token_hex(2)}"
    receipt.segment_end = run.rows[-1][ORDER] if run.rows else NO_ROW
    written.rename(folder / receipt.segment)
    if not (folder / "settings").exists():
        (folder / "settings").write_text(_SYNC_SETTINGS)


def drop_offline(run: Run, receipt: Receipt, folder: Path) -> None:
    """Deletes the run's offline versions that were never synced, as their rows go another way."""
    for segment in folder.glob(f"offline-run-{run.key}*"):
        if _is_untouched(segment):
            shutil.rmtree(segment)
    receipt.segment = None


def _is_untouched(segment: Path) -> bool:
    """`wandb sync` leaves a file when it starts, and `wandb clean` deletes what was synced."""
    return segment.is_dir() and not any(segment.glob("*.wandb.sync*"))


@contextmanager
def _opened(run: Run, run_id: str, mode: Any, scratch: Path) -> Iterator[Any]:
    has_files = any(artifact["folder"] for artifact in run.artifacts)
    settings = wandb.Settings(
        **_NOTHING_ABOUT_THIS_MACHINE,
        init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _INIT_S)),
        finish_timeout_raises=True,
        finish_timeout=_FINISH_WITH_FILES_S if has_files else _FINISH_S,
    )
    with wandb.init(
        dir=scratch,
        mode=mode,
        entity=run.entity,
        project=run.project,
        id=run_id,
        resume="allow",
        name=run.name,
        group=run.group,
        job_type=run.job_type,
        config=run.config,
        settings=settings,
    ) as opened:
        opened.define_metric(ORDER, hidden=True)
        yield opened


def _log(opened: Any, run: Run, rows: list[Row], scratch: Path) -> None:
    """Logs the rows. The pictures go with the last one, or to the summary if there is none."""
    images = {f"report/{name}": _image(png, scratch) for name, png in run.pictures.items()}
    if rows:
        _define_axes(opened, run)
    for row in rows:
        opened.log(row | images if row is rows[-1] else row)
    if not rows:
        opened.summary.update(images)


def _image(png: str, scratch: Path) -> Any:
    with tempfile.NamedTemporaryFile(dir=scratch, suffix=".png", delete=False) as file:
        file.write(base64.b64decode(png))
    return wandb.Image(file.name)


def _define_axes(opened: Any, run: Run) -> None:
    for axis in set(run.axes.values()):
        opened.define_metric(axis)
    for columns, axis in run.axes.items():
        opened.define_metric(columns, step_metric=axis, step_sync=False)


def _finish(opened: Any, run: Run) -> None:
    opened.summary.update(run.summary)
    opened.finish(exit_code=0 if run.state == "finished" else 1)


def _is_outdated(artifact: Artifact) -> bool:
    if not artifact["folder"]:
        return False
    folder = Path(artifact["folder"])
    return not folder.is_dir() or file_stamp(folder) != artifact["stamp"]


def _artifact(given: Artifact, scratch: Path) -> Any:
    """Builds an artifact. W&B tells the server where each file lies, so all paths are relative."""
    place = Path(os.path.relpath(scratch / given["name"]))
    if given["folder"]:  # linked, so that no second copy outlives `forget`
        place.symlink_to(given["folder"])
    else:  # W&B tells versions apart by their files
        place.mkdir()
        (place / "facts.json").write_text(json.dumps(given["metadata"]))
    artifact = wandb.Artifact(given["name"], given["type"], metadata=given["metadata"])
    for file in place.rglob("*"):
        if file.is_file():
            name = str(file.relative_to(place))
            artifact.add_file(str(file), name, skip_cache=True, policy="immutable")
    return artifact
