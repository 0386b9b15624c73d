"""Gammatone cepstral coefficients, after MathWorks' description. No numerical parity with MATLAB is claimed."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from cryloop_platform.io.audio import RATE

COEFFICIENTS = 13
_WINDOW, _HOP, _BINS, _BANDS = 480, 160, 1024, 32


def centre_frequencies() -> np.ndarray:
    """Evenly spaced on the ERB scale, from 50 Hz to half the sample rate."""
    erb_numbers = np.linspace(np.log1p(0.00437 * 50), np.log1p(0.00437 * RATE / 2), _BANDS)
    return np.expm1(erb_numbers) / 0.00437


def band_levels(wave: np.ndarray) -> np.ndarray:
    """(frames, bands): the log of the spectrum under fourth-order gammatone filters of equal area."""
    centres = centre_frequencies()
    widths = 1.019 * 24.7 * (1 + 0.00437 * centres)
    filters = (1 + ((fft.rfftfreq(_BINS, 1 / RATE)[:, None] - centres) / widths) ** 2) ** -2
    spectrum = np.abs(
        fft.rfft(sliding_window_view(wave, _WINDOW)[::_HOP] * np.hamming(_WINDOW), _BINS)
    )
    return np.log10(spectrum @ (filters / filters.sum(0)) + 1e-8)


def gfcc(wave: np.ndarray) -> np.ndarray:
    """The mean over time of the first 13 coefficients."""
    return fft.dct(band_levels(wave).mean(0), norm="ortho")[:COEFFICIENTS]
