"""Gammatone cepstral coefficients (GFCC), after MathWorks' description.

No numerical parity with MATLAB is claimed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from cryloop_platform.io.audio import RATE

COEFFICIENTS = 13  # kept of the cepstrum
_WINDOW = 480  # samples in a frame: 30 ms
_HOP = 160  # samples between frames: 10 ms
_FFT_SIZE = 1024  # a frame is padded to this length
_BANDS = 32  # gammatone filters
_LOWEST_HZ = 50  # the centre of the first filter
_ERB_AT_0_HZ = 24.7  # the ear's bandwidth (ERB) is 24.7 * (1 + 0.00437 * hz)
_ERB_SLOPE = 0.00437  # per hertz, in that formula
_WIDTH_IN_ERB = 1.019  # the bandwidth of a fourth-order gammatone filter


def centre_frequencies() -> np.ndarray:
    """Returns the filters' centres in hertz, (bands,), evenly spaced on the ERB scale."""
    lowest = np.log1p(_ERB_SLOPE * _LOWEST_HZ)
    highest = np.log1p(_ERB_SLOPE * RATE / 2)
    return np.expm1(np.linspace(lowest, highest, _BANDS)) / _ERB_SLOPE


def band_levels(wave: np.ndarray) -> np.ndarray:
    """Returns the log spectrum of a wave under gammatone filters of equal area, (frames, bands)."""
    centres = centre_frequencies()
    widths = _WIDTH_IN_ERB * _ERB_AT_0_HZ * (1 + _ERB_SLOPE * centres)
    frequencies = fft.rfftfreq(_FFT_SIZE, 1 / RATE)[:, None]
    filters = (1 + ((frequencies - centres) / widths) ** 2) ** -2
    frames = sliding_window_view(wave, _WINDOW)[::_HOP] * np.hamming(_WINDOW)
    spectrum = np.abs(fft.rfft(frames, _FFT_SIZE))
    return np.log10(spectrum @ (filters / filters.sum(0)) + 1e-8)


def gfcc(wave: np.ndarray) -> np.ndarray:
    """Returns the mean over time of a wave's first coefficients, (COEFFICIENTS,)."""
    return fft.dct(band_levels(wave).mean(0), norm="ortho")[:COEFFICIENTS]
