"""The one place where a Lightning trainer is made and run."""

import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from cryloop_platform.training import curves


class _CurveLogger(Logger):
    """Passes on what a module logs, with the generation that it belongs to."""

    name = "cryloop"
    version = 0

    def __init__(self, listener: curves.Listener, generation: int) -> None:
        super().__init__()
        self.listener = listener
        self.generation = generation

    @rank_zero_only
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        epoch = int(metrics["epoch"]) + 1  # as the console counts
        self.listener({**metrics, "epoch": epoch, "generation": self.generation})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run has its settings already."""


def run_trainer(
    module: lightning.LightningModule,
    batches: Iterable[Any],
    resume_from: Path | None = None,
    enable_checkpointing: bool = False,
    **options: Any,
) -> None:
    """Trains a module with no progress bar or advice from Lightning, and logs to `curves`.

    Args:
        module: What to train. Its weights change in place.
        batches: One epoch's batches each time that it is iterated.
        resume_from: A checkpoint, which is read without running code.
        enable_checkpointing: Whether `options` hold a callback that writes checkpoints.
        options: Further arguments of `lightning.Trainer`.
    """
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    listener, generation = curves.current().listener, curves.current().generation
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            logger=_CurveLogger(listener, generation) if listener else False,
            enable_checkpointing=enable_checkpointing,
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )
        trainer.fit(module.train(), batches, ckpt_path=resume_from, weights_only=True)
