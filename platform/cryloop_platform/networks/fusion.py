"""Dense networks that fuse VGG16's features with GFCC and the harmonic ratio."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.errors import UserError
from cryloop_platform.networks.base import Network, dense
from cryloop_platform.networks.frontends import SUMMARY_COLUMNS, Summaries


class _Branches(nn.Module):
    """Standardises the columns, and embeds them in two branches that are then joined.

    The first `deep` columns go through 1,024 and 256 units, and the rest through layers of the
    widths in `side`.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, columns: int, deep: int, side: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("deviation", torch.ones(columns))
        self.split = deep
        self.deep = dense([deep, 1024, 256], dropout)
        self.side = dense([columns - deep, *side], dropout)
        self.width = 256 + (side[-1] if side else columns - deep)

    def forward(self, rows: Tensor) -> Tensor:
        rows = (rows - self.mean) / self.deviation
        return torch.cat([self.deep(rows[:, : self.split]), self.side(rows[:, self.split :])], 1)


class Fusion(Network):
    """A network on one summary vector a clip, standardised by the training inputs."""

    body: _Branches

    def adapt(self, inputs: Sequence[Tensor]) -> None:
        rows = torch.cat(list(inputs))
        deviation = rows.std(0, correction=0)
        self.body.mean.copy_(rows.mean(0))
        self.body.deviation.copy_(deviation.where(deviation > 1e-6, 1))


def fusion_input(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds the network that joins all features before its first layer."""
    front = Summaries(settings, pretrained)
    body = _Branches(len(front.columns), len(front.columns), (), settings.dropout)
    return Fusion(front, body, body.width, classes)


def fusion_learned(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds the network that joins the other features to VGG16's after its dense layers.

    One further feature joins as it is; two pass through 64 units first.
    """
    if "vgg16" not in settings.features:
        raise UserError(
            "fusion_learned joins other features to VGG16's, so model.features must hold vgg16."
        )
    front = Summaries(settings, pretrained)
    side = (64,) if len(front.features) == len(SUMMARY_COLUMNS) else ()
    body = _Branches(len(front.columns), len(SUMMARY_COLUMNS["vgg16"]), side, settings.dropout)
    return Fusion(front, body, body.width, classes)
