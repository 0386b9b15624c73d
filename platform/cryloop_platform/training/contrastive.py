"""Self-supervised training of an encoder: two crops of one clip should be told from all others.

This is SimCLR (Chen et al., 2020), with crops as the views, as arXiv 2305.01578 used it on cries.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.embedding.embedder import padded
from cryloop_platform.embedding.encoders import load_encoder, write_encoder
from cryloop_platform.embedding.encoders.base import FRAME_SAMPLES, Encoder, valid
from cryloop_platform.errors import UserError
from cryloop_platform.features.augment import gain
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.precision import training_precision
from cryloop_platform.system.progress import say
from cryloop_platform.training.checkpoint_path import checkpoint_path
from cryloop_platform.training.resumable import train_resumably

_BATCH = 16  # clips in a step, each cropped twice
_EPOCH_STEPS = 10  # between chances to save a checkpoint
_CROP_SAMPLES = RATE  # or half of a shorter clip
_SHORTEST_CROP = 2 * FRAME_SAMPLES  # the least that an encoder takes
_TEMPERATURE = 0.1  # of the cosines in the loss
_ENCODER_RATE = 5e-5  # low, so that what the encoder knew is kept
_PROJECTION_RATE = 1e-3  # of the new layers, which are thrown away afterwards
_PROJECTION_WIDTH = 256


def crop(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a stretch of a wave at another gain. Loud moments are likelier to be its middle."""
    size = max(min(_CROP_SAMPLES, len(wave) // 2), _SHORTEST_CROP)
    loudness = np.cumsum(np.abs(wave), dtype=float)
    middle = int(np.searchsorted(loudness, rng.random() * loudness[-1]))
    start = max(min(middle - size // 2, len(wave) - size), 0)
    return gain(wave[start : start + size], rng)


def contrastive_loss(projections: Tensor) -> Tensor:
    """Returns the NT-Xent loss of (2 * clips, width): all first crops, then all second ones."""
    unit = nn.functional.normalize(projections, dim=1)
    logits = (unit @ unit.T / _TEMPERATURE).fill_diagonal_(-math.inf)
    partners = torch.arange(len(unit), device=unit.device).roll(len(unit) // 2)
    return nn.functional.cross_entropy(logits, partners)


@dataclass
class _CropPairs:
    """Batches that depend on the seed and the step alone, so that resuming is exact."""

    corpus: Corpus
    seed: int
    steps: int  # in all epochs together
    epoch: int = 0

    def __len__(self) -> int:
        return _EPOCH_STEPS

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for step in range(min(_EPOCH_STEPS, self.steps - self.epoch * _EPOCH_STEPS)):
            rng = np.random.default_rng([self.seed, self.epoch, step])
            rows = rng.choice(len(self.corpus), min(_BATCH, len(self.corpus)), replace=False)
            waves = dict(self.corpus[rows].waves())
            yield padded([crop(waves[row], rng) for row in sorted(waves) * 2])


class Contrastive(lightning.LightningModule):
    """The training of an encoder, through a projection of the means of its `layers`."""

    def __init__(self, encoder: Encoder, layers: list[int], batches: _CropPairs) -> None:
        super().__init__()
        self.encoder = encoder
        self.layers = layers
        self.batches = batches
        width = encoder.width * len(layers)
        self.projection = nn.Sequential(
            nn.BatchNorm1d(width, affine=False),  # layers differ greatly in scale
            nn.Linear(width, _PROJECTION_WIDTH),
            nn.ReLU(),
            nn.Linear(_PROJECTION_WIDTH, _PROJECTION_WIDTH),
        )
        self.losses: list[float] = []  # one for each step so far

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [
            {"params": self.encoder.parameters(), "lr": _ENCODER_RATE},
            {"params": self.projection.parameters(), "lr": _PROJECTION_RATE},
        ]
        return torch.optim.Adam(groups, fused=True)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self.batches.seed * 1000 + self.current_epoch)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        features, frames = self.encoder.front(*batch)
        states = self.encoder.states(features, frames)
        weights = (valid(frames, features.shape[1]) / frames[:, None])[..., None]
        means = torch.cat([(states[layer] * weights).sum(1) for layer in self.layers], 1)
        with torch.autocast(self.device.type, enabled=False):
            loss = contrastive_loss(self.projection(means.float()))
        if not math.isfinite(loss.item()):
            raise UserError("The loss stopped being finite. Set training.precision=float32.")
        self.losses.append(loss.item())
        return loss

    def on_train_epoch_end(self) -> None:
        self.batches.epoch = self.current_epoch + 1
        loss = np.mean(self.losses[self.current_epoch * _EPOCH_STEPS :])
        say(f"Step {len(self.losses)} of {self.batches.steps}: loss {loss:.3f}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["losses"] = self.losses

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.losses = checkpoint["losses"]
        self.batches.epoch = math.ceil(len(self.losses) / _EPOCH_STEPS)


def adapt_encoder(corpus: Corpus, settings: Settings, steps: int, folder: Path) -> None:
    """Trains an encoder on a corpus's audio, and writes it to a new folder.

    An interrupted call leaves a checkpoint in the corpus's cache, and the same call resumes it.

    Args:
        corpus: Two clips or more. It must hold no test infant.
        settings: Gives the encoder, its layers, the seed and the precision.
        steps: How many batches to train on.
        folder: Afterwards `load_encoder` takes it as a name.
    """
    name, layers = settings.encoder.name, settings.encoder.layers
    torch.manual_seed(settings.seed)
    batches = _CropPairs(corpus, settings.seed, steps)
    module = Contrastive(load_encoder(name, max(layers)), layers, batches)
    job = f"adapt {name} {layers} {settings.seed} {steps}"
    train_resumably(
        module,
        batches,
        checkpoint_path(corpus.cache, job, [corpus.keys]),
        training_precision(settings.training.precision),
        max_epochs=math.ceil(steps / _EPOCH_STEPS),
        devices=1,
    )
    write_encoder(module.encoder.cpu(), name, folder)
