"""The detector's network: statistics pooling over an image backbone's early stages.

It measures how strongly, and how steadily, each channel responds in each band. With a few hundred
clips, this holds better for new infants than the last stage under dense layers, and it runs faster.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.cnn import PixelScale, grey_backbone
from cryloop_platform.networks.frontends import Windows

_STAGES = (1, 2, 3)  # at a quarter, an eighth and a sixteenth of the image's size
# This share of the mean deviation is added to each, so that a band that was empty in training does
# not decide alone when it has sound.
_DEVIATION_FLOOR = 0.1


class _Pooled(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, model: nn.Module, example: Tensor, dropout: float) -> None:
        super().__init__()
        self.model = model.eval().to(memory_format=torch.channels_last)
        self.scale = PixelScale(model)
        self.dropout = nn.Dropout(dropout)
        self.width = self.statistics(example).shape[1]
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("deviation", torch.ones(self.width))

    def train(self, mode: bool = True) -> "_Pooled":
        super().train(mode)
        self.model.eval()  # keeps the pretrained batch statistics
        return self

    def statistics(self, images: Tensor) -> Tensor:
        """Returns each channel's mean and deviation over time in each band, (images, width)."""
        parts = []
        for maps in map(Tensor.float, self.model(self.scale(images))):
            mean = maps.mean(3, keepdim=True)
            deviation = ((maps - mean).square().mean(3) + 1e-5).sqrt()
            parts += [mean.flatten(1), deviation.flatten(1)]
        return torch.cat(parts, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.dropout((self.statistics(images) - self.mean) / self.deviation)


class Textures(Network):
    """A linear classifier on the standardised statistics: `model.network=textures`."""

    body: _Pooled

    def __init__(self, settings: ModelSettings, classes: int, pretrained: bool) -> None:
        front = Windows(settings)
        model = grey_backbone(
            settings.checkpoint,
            pretrained,
            features_only=True,
            feature_cls="fx",
            out_indices=_STAGES,
        )
        body = _Pooled(
            model.requires_grad_(not settings.frozen),
            front(torch.zeros(1, front.samples)),
            settings.dropout,
        )
        super().__init__(front, body, body.width, classes)
        # A random start would outweigh what few labels teach.
        nn.init.zeros_(self.classifier.weight)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.body.parameters()

    @torch.no_grad()
    def adapt(self, inputs: Sequence[Tensor]) -> None:
        rows = torch.cat(
            [self.body.statistics(windows.to(self.body.mean.device)) for windows in inputs]
        )
        deviation = rows.std(0, correction=0)
        self.body.mean.copy_(rows.mean(0))
        self.body.deviation.copy_(deviation + _DEVIATION_FLOOR * deviation.mean() + 1e-3)
