"""Copies a project's aggregate figures to Weights & Biases.

The store can always write the copy again. W&B is given nothing else to send.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cryloop_platform.config.settings import Settings
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import warn

# By default a run records the console, arguments, paths, host name, git remote and installed
# packages.
_NOTHING_ABOUT_THIS_MACHINE = {
    "console": "off",
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "disable_job_creation": True,
    "host": "redacted",
    "program": "cryloop",
    "silent": True,
    "symlink": False,
    "init_timeout": 30,
}


def _shareable(settings: Settings) -> dict[str, Any]:
    """Returns the settings that are numbers or fixed choices. Free text may be a path or a name."""
    fields: dict[str, Any] = {
        "level": True,
        "seed": True,
        "classes": True,
        "training": True,
        "selection": {"batch", "test_share"},
        "model": {"kind", "network"},
        "pseudo": True,
    }
    return settings.model_dump(mode="json", include=fields)


def publish(
    folder: Path,
    settings: Settings,
    run_id: str,
    rows: Sequence[Mapping[str, Any]],
    pictures: Mapping[str, bytes],
) -> bool:
    """Makes the W&B run hold `rows`, and returns whether that worked.

    A failure is only logged, because the next call makes up for it.

    Args:
        folder: Where offline runs and scratch files go.
        settings: Its `wandb` section says whether and where to send.
        run_id: The same id always updates the same run.
        rows: All figures so far, one mapping for each step.
        pictures: PNG images by name, which go with the last step.
    """
    if settings.wandb.mode == "disabled" or not rows:
        return True
    try:
        _write(private_folder(folder), settings, run_id, rows, pictures)
    except Exception as error:  # W&B raises from many families, and none may stop a round
        cause = (str(error) or repr(error)).splitlines()[0]
        warn(f"W&B was not updated ({cause}). Nothing is lost.")
        return False
    return True


def _write(
    folder: Path,
    settings: Settings,
    run_id: str,
    rows: Sequence[Mapping[str, Any]],
    pictures: Mapping[str, bytes],
) -> None:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb

    is_online = settings.wandb.mode == "online"
    # An offline run cannot be resumed, so it is written whole each time and replaces the last.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        options = {
            **settings.wandb.model_dump(),
            "id": run_id,
            "name": f"cryloop-{run_id}",
            "config": _shareable(settings),
        }
        quiet = wandb.Settings(**_NOTHING_ABOUT_THIS_MACHINE)
        try:
            with wandb.init(
                dir=scratch, resume="allow" if is_online else None, settings=quiet, **options
            ) as run:
                run.define_metric("labels")
                run.define_metric("*", step_metric="labels")
                images = {}
                for name, picture in pictures.items():
                    path = Path(scratch, f"{name}.png")
                    path.write_bytes(picture)
                    images[f"report/{name}"] = wandb.Image(str(path))
                first_step = run.step if is_online else 0
                for step in range(first_step, len(rows)):
                    is_last = step == len(rows) - 1
                    row = {**rows[step], **images} if is_last else dict(rows[step])
                    run.log(row, step=step, commit=True)
        finally:
            wandb.teardown()
        if not is_online:
            (written,) = Path(scratch, "wandb").glob("offline-run-*")
            shutil.rmtree(written / "logs", ignore_errors=True)  # they hold this machine's paths
            target = folder / f"offline-run-{run_id}"
            shutil.rmtree(target, ignore_errors=True)
            written.rename(target)
