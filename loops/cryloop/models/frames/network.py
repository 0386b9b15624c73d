"""A small convolution in time that gives each frame a class."""

import torch
from torch import nn

from cryloop.models.frames.features import LOUDNESS_COLUMNS

_WIDTH = 64  # channels of each hidden layer
_LAYERS = 4  # each doubles the dilation, so that a frame is judged with 0.3 s on either side
_CHANNEL_DROPOUT = 0.4  # keeps a few reviewed infants from being learnt by heart
_HIDDEN_DROPOUT = 0.1


class Tagger(nn.Module):
    """Maps features (batch, frames, inputs) to logits (batch, frames, outputs)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(inputs, _WIDTH, 1)
        self.last = nn.Conv1d(_WIDTH, outputs, 1)
        self.context = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding="same", dilation=2**n) for n in range(_LAYERS)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        encoded = features.mT[:, :-LOUDNESS_COLUMNS]
        loudness = features.mT[:, -LOUDNESS_COLUMNS:]
        encoded = nn.functional.dropout1d(encoded, _CHANNEL_DROPOUT, self.training)
        hidden = self.first(torch.cat([encoded, loudness], 1)).relu()
        for conv in self.context:
            update = conv(hidden).relu()
            hidden = hidden + nn.functional.dropout(update, _HIDDEN_DROPOUT, self.training)
        return self.last(hidden).mT
