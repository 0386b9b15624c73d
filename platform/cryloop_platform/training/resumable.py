"""A Lightning training that an interruption does not undo."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import lightning

from cryloop_platform.system import devices
from cryloop_platform.training.checkpoint_io import InPlace, TimedCheckpoint, is_whole
from cryloop_platform.training.trainer import run_trainer

SAVE_EVERY_S = 30  # between checkpoints, at least


def train_resumably(
    module: lightning.LightningModule,
    batches: Iterable[Any],
    checkpoint: Path,
    precision: str,
    callbacks: Sequence[lightning.Callback] = (),
    **options: Any,
) -> None:
    """Trains a module, going on from `checkpoint` if an interrupted run left it.

    Args:
        module: What to train. Its weights change in place.
        batches: One epoch's batches each time that it is iterated.
        checkpoint: Is written between epochs, and deleted at the end.
        precision: "bfloat16" or "float32".
        callbacks: Those besides the one that writes the checkpoint.
        options: Further arguments of `lightning.Trainer`.
    """
    run_trainer(
        module,
        batches,
        resume_from=checkpoint if is_whole(checkpoint) else None,
        enable_checkpointing=True,
        accelerator=devices.device().type,
        precision="bf16-mixed" if precision == "bfloat16" else "32-true",
        callbacks=[TimedCheckpoint(checkpoint, SAVE_EVERY_S), *callbacks],
        plugins=[InPlace()],
        **options,
    )
    checkpoint.unlink(missing_ok=True)
