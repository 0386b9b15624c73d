"""Trains the frame tagger through Lightning, on random stretches of the reviewed frames."""

import lightning
import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from cryloop.models.frames.network import Tagger
from cryloop_platform.evaluation.frames import UNKNOWN
from cryloop_platform.training.trainer import run_trainer

_LEAST_STEPS = 100
_MOST_STEPS = 600
_FRAMES_A_STEP = 50  # each second of frames adds one step
_BATCH = 32  # stretches a step
_CROP = 100  # frames a stretch, which is 2 s
_PEAK_RATE = 5e-3
_WEIGHT_DECAY = 0.1


class _TaggerModule(lightning.LightningModule):
    def __init__(
        self, tagger: Tagger, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> None:
        super().__init__()
        self.tagger = tagger
        self.features = torch.from_numpy(features)
        self.targets = torch.from_numpy(targets)
        self.cumulative_weights = torch.from_numpy(weights.cumsum())
        self.steps = min(_MOST_STEPS, _LEAST_STEPS + len(targets) // _FRAMES_A_STEP)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(self.tagger.parameters(), weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _PEAK_RATE, self.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, step: int) -> Tensor:
        draws = torch.rand(_BATCH, 1) * self.cumulative_weights[-1]
        starts = torch.searchsorted(self.cumulative_weights, draws)
        frames = (starts + torch.arange(_CROP)) % len(self.targets)
        logits = self.tagger(self.features[frames])
        loss = nn.functional.cross_entropy(
            logits.mT, self.targets[frames], ignore_index=UNKNOWN, reduction="sum"
        )
        loss = loss / frames.numel()
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.log_dict({"train/loss": loss, "learning_rate": rate})  # every 50 steps of one epoch
        return loss


def train_tagger(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, outputs: int, seed: int
) -> Tagger:
    """Returns a new tagger, trained on all clips' frames laid end to end.

    Args:
        features: (frames, dimensions).
        targets: (frames,), each frame's class or `UNKNOWN`.
        weights: (frames,), in proportion to the chance that a stretch starts at each frame.
        outputs: The number of classes, "unmarked" included.
        seed: Decides the first weights and the stretches.
    """
    torch.manual_seed(seed)
    module = _TaggerModule(Tagger(features.shape[1], outputs), features, targets, weights)
    run_trainer(module, range(module.steps), accelerator="cpu", max_epochs=1)
    return module.tagger
