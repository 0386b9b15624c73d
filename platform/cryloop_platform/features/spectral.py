"""Images of fixed-length windows: (windows, samples) to (windows, 1, bands, steps)."""

from torch import Tensor, nn
from torchaudio import functional, transforms

from cryloop_platform.audio import RATE

_RANGE_DB = 80


def decibels(power: Tensor) -> Tensor:
    """Down to 80 dB below each window's own peak, so that no window depends on its batch."""
    level = 10 * power.clamp(min=1e-10).log10()
    return level.maximum(level.amax((1, 2), keepdim=True) - _RANGE_DB)


def min_max(images: Tensor) -> Tensor:
    low, high = images.amin((1, 2), keepdim=True), images.amax((1, 2), keepdim=True)
    return (images - low) / (high - low).clamp(min=1e-6)


class Mel(nn.Module):
    """128 bands in decibels, scaled to [0, 1]: 128 by 157 for 5 s."""

    def __init__(self) -> None:
        super().__init__()
        self.power = transforms.MelSpectrogram(RATE, 2048, hop_length=512, norm="slaney", mel_scale="slaney")

    def forward(self, windows: Tensor) -> Tensor:
        return min_max(decibels(self.power(windows)))[:, None]


class Mfcc(Mel):
    """All 128 coefficients, in units of 20 dB: 128 by 157 for 5 s."""

    dct: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("dct", functional.create_dct(128, 128, "ortho").T.contiguous())

    def forward(self, windows: Tensor) -> Tensor:
        return (self.dct @ decibels(self.power(windows)) / 20)[:, None]


class Spectrogram(nn.Module):
    """Linear frequency in decibels, scaled to [0, 1]: 129 by 357 for 5 s."""

    def __init__(self) -> None:
        super().__init__()
        self.power = transforms.Spectrogram(256, hop_length=224, center=False)

    def forward(self, windows: Tensor) -> Tensor:
        return min_max(decibels(self.power(windows)))[:, None]


IMAGES = {"mel": Mel, "mfcc": Mfcc, "spectrogram": Spectrogram}
