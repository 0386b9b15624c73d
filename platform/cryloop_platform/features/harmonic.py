"""The harmonic ratio: how periodic each frame is, from 0 (noise) to 1."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

STATISTICS = ("mean", "median", "upper quartile", "deviation")
_WINDOW, _HOP, _MAX_LAG = 480, 160, 640


def harmonic_ratios(wave: np.ndarray) -> np.ndarray:
    """Each frame's peak of normalised autocorrelation between its first zero crossing and a lag of 40 ms."""
    reach = sliding_window_view(np.pad(wave.astype(np.float64), (0, _MAX_LAG)), _WINDOW + _MAX_LAG)[
        ::_HOP
    ]
    products = signal.fftconvolve(reach, reach[:, _WINDOW - 1 :: -1], "valid", axes=1)
    total = np.pad(np.cumsum(reach**2, 1), ((0, 0), (1, 0)))
    energy = (total[:, _WINDOW:] - total[:, :-_WINDOW]).clip(0)
    correlation = products / np.sqrt(energy[:, :1] * energy + 1e-12)
    past_crossing = np.logical_or.accumulate(correlation <= 0, axis=1)
    lag = np.where(past_crossing, correlation, -1)[:, 1:-1].argmax(1) + 1
    before, peak, after = np.take_along_axis(correlation, lag[:, None] + [-1, 0, 1], 1).T
    is_summit = (peak > before) & (peak > after)
    refined = peak + is_summit * (before - after) ** 2 / np.maximum(
        8 * (2 * peak - before - after), 1e-12
    )
    return np.where(past_crossing[:, -1], refined, 0).clip(0, 1)


def harmonic(wave: np.ndarray) -> np.ndarray:
    """The paper uses four values a clip and does not name them; these four are our choice."""
    ratios = harmonic_ratios(wave)
    return np.array([ratios.mean(), *np.quantile(ratios, [0.5, 0.75]), ratios.std()])
