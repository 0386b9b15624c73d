"""A small convolution in time that gives each frame a class."""

import numpy as np
import torch
from torch import nn

from cryloop.models.frames.features import LOUDNESS_COLUMNS
from cryloop_platform.evaluation.frames import UNKNOWN

_WIDTH = 64
_STEPS, _BATCH, _CROP = 600, 32, 100


class Tagger(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(inputs, _WIDTH, 1)
        self.last = nn.Conv1d(_WIDTH, outputs, 1)
        self.context = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding="same", dilation=2**n) for n in range(4)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        # Dropping whole encoder channels keeps a few reviewed infants from being learnt by heart.
        encoded = nn.functional.dropout1d(features.mT[:, :-LOUDNESS_COLUMNS], 0.4, self.training)
        hidden = self.first(torch.cat([encoded, features.mT[:, -LOUDNESS_COLUMNS:]], 1)).relu()
        for conv in self.context:
            hidden = hidden + nn.functional.dropout(conv(hidden).relu(), 0.1, self.training)
        return self.last(hidden).mT


def trained_tagger(
    frames: np.ndarray, targets: np.ndarray, weights: np.ndarray, outputs: int, seed: int
) -> Tagger:
    """On random stretches of 2 s. The arrays hold all clips' frames, end to end."""
    features, wanted, chances = map(torch.from_numpy, (frames, targets, weights.cumsum()))
    torch.manual_seed(seed)
    tagger = Tagger(features.shape[1], outputs)
    optimiser = torch.optim.AdamW(tagger.parameters(), weight_decay=0.1)
    steps = min(_STEPS, 100 + len(wanted) // 50)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        at = (
            torch.searchsorted(chances, torch.rand(_BATCH, 1) * chances[-1]) + torch.arange(_CROP)
        ) % len(wanted)
        loss = nn.functional.cross_entropy(
            tagger(features[at]).mT, wanted[at], ignore_index=UNKNOWN, reduction="sum"
        )
        optimiser.zero_grad()
        (loss / at.numel()).backward()
        optimiser.step()
        schedule.step()
    return tagger
