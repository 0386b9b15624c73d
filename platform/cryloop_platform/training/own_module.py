"""Trains a LightningModule of the user's own by its own step and its own optimizer."""

from collections.abc import Callable
from typing import Any

import lightning
import torch
from lightning.pytorch.core.hooks import ModelHooks
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch import Tensor

from cryloop_platform.networks.base import Network
from cryloop_platform.networks.own import OwnNetwork
from cryloop_platform.system.own_code import UnusableCode
from cryloop_platform.system.progress import say_once
from cryloop_platform.training.batches import Batch, Epochs
from cryloop_platform.training.lightning_module import Classifier

_NOT_RUN = ("setup", "validation_step", *(hook for hook in vars(ModelHooks) if hook[:3] == "on_"))


def classifier_for(
    network: Network, epochs: Epochs, validate: Callable[[], dict[str, float]]
) -> Classifier:
    """Returns the training that suits a network."""
    is_lightning = isinstance(network, OwnNetwork) and isinstance(
        network.body.module, lightning.LightningModule
    )
    return (OwnClassifier if is_lightning else Classifier)(network, epochs, validate)


class OwnClassifier(Classifier):
    """Takes `training_step` and `configure_optimizers` from the user's module, where it has them.

    The batches, the validation on held-out infants and the choice of the epoch stay cryloop's.
    """

    network: OwnNetwork

    @property
    def own(self) -> Any:
        return self.network.body.module

    def setup(self, stage: str) -> None:
        super().setup(stage)
        code = self.network.body.code
        if not self.own.automatic_optimization:
            raise UnusableCode(f"{code} must leave automatic_optimization on.")
        if skipped := [hook for hook in _NOT_RUN if is_overridden(hook, self.own)]:
            say_once(f"cryloop runs its own epochs and validation, without {', '.join(skipped)}.")
        self.own.trainer = self.trainer
        # Only the outer module may log, and W&B gets no names that cryloop did not choose.
        self.own.log = self.own.log_dict = lambda *_, **__: None

    def configure_optimizers(self) -> Any:
        if not is_overridden("configure_optimizers", self.own):
            return super().configure_optimizers()
        with self.network.body.code.blamed():
            return self.own.configure_optimizers()

    def set_rate(self) -> float:
        if not is_overridden("configure_optimizers", self.own):
            return super().set_rate()
        return float(self.trainer.optimizers[0].param_groups[0]["lr"])

    def labelled_loss(self, batch: Batch) -> Tensor:
        if not is_overridden("training_step", self.own):
            return super().labelled_loss(batch)
        # Such a step takes no weights and no soft targets, so both are drawn by their odds.
        rows = torch.multinomial(batch.weights, len(batch.inputs), replacement=True)
        classes = torch.multinomial(batch.targets[rows], 1)[:, 0]
        windows = self.network.one_window_each([batch.inputs[row] for row in rows.tolist()])
        code = self.network.body.code
        with code.blamed("training_step is given (inputs, class numbers) and the step's number."):
            step = self.trainer.fit_loop.epoch_loop.batch_idx
            result = self.own.training_step((torch.cat(windows).to(self.device), classes), step)
        loss = result.get("loss") if isinstance(result, dict) else result
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise UnusableCode(f"The training_step of {code} must return one loss.")
        # A batch that holds few clips of a rare class counts for less, as under cryloop's loss.
        return loss * batch.weights.mean()

    def on_train_epoch_end(self) -> None:
        super().on_train_epoch_end()
        # What ReduceLROnPlateau usually watches. With no validation infants, it is the training's.
        loss = self.history[-1].get("loss", self.trainer.callback_metrics["train/loss"])
        self.log("val_loss", loss, logger=False)
