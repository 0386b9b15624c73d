"""The shape that all networks share: a frozen front, a body that embeds, and a linear classifier."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from cryloop_platform.networks.frontends import Front

_WIDE = 4096


class Network(nn.Module):
    def __init__(self, front: Front, body: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.front = front
        self.body = body
        self.classifier = nn.Linear(width, classes)

    def adapt(self, inputs: Sequence[Tensor]) -> None:
        """Sees the training inputs once, before training."""

    def replay_steps(self, is_wanted: bool) -> None:
        """Whether training may replay recorded steps, which needs one GPU and one pass through the network a step."""

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return ()

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        """Training hears one window of each clip, at random; prediction averages them all."""
        if self.training:
            inputs = [windows[torch.randint(len(windows), (1,))] for windows in inputs]
        embedded = self.body(torch.cat(list(inputs)).to(self.classifier.weight.device))
        return torch.stack(
            [windows.mean(0) for windows in embedded.split([len(windows) for windows in inputs])]
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.classifier(self.embed(inputs))


class _Damped(nn.Linear):
    """The same function at first, but one that a step moves less when its inputs are very many.

    Adam moves every weight by the rate. On 100,000 positive inputs, that adds up to far more than the output's scale.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.damping = _WIDE / inputs if inputs > 2 * _WIDE else 1
        nn.init.xavier_uniform_(self.weight, gain=1 / self.damping)
        nn.init.zeros_(self.bias)

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows * self.damping)


def dense(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Dense layers with ReLU and Glorot's initialisation, and dropout between them."""
    layers = nn.Sequential(nn.Flatten())
    for before, after in itertools.pairwise(widths):
        layers.extend([_Damped(before, after), nn.ReLU(), nn.Dropout(dropout)])
    return layers
