"""`monitor --collect`: windows that the detector is unsure of join a project's pool."""

import math
import re
import secrets
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from cryloop.workspace.core import Workspace
from cryloop.workspace.ingest import Source, ingest
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import write_wav
from cryloop_platform.io.tables import write_table
from cryloop_platform.system.files import atomic_write, file_hash, private_folder
from cryloop_platform.system.progress import say, warn

UNSURE = (0.15, 0.85)  # a window is kept if its probability lies between these
AT_MOST_EVERY_S = 30.0  # so that one long sound does not flood the pool


class Collector:
    """Ingests uncertain windows into a project, as unlabelled clips of the training `infant`."""

    def __init__(self, workspace: Workspace, infant: str) -> None:
        store = workspace.store
        known = store.infants.named(infant)
        if known and known.split == "test":
            raise UserError(
                f"{infant} is a test infant, whose clips may not be chosen by a model. "
                "Name a training infant."
            )
        if store.forgotten.holds(infant):
            raise UserError(f"{infant} was forgotten, so nothing may be collected.")
        if not known:
            say(
                f"{infant} is new to this project, and will join it as a training infant. "
                "If the name is mistyped, stop the monitor."
            )
        self.workspace = workspace
        self.infant = infant
        self.kept_at = -math.inf
        self.worker = ThreadPoolExecutor(1)  # the store may be busy, and listening cannot wait

    def __call__(self, wave: np.ndarray, probability: float) -> None:
        is_unsure = UNSURE[0] < probability < UNSURE[1]
        if is_unsure and time.monotonic() - self.kept_at >= AT_MOST_EVERY_S:
            self.kept_at = time.monotonic()
            self.worker.submit(self._keep, wave).add_done_callback(_report)

    def close(self) -> None:
        """Waits until the last window is in the project."""
        self.worker.shutdown()

    def _keep(self, wave: np.ndarray) -> None:
        workspace = self.workspace.reopen()
        folder = private_folder(workspace.folder / "collected")
        path = folder / f"{secrets.token_hex(8)}.wav"
        manifest = folder / "monitor.csv"
        # Monitors take turns, so a manifest that is already there was left by a crash.
        with workspace.lock("collect"):
            _settle(workspace, manifest)
            try:
                write_table(
                    manifest, ("path", "infant", "split"), [(path.name, self.infant, "train")]
                )
                with atomic_write(path) as partial:
                    write_wav(str(partial), wave)
                # Ingest would take a window that is played again for its first file, moved.
                if not workspace.store.recordings.find(file_hash(path)):
                    ingest(workspace, Source(manifest, adds_only=True))
            finally:
                _settle(workspace, manifest)


def _settle(workspace: Workspace, manifest: Path) -> None:
    """Deletes a manifest, and its window unless that was ingested: `forget` could not find it."""
    if not manifest.exists():
        return
    for name in re.findall(r"^[0-9a-f]{16}\.wav", manifest.read_text("utf-8"), re.MULTILINE):
        path = manifest.with_name(name)
        stored = path.exists() and workspace.store.recordings.find(file_hash(path))
        if not stored or stored.path.name != name:
            path.unlink(missing_ok=True)
            path.with_name(f".partial-{name}").unlink(missing_ok=True)
    manifest.unlink()


def _report(done: Future[None]) -> None:
    if error := done.exception():
        warn(f"A window was not collected: {error}")
