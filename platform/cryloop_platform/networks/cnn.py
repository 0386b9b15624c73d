"""Networks on spectrogram images: the light CNN, CNN1, CNN3, and pretrained image backbones."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.embedding.pretrained import image_backbone
from cryloop_platform.errors import UserError
from cryloop_platform.networks.base import Network, dense
from cryloop_platform.networks.frontends import Windows

# With the classifier, these make three and five dense layers. The paper gives no widths, and under its dropout
# of 0.5 narrower ones learn very slowly.
_THREE_DENSE, FIVE_DENSE = (512, 512), (512, 512, 512, 512)


class OnImages(Network):
    def __init__(
        self, front: Windows, trunk: nn.Module, widths: Sequence[int], dropout: float, classes: int
    ) -> None:
        with torch.no_grad():
            flat = trunk.eval()(front(torch.zeros(1, front.samples))).numel()
        body = nn.Sequential(trunk, dense([flat, *widths], dropout)).to(
            memory_format=torch.channels_last
        )
        super().__init__(front, body, widths[-1], classes)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return (
            weight
            for part in self.body.modules()
            if isinstance(part, Backbone)
            for weight in part.parameters()
        )


def grey_backbone(name: str | None, pretrained: bool, **options: Any) -> Any:
    if not name:
        raise UserError(
            "A backbone needs model.checkpoint: a timm name such as resnet50.a1_in1k, or a folder."
        )
    return image_backbone(name, pretrained, in_chans=1, **options)


def normalised(images: Tensor) -> Tensor:
    """From [0, 1] to the scale of ImageNet."""
    return (images - 0.45) / 0.225


class Backbone(nn.Module):
    """A timm model's last feature map, for a grey image in [0, 1]."""

    def __init__(self, name: str | None, pretrained: bool) -> None:
        super().__init__()
        self.model = grey_backbone(name, pretrained)
        if hasattr(self.model, "pre_logits"):
            del (
                self.model.pre_logits
            )  # VGG's dense layers: 120 million weights that are never run here

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_features(normalised(images))


def _blocks(channels: Sequence[int], batch_norm: bool) -> nn.Sequential:
    blocks = nn.Sequential()
    for before, after in zip([1, *channels], channels, strict=False):
        conv = nn.Conv2d(before, after, 3, padding=1)
        nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        # ReLU and max pooling commute, and this order does a quarter of the work.
        blocks.extend(
            [
                conv,
                nn.MaxPool2d(2),
                nn.ReLU(),
                nn.BatchNorm2d(after) if batch_norm else nn.Identity(),
            ]
        )
    return blocks


def light_cnn(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    return OnImages(
        Windows(settings), _blocks((16, 32, 64), batch_norm=True), (64,), settings.dropout, classes
    )


def cnn1(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    return OnImages(
        Windows(settings), _blocks((16,), batch_norm=False), _THREE_DENSE, settings.dropout, classes
    )


def cnn3(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    return OnImages(
        Windows(settings),
        _blocks((16, 32, 64), batch_norm=False),
        FIVE_DENSE,
        settings.dropout,
        classes,
    )


def backbone(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    trunk = Backbone(settings.checkpoint, pretrained)
    if settings.frozen:
        return OnImages(
            Windows(settings, trunk), nn.Identity(), FIVE_DENSE, settings.dropout, classes
        )
    return OnImages(Windows(settings), trunk, FIVE_DENSE, settings.dropout, classes)
