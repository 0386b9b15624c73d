"""The harmonic ratio: how periodic each frame is, from 0 (noise) to 1."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

STATISTICS = ("mean", "median", "upper quartile", "deviation")
_WINDOW = 480  # samples in a frame: 30 ms
_HOP = 160  # samples between frames: 10 ms
_MAX_LAG = 640  # the longest period looked for: 40 ms


def _autocorrelation(wave: np.ndarray) -> np.ndarray:
    """Returns each frame's normalised autocorrelation, (frames, lags)."""
    padded = np.pad(wave.astype(np.float64), (0, _MAX_LAG))
    extended = sliding_window_view(padded, _WINDOW + _MAX_LAG)[::_HOP]
    reversed_frames = extended[:, _WINDOW - 1 :: -1]
    products = signal.fftconvolve(extended, reversed_frames, "valid", axes=1)
    running_energy = np.pad(np.cumsum(extended**2, 1), ((0, 0), (1, 0)))
    energy = (running_energy[:, _WINDOW:] - running_energy[:, :-_WINDOW]).clip(0)
    return products / np.sqrt(energy[:, :1] * energy + 1e-12)


def harmonic_ratios(wave: np.ndarray) -> np.ndarray:
    """Returns each frame's peak of autocorrelation after its first zero crossing, (frames,)."""
    correlation = _autocorrelation(wave)
    past_crossing = np.logical_or.accumulate(correlation <= 0, axis=1)
    lag = np.where(past_crossing, correlation, -1)[:, 1:-1].argmax(1) + 1
    before, peak, after = np.take_along_axis(correlation, lag[:, None] + [-1, 0, 1], 1).T
    # A parabola through the three values finds a peak that lies between two lags.
    rise = (before - after) ** 2 / np.maximum(8 * (2 * peak - before - after), 1e-12)
    is_local_maximum = (peak > before) & (peak > after)
    refined = np.where(is_local_maximum, peak + rise, peak)
    return np.where(past_crossing[:, -1], refined, 0).clip(0, 1)


def harmonic(wave: np.ndarray) -> np.ndarray:
    """Returns the four STATISTICS of a wave's harmonic ratios.

    The paper uses four values a clip and does not name them; these four are our choice.
    """
    ratios = harmonic_ratios(wave)
    return np.array([ratios.mean(), *np.quantile(ratios, [0.5, 0.75]), ratios.std()])
