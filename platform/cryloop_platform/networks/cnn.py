"""Networks on spectrogram images: the light CNN, CNN1, CNN3, and pretrained image backbones.

The builders take the model's settings, the number of classes, and whether to load pretrained
weights.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.embedding.pretrained import image_backbone
from cryloop_platform.errors import UserError
from cryloop_platform.networks.base import Network, dense
from cryloop_platform.networks.frontends import Windows

# With the classifier, these make three and five dense layers. The paper gives no widths, and under
# its dropout of 0.5 narrower ones learn very slowly.
_THREE_DENSE = (512, 512)
FIVE_DENSE = (512, 512, 512, 512)
# The first release scaled pixels by these for every backbone, and did not save them.
_FIRST_RELEASE_SCALE = {"mean": 0.45, "deviation": 0.225}


class ImageNetwork(Network):
    """A convolutional `trunk` on the front's images, followed by dense layers of these `widths`."""

    def __init__(
        self, front: Windows, trunk: nn.Module, widths: Sequence[int], dropout: float, classes: int
    ) -> None:
        with torch.no_grad():
            flat = trunk.eval()(front(torch.zeros(1, front.samples))).numel()
        body = nn.Sequential(trunk, dense([flat, *widths], dropout))
        body = body.to(memory_format=torch.channels_last)
        super().__init__(front, body, widths[-1], classes)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return (
            weight
            for part in self.body.modules()
            if isinstance(part, Backbone)
            for weight in part.parameters()
        )


def grey_backbone(name: str | None, pretrained: bool, **options: Any) -> Any:
    """Returns `image_backbone` for images with one channel."""
    if not name:
        raise UserError(
            "A backbone needs model.checkpoint: a timm name such as resnet50.a1_in1k, or a folder."
        )
    return image_backbone(name, pretrained, in_chans=1, **options)


class PixelScale(nn.Module):
    """Brings grey images from [0, 1] to the scale on which a timm model was trained."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(model.pretrained_cfg["mean"]).float().mean())
        self.register_buffer("deviation", torch.tensor(model.pretrained_cfg["std"]).float().mean())

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def first_release_scales(network: nn.Module) -> dict[str, Tensor]:
    """Returns the entries of a network's state that one saved by the first release lacks."""
    return {
        f"{path}.{name}": torch.tensor(value)
        for path, module in network.named_modules()
        if isinstance(module, PixelScale)
        for name, value in _FIRST_RELEASE_SCALE.items()
    }


class Backbone(nn.Module):
    """A timm model's last feature map, for a grey image in [0, 1]."""

    def __init__(self, name: str | None, pretrained: bool) -> None:
        super().__init__()
        self.model = grey_backbone(name, pretrained)
        self.scale = PixelScale(self.model)
        if hasattr(self.model, "pre_logits"):
            # VGG's dense layers: 120 million weights that are never run here.
            del self.model.pre_logits

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_features(self.scale(images))


def _blocks(channels: Sequence[int], batch_norm: bool) -> nn.Sequential:
    blocks = nn.Sequential()
    for before, after in zip([1, *channels], channels, strict=False):
        conv = nn.Conv2d(before, after, 3, padding=1)
        nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        # ReLU and max pooling commute, and this order does a quarter of the work.
        norm = nn.BatchNorm2d(after) if batch_norm else nn.Identity()
        blocks.extend([conv, nn.MaxPool2d(2), nn.ReLU(), norm])
    return blocks


def light_cnn(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds three convolutions with batch norm, and two dense layers."""
    front = Windows(settings)
    trunk = _blocks((16, 32, 64), batch_norm=True)
    return ImageNetwork(front, trunk, (64,), settings.dropout, classes)


def cnn1(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds one convolution and three dense layers."""
    front = Windows(settings)
    trunk = _blocks((16,), batch_norm=False)
    return ImageNetwork(front, trunk, _THREE_DENSE, settings.dropout, classes)


def cnn3(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds three convolutions and five dense layers."""
    front = Windows(settings)
    trunk = _blocks((16, 32, 64), batch_norm=False)
    return ImageNetwork(front, trunk, FIVE_DENSE, settings.dropout, classes)


def backbone(settings: ModelSettings, classes: int, pretrained: bool) -> Network:
    """Builds a timm model and five dense layers.

    A frozen model becomes part of the front, so that it runs once and not in every epoch.
    """
    trunk = Backbone(settings.checkpoint, pretrained)
    if settings.frozen:
        return ImageNetwork(
            Windows(settings, trunk), nn.Identity(), FIVE_DENSE, settings.dropout, classes
        )
    return ImageNetwork(Windows(settings), trunk, FIVE_DENSE, settings.dropout, classes)
