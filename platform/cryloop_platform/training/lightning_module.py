"""The one Lightning module. It is handed its network, and keeps the best validation epoch or the last one."""

import logging
import math
import time
import warnings
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn

from cryloop_platform.errors import UserError
from cryloop_platform.networks.base import Network
from cryloop_platform.system import devices
from cryloop_platform.system.progress import say
from cryloop_platform.training.batches import Batch, Epochs
from cryloop_platform.training.checkpoint_io import InPlace, is_whole
from cryloop_platform.training.fixmatch import FixMatch
from cryloop_platform.training.schedules import learning_rate

SAVE_EVERY_S = 30


class Classifier(lightning.LightningModule):
    def __init__(
        self,
        network: Network,
        epochs: Epochs,
        validate: Callable[[], dict[str, float]],
        consistency: FixMatch | None,
        checkpoint: Path,
    ) -> None:
        super().__init__()
        self.network, self.epochs, self.validate, self.consistency = (
            network,
            epochs,
            validate,
            consistency,
        )
        self.settings = epochs.settings
        self.checkpoint = checkpoint
        self.saved_at = time.monotonic()
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}

    def setup(self, stage: str) -> None:
        self.epochs.rank = self.global_rank

    def on_train_start(self) -> None:
        self.network.replay_steps(
            self.device.type == "cuda" and self.epochs.processes == 1 and not self.consistency
        )

    def on_train_end(self) -> None:
        self.network.replay_steps(False)

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        """A network moves its inputs itself, once they are one tensor."""
        return batch._replace(targets=batch.targets.to(device), weights=batch.weights.to(device))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        pretrained = set(self.network.pretrained_parameters())
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        groups = [
            {"params": [weight for weight in trained if weight in pretrained], "factor": 1},
            {
                "params": [weight for weight in trained if weight not in pretrained],
                "factor": self.settings.head_rate_factor,
            },
        ]
        return torch.optim.Adam(groups, weight_decay=self.settings.weight_decay, fused=True)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed((self.epochs.seed * 1000 + self.current_epoch) * 64 + self.global_rank)
        rate = learning_rate(
            self.settings, self.current_epoch, [epoch["error"] for epoch in self.history if epoch]
        )
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate * group["factor"]
        # With few labels an epoch is a few steps, and running statistics would still be near their first values.
        for layer in self.network.body.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.training:
                layer.reset_running_stats()
                layer.momentum = None

    def training_step(self, batch: Batch) -> Tensor:
        losses = nn.functional.cross_entropy(
            self.network(batch.inputs).float(), batch.targets, reduction="none"
        )
        loss = (losses * batch.weights).mean()
        if self.consistency and batch.weak:
            with torch.no_grad():
                proba = self.network.eval()(batch.weak).float().softmax(1)
            loss = loss + self.consistency(proba, self.network.train()(batch.strong).float())
        if not math.isfinite(loss.item()):
            raise UserError(
                f"The loss stopped being finite in epoch {self.current_epoch + 1}; the last good model is kept. "
                "Lower training.rate, or set training.precision=float32."
            )
        return loss

    def on_train_epoch_end(self) -> None:
        self.epochs.epoch = self.current_epoch + 1
        self.history.append(scores := self.trainer.strategy.broadcast(self.validate()))
        self.network.train()
        if self.trainer.is_global_zero:
            how = (
                f"validation loss {scores['loss']:.3f}, error {scores['error']:.3f}"
                if scores
                else "on all infants"
            )
            say(f"Epoch {len(self.history)}: {how}")
        if scores and not self.settings.refit_on_all:
            self._keep_best()
        is_last = self.trainer.should_stop or len(self.history) == self.settings.epochs
        if not is_last and self.trainer.strategy.broadcast(
            time.monotonic() - self.saved_at >= SAVE_EVERY_S
        ):
            self.trainer.save_checkpoint(self.checkpoint, weights_only=False)
            self.saved_at = time.monotonic()

    def _keep_best(self) -> None:
        ranks = [(epoch[self.settings.keep_best], epoch["loss"]) for epoch in self.history]
        since_best = len(ranks) - 1 - ranks.index(min(ranks))
        if since_best == 0:
            state = self.network.state_dict().items()
            self.best = {
                name: value.to("cpu", copy=True)
                for name, value in state
                if not name.startswith("front.")
            }
        if since_best >= (self.settings.patience or math.inf):
            self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, best=self.best)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]
        self.epochs.epoch = len(self.history)


def _strategy(processes: int) -> Any:
    if processes == 1:
        return "auto"
    return DDPStrategy(cluster_environment=LightningEnvironment(), find_unused_parameters=True)


def train(module: Classifier, precision: str) -> None:
    """Resumes from the module's checkpoint if an interrupted run left it, and removes it at the end."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    minutes, checkpoint = module.settings.max_minutes, module.checkpoint
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", module="lightning"
        )  # advice about loggers and loader workers
        trainer = lightning.Trainer(
            accelerator=devices.device().type,
            devices=module.epochs.processes,
            strategy=_strategy(module.epochs.processes),
            precision="bf16-mixed" if precision == "bfloat16" else "32-true",
            max_epochs=module.settings.epochs,
            max_time=timedelta(minutes=minutes) if minutes else None,
            plugins=[InPlace()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            module.train(),
            module.epochs,
            ckpt_path=checkpoint if is_whole(checkpoint) else None,
            weights_only=True,
        )
    checkpoint.unlink(missing_ok=True)
