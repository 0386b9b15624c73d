"""What all networks share: a frozen front, a body that embeds, and a linear classifier."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from cryloop_platform.networks.frontends import Front

_WIDE = 4096  # a dense layer with over twice as many inputs is damped to learn like one this wide


class Network(nn.Module):
    """A classifier of clips.

    Methods that take `inputs` expect what the front prepared: one tensor a clip, whose first axis
    is windows or frames.

    Args:
        front: Turns audio into inputs, and is never trained.
        body: Turns a batch of windows into embeddings, (windows, width).
        width: The length of an embedding.
        classes: How many classes there are.
    """

    def __init__(self, front: Front, body: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.front = front
        self.body = body
        self.classifier = nn.Linear(width, classes)

    @property
    def device(self) -> torch.device:
        return self.deciding_weights().device

    def deciding_weights(self) -> Tensor:
        """Returns the weights of the last layer, which every step of training changes."""
        return self.classifier.weight

    def adapt(self, inputs: Sequence[Tensor]) -> None:
        """Takes statistics from the training inputs, once before training. By default, none."""

    def replay_steps(self, is_wanted: bool) -> None:
        """Allows or forbids training steps as CUDA graphs.

        They need a single GPU, and one pass through the network a step.
        """

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        """Returns the weights that came from a checkpoint, which may learn at another rate."""
        return ()

    @staticmethod
    def one_window_each(inputs: Sequence[Tensor]) -> list[Tensor]:
        """Returns one window of each clip, drawn at random."""
        return [windows[torch.randint(len(windows), (1,))] for windows in inputs]

    def embed(self, inputs: Sequence[Tensor]) -> Tensor:
        """Returns one embedding a clip, (clips, width).

        Training takes one window of each clip at random, and prediction averages them all.
        """
        if self.training:
            inputs = self.one_window_each(inputs)
        embedded = self.body(torch.cat(list(inputs)).to(self.device))
        by_clip = embedded.split([len(windows) for windows in inputs])
        return torch.stack([windows.mean(0) for windows in by_clip])

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Returns the logits, (clips, classes)."""
        return self.classifier(self.embed(inputs))


class _Damped(nn.Linear):
    """A linear layer that a training step moves less when its inputs are very many.

    Adam moves every weight by the rate. On 100,000 positive inputs, that adds up to far more than
    the output's scale. At the start, the layer computes what an undamped one would.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.damping = _WIDE / inputs if inputs > 2 * _WIDE else 1
        nn.init.xavier_uniform_(self.weight, gain=1 / self.damping)
        nn.init.zeros_(self.bias)

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows * self.damping)


def dense(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Returns dense layers with ReLU, dropout and Glorot's initialisation.

    `widths` holds the input's width, and then that of each layer.
    """
    layers = nn.Sequential(nn.Flatten())
    for before, after in itertools.pairwise(widths):
        layers.extend([_Damped(before, after), nn.ReLU(), nn.Dropout(dropout)])
    return layers
