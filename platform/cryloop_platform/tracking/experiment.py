"""A run that lasts as long as one piece of work, and gets a row for each epoch trained in it."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cryloop_platform.system.progress import warn
from cryloop_platform.tracking import delivery
from cryloop_platform.tracking.run import ORDER, Run
from cryloop_platform.training.curves import Curves, recording


def _add_epoch(path: Path, figures: dict[str, float]) -> None:
    """Appends to the run's file, which any process of a distributed training can reach."""
    with suppress(OSError):  # a point of a curve is not worth a training
        run = Run.load(path)
        run.add(figures)
        run.save(path)


@contextmanager
def experiment(folder: Path, run: Run, is_live: bool = False) -> Iterator[None]:
    """Publishes `run` as the block leaves it, with the block's epochs before its own rows.

    Work that fails or is interrupted is published as a failed run, if it has logged anything.

    Args:
        folder: Holds the outbox and the offline runs.
        run: The block adds its results to this.
        is_live: Whether a server is sent the epochs as they end.
    """
    path = _begin(folder, run)
    if not path:
        yield
        return
    follower = None
    if is_live and run.mode == "online":
        follower = delivery.Delivery(folder, path, follow=True)
    try:
        with recording(Curves(functools.partial(_add_epoch, path))):
            yield
    except BaseException as error:
        run.state = "failed"
        if _with_epochs(run, path).rows:
            delivery.publish(folder, _with_epochs(run, path), wait=False)
        else:
            if follower:
                follower.stop()
            path.unlink(missing_ok=True)
        if isinstance(error, KeyboardInterrupt):
            delivery.let_go()
        raise
    delivery.publish(folder, _with_epochs(run, path))


def _begin(folder: Path, run: Run) -> Path | None:
    """Puts the run in the outbox as one that is going. Returns None if it is not to be logged."""
    if run.mode == "disabled":
        return None
    try:
        return delivery.save(folder.absolute(), replace(run, state="running"))
    except OSError as error:
        warn(f"W&B will not get this run ({error}).")
        return None


def _with_epochs(run: Run, path: Path) -> Run:
    whole = replace(run, rows=Run.load(path).rows if path.exists() else [])
    for row in run.rows:
        whole.add(row | {ORDER: 0})
    return whole
