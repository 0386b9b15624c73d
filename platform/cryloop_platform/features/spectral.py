"""Images of fixed-length windows: (windows, samples) to (windows, 1, bands, steps)."""

import torch
from torch import Tensor, nn
from torchaudio import functional, transforms

from cryloop_platform.io.audio import RATE

_RANGE_DB = 80
_POINTS, _ROWS, _HOP = 2048, 64, 512


def decibels(power: Tensor) -> Tensor:
    """Down to 80 dB below each window's own peak, so that no window depends on its batch."""
    level = 10 * power.clamp(min=1e-10).log10()
    return level.maximum(level.amax((1, 2), keepdim=True) - _RANGE_DB)


def min_max(images: Tensor) -> Tensor:
    low = images.amin((1, 2), keepdim=True)
    high = images.amax((1, 2), keepdim=True)
    return (images - low) / (high - low).clamp(min=1e-6)


class MelPower(nn.Module):
    """torchaudio's mel spectrogram, with its transform of 2,048 points as two small matrix products (Cooley-Tukey).

    ONNX Runtime's own STFT takes several times as long as all the rest of a detector.
    """

    window: Tensor
    first: Tensor
    second: Tensor
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        rows = torch.arange(_ROWS).double()
        columns = torch.arange(_POINTS // _ROWS).double()
        bins = (
            rows[:, None] + _ROWS * columns[: len(columns) // 2]
        )  # all but the last, which no band weighs
        down = 2 * torch.pi * rows[:, None] * rows / _ROWS
        across = 2 * torch.pi * bins[..., None] * columns / _POINTS
        second = torch.cat(
            [
                torch.cat([across.cos(), -across.sin()], 2),
                torch.cat([across.sin(), across.cos()], 2),
            ],
            1,
        )
        bands = functional.melscale_fbanks(
            _POINTS // 2 + 1, 0, RATE / 2, 128, RATE, "slaney", "slaney"
        )
        first = torch.stack([down.cos(), down.sin()], 1).flatten(0, 1)
        parts = {
            "window": torch.hann_window(_POINTS).view(_ROWS, -1, 1),
            "first": first,
            "second": second,
        }
        for name, value in (parts | {"bands": bands[bins.long().flatten()].T}).items():
            self.register_buffer(name, value.float().contiguous(), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        padded = nn.functional.pad(windows, (_POINTS // 2, _POINTS // 2), "reflect")
        steps = windows.shape[1] // _HOP + 1
        hops = padded[:, : (steps - 1) * _HOP + _POINTS].unflatten(1, (-1, _HOP)).mT
        frames = torch.cat([hops[..., n : n + steps] for n in range(_POINTS // _HOP)], 1)
        turned = self.first @ (frames.unflatten(1, (_ROWS, -1)) * self.window).flatten(2)
        spectrum = self.second @ turned.reshape(-1, _ROWS, 2 * _POINTS // _ROWS, steps)
        real, imaginary = (spectrum * spectrum).chunk(2, 2)
        return self.bands @ (real + imaginary).flatten(1, 2)


class Mel(nn.Module):
    """128 bands in decibels, scaled to [0, 1]: 128 by 157 for 5 s."""

    def __init__(self) -> None:
        super().__init__()
        self.power = MelPower()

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
