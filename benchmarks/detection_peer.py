"""The peer: MobileNetV3 under five dense layers, fine-tuned as in the detection paper.

It is written in plain torch.
"""

import copy
import math
import sys

import numpy as np
import timm
import torch
from torch import nn

from cryloop_platform.features.augment import augmented
from cryloop_platform.features.spectral import Spectrogram
from cryloop_platform.networks.base import dense
from cryloop_platform.networks.cnn import FIVE_DENSE

SAMPLES = 80_000  # in a window: 5 s
_PAPERS_CHANGES = ("pitch", "white", "pink", "brown", "shift", "gain")


class Peer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.image = Spectrogram()
        self.backbone = timm.create_model(
            "mobilenetv3_small_100.lamb_in1k", pretrained=True, in_chans=1
        )
        self.top = nn.Sequential(
            dense([576 * 5 * 12, *FIVE_DENSE], 0.5), nn.Linear(FIVE_DENSE[-1], 2)
        )

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.top(self.backbone.forward_features((self.image(windows) - 0.45) / 0.225))

    @torch.inference_mode()
    def proba(self, windows: np.ndarray) -> np.ndarray:
        """Maps (windows, samples) to probabilities, (windows, 2)."""
        logits = torch.cat([self(part) for part in torch.from_numpy(windows).split(32)])
        return logits.double().softmax(1).numpy()


def _window(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    padded = np.pad(wave, (0, max(SAMPLES - len(wave), 0)))
    start = rng.integers(len(padded) - SAMPLES + 1)
    return padded[start : start + SAMPLES]


def fine_tuned(waves: list[np.ndarray], y: np.ndarray, is_validation: np.ndarray) -> Peer:
    """Trains the peer, and returns it at its best epoch on the rows where `is_validation`.

    It uses Adam from 1e-3 on a cosine, batches of 32, up to 100 epochs with a patience of 10, and
    balanced classes.
    """
    torch.manual_seed(0)
    model = Peer()
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(~is_validation)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 100, 1e-6)
    loss = nn.CrossEntropyLoss(torch.tensor(1 / np.bincount(y[rows]), dtype=torch.float32))
    held = np.stack([_window(waves[row], rng) for row in np.flatnonzero(is_validation)])
    losses, best = [], model
    while len(losses) < 100 and (not losses or len(losses) - 1 - np.argmin(losses) < 10):
        model.train()
        for batch in np.array_split(rng.permutation(rows), math.ceil(len(rows) / 32)):
            windows = np.stack(
                [augmented(_window(waves[row], rng), _PAPERS_CHANGES, 0.2, rng) for row in batch]
            )
            optimiser.zero_grad()
            loss(model(torch.from_numpy(windows)), torch.from_numpy(y[batch])).backward()
            optimiser.step()
        schedule.step()
        logits = torch.from_numpy(model.eval().proba(held)).clamp(min=1e-30).log().float()
        losses.append(loss(logits, torch.from_numpy(y[is_validation])).item())
        print(f"Peer, epoch {len(losses)}: validation loss {losses[-1]:.3f}", file=sys.stderr)
        if losses[-1] == min(losses):
            best = copy.deepcopy(model)
    return best
