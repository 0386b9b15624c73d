"""The checkpoint from which an interrupted training goes on."""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from cryloop_platform.system.files import atomic_write


class TimedCheckpoint(Checkpoint):
    """Saves to `path` at the end of an epoch, when `every_s` seconds have passed since the last.

    `ModelCheckpoint` saves by time in the middle of an epoch, from where resuming is not exact.
    """

    def __init__(self, path: Path, every_s: float) -> None:
        self.path = path
        self.every_s = every_s
        self.saved_at = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs:
            return
        if trainer.strategy.broadcast(time.monotonic() - self.saved_at >= self.every_s):
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved_at = time.monotonic()


class InPlace(TorchCheckpointIO):
    """Writes a checkpoint atomically, in its own folder.

    Lightning's own copies from the system's temporary folder, and a kill cuts that copy short.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = io.BytesIO()  # torch's own writer hides a full disk behind a RuntimeError
        torch.save(checkpoint, content)
        with atomic_write(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


def is_whole(checkpoint: Path) -> bool:
    """Returns whether the checkpoint exists and passes its checksums."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False
