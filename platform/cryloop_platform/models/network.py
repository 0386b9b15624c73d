"""The shape that all networks share: a frozen front, a body that embeds, and a linear classifier."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from cryloop_platform.models.fronts import Front


class Network(nn.Module):
    def __init__(self, front: Front, body: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.front, self.body, self.classifier = front, body, nn.Linear(width, classes)

    def adapt(self, inputs: Sequence[Tensor]) -> None:
        """Sees the training inputs once, before training."""

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return ()

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        """Training hears one window of each clip, at random; prediction averages them all."""
        if self.training:
            inputs = [windows[torch.randint(len(windows), (1,))] for windows in inputs]
        embedded = self.body(torch.cat(list(inputs)).to(self.classifier.weight.device))
        return torch.stack([windows.mean(0) for windows in embedded.split([len(windows) for windows in inputs])])

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.classifier(self.embed(inputs))


def dense(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Dense layers with ReLU and Glorot's initialisation, and dropout between them."""
    layers = nn.Sequential(nn.Flatten())
    for before, after in itertools.pairwise(widths):
        linear = nn.Linear(before, after)
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)
        layers.extend([linear, nn.ReLU(), nn.Dropout(dropout)])
    return layers
