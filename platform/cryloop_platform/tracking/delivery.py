"""Starts the process that hands runs to W&B, and waits for it only where that is safe."""

import atexit
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import say, warn
from cryloop_platform.tracking.receipt import Receipt
from cryloop_platform.tracking.run import Run, path_in_outbox, runs_in_outbox

WAIT_AT_EXIT_S = 8.0  # for a server, once a command's work is done and shown
_WAIT_OFFLINE_S = 60.0  # writing an offline run takes a second or two
_WORKER = "cryloop_platform.tracking.worker"
# W&B's variables that say how to reach a server. The others name, tag and describe a user's own
# runs, and may hold anything.
_PASSED_ON = (
    "WANDB_API_KEY",
    "WANDB_BASE_URL",
    "WANDB_CACHE_DIR",
    "WANDB_CONFIG_DIR",
    "WANDB_CREDENTIALS_FILE",
    "WANDB_DATA_DIR",
    "WANDB_DIR",
    "WANDB_ENTITY",
    "WANDB_HTTP",
    "WANDB_IDENTITY_TOKEN_FILE",
    "WANDB_INIT_TIMEOUT",
    "WANDB_INSECURE_DISABLE_SSL",
    "WANDB_X_",
    "WANDB__",
)

_awaited_at_exit: set["Delivery"] = set()


class Delivery:
    """A process that empties an outbox. It gives up by itself, so it may outlive the command.

    Args:
        folder: Holds the outbox and the offline runs.
        first: The file of the run to begin with. Those left by earlier commands follow.
        follow: Whether to keep sending `first` while this process adds rows to it.
        upload: Whether offline runs go to the server too. The caller then reports a failure.
    """

    def __init__(
        self, folder: Path, first: Path | None, follow: bool = False, upload: bool = False
    ) -> None:
        self.folder = folder.absolute()
        self.failure: str | None = None  # the cause, once it has failed
        self._is_quiet = upload
        words = [sys.executable, "-P", "-m", _WORKER, str(self.folder)]
        if first:
            words += ["--first", str(first.absolute())]
        if follow:
            words += ["--command", str(os.getpid())]
        if upload:
            words.append("--upload")
        self._process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            text=True,
            start_new_session=True,  # out of reach of Ctrl-C
        )
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        _awaited_at_exit.add(self)
        self._watcher.start()

    @property
    def is_going(self) -> bool:
        """Whether the process is still at work."""
        return self._watcher.is_alive()

    def wait(self, seconds: float | None = None) -> None:
        """Returns when the process has ended, or after `seconds`."""
        self._watcher.join(seconds)

    def stop(self) -> None:
        """Ends the process. What it had not delivered stays in the outbox."""
        self._is_quiet = True
        self._process.kill()
        self.wait()

    def _watch(self) -> None:
        printed, _ = self._process.communicate()
        _awaited_at_exit.discard(self)
        if not self._process.returncode:
            return
        self.failure = printed.strip() or "its process was stopped"
        if not self._is_quiet:
            warn(
                f"W&B was not updated ({self.failure}). Nothing is lost: the next update makes "
                f"up for it, and so does `cryloop sync {self.folder.parent}`."
            )


def save(folder: Path, run: Run) -> Path:
    """Puts a run in the outbox below `folder`, and returns its file."""
    path = path_in_outbox(private_folder(folder), run.key)
    run.save(path)
    return path


def publish(folder: Path, run: Run, wait: bool = True) -> Delivery | None:
    """Saves a run and starts its delivery. A failure is only logged, and then None is returned.

    Args:
        folder: Holds the outbox and the offline runs.
        run: All of the run so far.
        wait: Whether an offline run must be written on return. A server is never waited for.
    """
    try:
        delivery = Delivery(folder, save(folder, run))
    except OSError as error:
        warn(f"W&B was not updated ({error}).")
        return None
    if wait and run.mode == "offline":
        delivery.wait(_WAIT_OFFLINE_S)
    return delivery


def readdress(folder: Path, entity: str | None, project: str) -> None:
    """Gives another entity and project to the finished runs that no server has taken yet."""
    for path in runs_in_outbox(folder):
        run = Run.load(path)
        if run.state != "running" and not Receipt.of(run, path).sent_version:
            replace(run, entity=entity, project=project).save(path)


def upload(folder: Path, first: Path | None) -> str | None:
    """Sends every run to the server, whatever its mode. Returns the cause of a failure, or None."""
    delivery = Delivery(folder, first, upload=True)
    try:
        delivery.wait()
    finally:
        delivery.stop()  # on Ctrl-C
    return delivery.failure


def let_go() -> None:
    """Lets this process end at once, as after Ctrl-C. Deliveries finish by themselves."""
    _awaited_at_exit.clear()


def _environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("WANDB_") or name.startswith(_PASSED_ON)
    }
    return kept | {"WANDB_ERROR_REPORTING": "false"}


@atexit.register
def _wait_at_exit() -> None:
    """Gives deliveries a moment, since a container or a cluster job ends them with the command."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        return
    deadline = time.monotonic() + WAIT_AT_EXIT_S
    with suppress(KeyboardInterrupt):
        for delivery in list(_awaited_at_exit):
            delivery.wait(max(deadline - time.monotonic(), 0))
    if _awaited_at_exit:
        say("W&B has not taken the run yet. The upload goes on; `cryloop sync` shows how it fares.")
