"""Spectrogram images of fixed-length windows.

Each module in IMAGES maps (windows, samples) to (windows, 1, bands, steps).
"""

import torch
from torch import Tensor, nn
from torchaudio import functional, transforms

from cryloop_platform.io.audio import RATE

_RANGE_DB = 80  # how far below a window's peak its image reaches
_FFT_SIZE = 2048  # samples in a frame of the mel spectrogram
_HOP = 512  # samples between frames
_MEL_BANDS = 128  # the image's height
_ROWS = 64  # a frame is transformed as a matrix with this many rows


def decibels(power: Tensor) -> Tensor:
    """Converts power, (windows, bands, steps), to decibels.

    The floor follows each window's own peak, so that no window depends on its batch.
    """
    level = 10 * power.clamp(min=1e-10).log10()
    return level.maximum(level.amax((1, 2), keepdim=True) - _RANGE_DB)


def min_max(images: Tensor) -> Tensor:
    """Scales each image of (windows, bands, steps) to [0, 1]."""
    low = images.amin((1, 2), keepdim=True)
    high = images.amax((1, 2), keepdim=True)
    return (images - low) / (high - low).clamp(min=1e-6)


class MelPower(nn.Module):
    """The mel power spectrogram: (windows, samples) to (windows, bands, steps).

    It equals torchaudio's, with the Fourier transform as two small matrix products (Cooley-Tukey).
    ONNX Runtime's own STFT takes several times as long as all the rest of a detector.
    """

    window: Tensor
    first: Tensor
    second: Tensor
    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        rows = torch.arange(_ROWS).double()
        columns = torch.arange(_FFT_SIZE // _ROWS).double()
        # All frequency bins but the last, which no band weighs.
        bins = rows[:, None] + _ROWS * columns[: len(columns) // 2]
        down = 2 * torch.pi * rows[:, None] * rows / _ROWS
        across = 2 * torch.pi * bins[..., None] * columns / _FFT_SIZE
        real_part = torch.cat([across.cos(), -across.sin()], 2)
        imaginary_part = torch.cat([across.sin(), across.cos()], 2)
        bands = functional.melscale_fbanks(
            _FFT_SIZE // 2 + 1, 0, RATE / 2, _MEL_BANDS, RATE, "slaney", "slaney"
        )
        buffers = {
            "window": torch.hann_window(_FFT_SIZE).view(_ROWS, -1, 1),
            "first": torch.stack([down.cos(), down.sin()], 1).flatten(0, 1),
            "second": torch.cat([real_part, imaginary_part], 1),
            "bands": bands[bins.long().flatten()].T,
        }
        for name, value in buffers.items():
            self.register_buffer(name, value.float().contiguous(), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        padded = nn.functional.pad(windows, (_FFT_SIZE // 2, _FFT_SIZE // 2), "reflect")
        steps = windows.shape[1] // _HOP + 1
        hops = padded[:, : (steps - 1) * _HOP + _FFT_SIZE].unflatten(1, (-1, _HOP)).mT
        frames = torch.cat([hops[..., n : n + steps] for n in range(_FFT_SIZE // _HOP)], 1)
        turned = self.first @ (frames.unflatten(1, (_ROWS, -1)) * self.window).flatten(2)
        spectrum = self.second @ turned.reshape(-1, _ROWS, 2 * _FFT_SIZE // _ROWS, steps)
        real, imaginary = (spectrum * spectrum).chunk(2, 2)
        return self.bands @ (real + imaginary).flatten(1, 2)


class Mel(nn.Module):
    """The mel spectrogram in decibels, scaled to [0, 1]: 128 by 157 for 5 s."""

    def __init__(self) -> None:
        super().__init__()
        self.power = MelPower()

    def forward(self, windows: Tensor) -> Tensor:
        return min_max(decibels(self.power(windows)))[:, None]


class Mfcc(Mel):
    """All mel cepstral coefficients, in units of 20 dB: 128 by 157 for 5 s."""

    dct: Tensor

    def __init__(self) -> None:
        super().__init__()
        dct = functional.create_dct(_MEL_BANDS, _MEL_BANDS, "ortho")
        self.register_buffer("dct", dct.T.contiguous())

    def forward(self, windows: Tensor) -> Tensor:
        return (self.dct @ decibels(self.power(windows)) / 20)[:, None]


class Spectrogram(nn.Module):
    """The linear spectrogram in decibels, scaled to [0, 1]: 129 by 357 for 5 s."""

    def __init__(self) -> None:
        super().__init__()
        self.power = transforms.Spectrogram(256, hop_length=224, center=False)

    def forward(self, windows: Tensor) -> Tensor:
        return min_max(decibels(self.power(windows)))[:, None]


IMAGES = {"mel": Mel, "mfcc": Mfcc, "spectrogram": Spectrogram}
