"""The checkpoint from which an interrupted training goes on."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from cryloop_platform.system.files import atomic_write


class InPlace(TorchCheckpointIO):
    """Lightning's own writes to the system's temporary folder and copies from there, which a kill cuts short."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        torch.save(
            checkpoint, content := io.BytesIO()
        )  # torch's own writer hides a full disk behind a RuntimeError
        with atomic_write(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


def is_whole(checkpoint: Path) -> bool:
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False
