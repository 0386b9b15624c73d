"""The one place where a Lightning trainer is made and run."""

import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lightning


def run_trainer(
    module: lightning.LightningModule,
    batches: Iterable[Any],
    resume_from: Path | None = None,
    enable_checkpointing: bool = False,
    **options: Any,
) -> None:
    """Trains a module with no logger, progress bar or advice from Lightning.

    Args:
        module: What to train. Its weights change in place.
        batches: One epoch's batches each time that it is iterated.
        resume_from: A checkpoint, which is read without running code.
        enable_checkpointing: Whether `options` hold a callback that writes checkpoints.
        options: Further arguments of `lightning.Trainer`.
    """
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            logger=False,
            enable_checkpointing=enable_checkpointing,
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )
        trainer.fit(module.train(), batches, ckpt_path=resume_from, weights_only=True)
