"""The process that empties an outbox. It prints why it failed, if it did, on standard output."""

import argparse
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from cryloop_platform.system.files import private_folder, remove
from cryloop_platform.tracking.receipt import Receipt, new_id
from cryloop_platform.tracking.run import Mode, Run, runs_in_outbox

_POLL_S = 1.0  # between looks at a run that is still going
_LOCK_S = 90  # to wait for another worker, which gives up on a server sooner than this
_TIMED_OUT = "context deadline exceeded"
_DELETED = "previously created and deleted"  # in the server's answer, with status 409


def _version(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _follow(path: Path, command: int) -> Iterator[Run]:
    """Yields a run again and again, for as long as the process `command` is working on it."""
    while (run := Run.load(path)).state == "running" and os.getppid() == command:
        yield run
        time.sleep(_POLL_S)
    yield run


def _is_due(path: Path, mode: Mode) -> bool:
    receipt = Receipt.of(Run.load(path), path)
    done = [receipt.sent_version] + ([receipt.written_version] if mode == "offline" else [])
    return _version(path) not in done


def deliver(path: Path, mode: Mode, command: int | None = None) -> None:
    """Brings W&B up to date with one run's file, following it while `command` works on it."""
    from cryloop_platform.tracking import writer  # late, so that a waiting worker stays small

    folder = path.parents[1]
    scratch = path.with_suffix(".scratch")
    remove(scratch)
    version = _version(path)
    run = Run.load(path)
    run.mode = mode
    receipt = Receipt.of(run, path)
    try:
        if mode == "offline":
            writer.write_offline(run, receipt, folder, private_folder(scratch))
            receipt.written_version = version
        else:
            # Even a failure may leave rows there, which `wandb sync` would then send again.
            writer.drop_offline(run, receipt, folder)
            receipt.written_version = ""
            receipt.save(path)
            versions = _follow(path, command) if command else [run]
            try:
                writer.send(versions, run, receipt, private_folder(scratch))
            except Exception as error:
                if _DELETED not in str(error):
                    raise
                receipt = Receipt(new_id(run), receipt.target)
                receipt.save(path)
                writer.send(versions, run, receipt, scratch)
            receipt.sent_version = _version(path) if command else version
        receipt.save(path)
    finally:
        remove(scratch)


def _way(run: Run) -> tuple[Mode, str]:
    return run.mode, run.target


def _cause(error: Exception) -> str:
    cause = (str(error) or repr(error)).splitlines()[0]
    return "the server did not answer in time" if _TIMED_OUT in cause else cause


def _empty_outbox(folder: Path, first: Path | None, command: int | None, upload: bool) -> None:
    """Delivers `first`, and then what earlier commands had to leave."""
    if first and command:
        # A command that fails before its first row takes its run away again.
        next((run for run in _follow(first, command) if run.rows), None)
    others = [path for path in runs_in_outbox(folder) if path != first]
    allowed = _way(Run.load(first)) if first else None
    for path in [first, *others] if first else others:
        run = Run.load(path)
        if path != first and not upload and (run.state == "running" or _way(run) != allowed):
            continue
        if not run.rows:
            continue
        mode: Mode = "online" if upload else run.mode
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_S):
            if _is_due(path, mode) or (upload and path == first):
                deliver(path, mode, command if path == first else None)


def main() -> None:
    """Reads the arguments that `Delivery` gives."""
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=Path)
    parser.add_argument("--command", type=int)
    parser.add_argument("--upload", action="store_true")
    given = parser.parse_args()
    # W&B takes its settings from the user's folder, but must not find a config-defaults.yaml there.
    os.environ.setdefault("WANDB_DIR", str(Path.cwd()))
    os.chdir(given.folder / "outbox")
    try:
        _empty_outbox(given.folder, given.first, given.command, given.upload)
    except Exception as error:  # W&B raises from many families
        try:
            print(_cause(error), flush=True)
        finally:
            os._exit(1)  # at a normal exit, W&B would go on trying


if __name__ == "__main__":
    main()
