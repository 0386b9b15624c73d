"""Trains a clip network through Lightning, and keeps its best epoch or its last."""

import math
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn

from cryloop_platform.errors import UserError
from cryloop_platform.networks.base import Network
from cryloop_platform.system.progress import say
from cryloop_platform.training.batches import Batch, Epochs
from cryloop_platform.training.resumable import train_resumably
from cryloop_platform.training.schedules import learning_rate


class Classifier(lightning.LightningModule):
    """The training of one network.

    Args:
        network: What is trained.
        epochs: Its batches, and the training settings.
        validate: Returns the `loss` and `error` on validation infants, or nothing with none.
    """

    def __init__(
        self,
        network: Network,
        epochs: Epochs,
        validate: Callable[[], dict[str, float]],
    ) -> None:
        super().__init__()
        self.network = network
        self.epochs = epochs
        self.validate = validate
        self.consistency = epochs.stage.consistency
        self.settings = epochs.settings
        self.accepted = 0  # guesses about the pool that have taught in this epoch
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
        self.log("learning_rate", self.set_rate())
        self.accepted = self.epochs.stage.guesses
        # With few labels an epoch is a few steps, too few for running statistics to settle.
        for layer in self.network.body.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.training:
                layer.reset_running_stats()
                layer.momentum = None

    def set_rate(self) -> float:
        """Gives the optimizer this epoch's learning rate, and returns it."""
        rate = learning_rate(
            self.settings, self.current_epoch, [epoch["error"] for epoch in self.history if epoch]
        )
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate * group["factor"]
        return rate

    def labelled_loss(self, batch: Batch) -> Tensor:
        """Returns the loss on the clips of a batch that have a target."""
        losses = nn.functional.cross_entropy(
            self.network(batch.inputs).float(), batch.targets, reduction="none"
        )
        return (losses * batch.weights).mean()

    def training_step(self, batch: Batch) -> Tensor:
        loss = self.labelled_loss(batch)
        if self.consistency and batch.weak:
            with torch.no_grad():
                proba = self.network.eval()(batch.weak).float().softmax(1)
            loss = loss + self.consistency(proba, self.network.train()(batch.strong).float())
            self.accepted += self.consistency.accepted
        if not math.isfinite(loss.item()):
            raise UserError(
                f"The loss stopped being finite in epoch {self.current_epoch + 1}; "
                "the last good model is kept. "
                "Lower training.rate, or set training.precision=float32."
            )
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.inputs))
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
        self.log("pseudo/accepted", float(self.accepted))
        if scores:
            self.log("validation/loss", scores["loss"])
            self.log("validation/score", 1 - scores["error"])
        if scores and not self.settings.refit_on_all:
            self._keep_best()

    def _keep_best(self) -> None:
        """Copies the weights if this epoch is the best so far. The loss breaks a tie."""
        ranks = [(epoch[self.settings.keep_best], epoch["loss"]) for epoch in self.history]
        best_epoch = ranks.index(min(ranks))
        self.log("best_epoch", float(best_epoch), logger=False)
        if best_epoch == len(ranks) - 1:
            self.best = {
                name: value.to("cpu", copy=True)
                for name, value in self.network.state_dict().items()
                if not name.startswith("front.")
            }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, best=self.best)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]
        self.epochs.epoch = len(self.history)


def _strategy(processes: int) -> Any:
    if processes == 1:
        return "auto"
    return DDPStrategy(cluster_environment=LightningEnvironment(), find_unused_parameters=True)


def train(module: Classifier, precision: str, checkpoint: Path) -> None:
    """Trains the module, going on from `checkpoint` if an interrupted run left it."""
    settings = module.settings
    callbacks: list[lightning.Callback] = []
    if settings.patience:
        # With no validation infants, no epoch is logged as the best, and none stops the training.
        stopping = EarlyStopping(
            "best_epoch",
            patience=settings.patience,
            mode="max",
            strict=False,
            check_on_train_epoch_end=True,
        )
        callbacks.append(stopping)
    train_resumably(
        module,
        module.epochs,
        checkpoint,
        precision,
        callbacks,
        devices=module.epochs.processes,
        strategy=_strategy(module.epochs.processes),
        max_epochs=settings.epochs,
        max_time=timedelta(minutes=settings.max_minutes) if settings.max_minutes else None,
    )
