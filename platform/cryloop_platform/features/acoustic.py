"""Acoustic measures of a voice: pitch, harmonicity, spectral shape, and how steady they are.

They serve the default head beside the encoder's layers. They are not calibrated for reporting.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from cryloop_platform.io.audio import RATE

_WINDOW = 640  # samples: 40 ms, which holds two periods of the lowest pitch
_HOP = 160  # samples: 10 ms
_FFT_SIZE = 1024  # leaves room for the longest lag without wrapping around
_SHORTEST_LAG = 13  # samples: 1,230 Hz, as newborns pass 1,000 Hz
_LONGEST_LAG = 270  # samples: 59 Hz
_OCTAVE_COST = 0.03  # of correlation, so that a period wins against its multiples
_BAND_EDGES_HZ = (0, 150, 300, 500, 800, 1200, 1800, 2600, 3800, 5500)
_CHANGE_LAGS = (1, 4, 16)  # frames: from jitter and shimmer to melody

_TAPER = np.hanning(_WINDOW).astype(np.float32)
_TAPER_CORRELATION = fft.irfft(np.abs(fft.rfft(_TAPER, _FFT_SIZE)) ** 2)[: _LONGEST_LAG + 1]
_FREQUENCIES = fft.rfftfreq(_FFT_SIZE, 1 / RATE).astype(np.float32)
_OCTAVES = np.log2(_FREQUENCIES + 50)
_BAND_STARTS = np.searchsorted(_FREQUENCIES, _BAND_EDGES_HZ)
_LAG_COSTS = _OCTAVE_COST * np.log2(np.arange(_SHORTEST_LAG, _LONGEST_LAG) / _SHORTEST_LAG)


class Frames(NamedTuple):
    """What is measured every 10 ms. Each array has one row a frame."""

    amplitude: np.ndarray
    periodicity: np.ndarray  # from 0 for noise to 1 for a tone
    pitch: np.ndarray  # in octaves above 1 Hz
    timbre: np.ndarray  # (frames, 17)


def measure_frames(wave: np.ndarray) -> Frames:
    """Returns the measures of each frame of a wave."""
    frames = sliding_window_view(np.pad(wave, _WINDOW // 2), _WINDOW)[::_HOP]
    spectrum = fft.rfft((frames - frames.mean(1, keepdims=True)) * _TAPER, _FFT_SIZE)
    power = spectrum.real**2 + spectrum.imag**2
    amplitude = np.sqrt(power.sum(1) + 1e-10)
    power += 1e-9 * power.max() + 1e-14  # a floor, so that silence has a logarithm
    pitch, periodicity = _pitch(power)
    harmonicity = np.log(periodicity / (1 - periodicity))
    return Frames(amplitude, periodicity, pitch, np.column_stack([harmonicity, *_shape(power)]))


def _pitch(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each frame's pitch and periodicity, from the best peak of its autocorrelation."""
    correlation = fft.irfft(power)[:, : _LONGEST_LAG + 1] / _TAPER_CORRELATION
    correlation /= correlation[:, :1]
    inner = correlation[:, _SHORTEST_LAG:-1]
    is_peak = (inner >= correlation[:, _SHORTEST_LAG - 1 : -2]) & (
        inner > correlation[:, _SHORTEST_LAG + 1 :]
    )
    lag = _SHORTEST_LAG + np.where(is_peak, inner.clip(max=1) - _LAG_COSTS, -1).argmax(1)
    # A parabola through three points places the peak between samples.
    before, peak, after = np.take_along_axis(correlation, lag[:, None] + [-1, 0, 1], 1).T
    curvature = np.minimum(before - 2 * peak + after, -1e-6)
    shift = np.clip((before - after) / (2 * curvature), -0.5, 0.5)
    height = peak - (before - after) * shift / 4
    return np.log2(RATE / (lag + shift)), height.clip(0.01, 0.9995)


def _shape(power: np.ndarray) -> list[np.ndarray]:
    """Returns columns that describe each frame's spectrum, whatever its level."""
    shares = power / power.sum(1, keepdims=True)
    log_shares = np.log(shares)
    cepstral_peak = fft.irfft(log_shares)[:, _SHORTEST_LAG:_LONGEST_LAG].max(1)
    centroid = shares @ _OCTAVES
    spread = np.sqrt((shares @ _OCTAVES**2 - centroid**2).clip(0))
    flatness = log_shares.mean(1)
    entropy = -(shares * log_shares).sum(1)
    roots = np.sqrt(shares)
    flux = np.abs(1 - (roots * np.roll(roots, 1, 0)).sum(1))
    bands = np.add.reduceat(shares, _BAND_STARTS, axis=1)
    return [
        np.log(cepstral_peak.clip(1e-3)),
        centroid,
        spread,
        flatness,
        entropy,
        np.log(flux + 1e-4),
        np.log(bands + 1e-7),
    ]


def summarise(frames: Frames, weights: np.ndarray) -> np.ndarray:
    """Returns the 48 measures of a clip, or of a part of it. `weights` (frames,) sum to 1."""
    voiced = weights * frames.periodicity**4 + 1e-12
    order = np.argsort(frames.pitch)
    below = np.cumsum(voiced[order]) / voiced.sum()
    low, lower, median, upper, high = np.interp(
        [0.1, 0.25, 0.5, 0.75, 0.9], below, frames.pitch[order]
    )
    pitch = [low, median, high, np.log(upper - lower + 0.003), np.log(high - low + 0.005)]

    level = np.log(frames.amplitude)
    unsteadiness = [
        *(_change(frames.pitch, voiced, lag, floor=0.001) for lag in _CHANGE_LAGS),
        *(_change(level, weights, lag, floor=0.003) for lag in _CHANGE_LAGS),
    ]
    duration = -np.log(weights @ weights)  # of the loud part

    columns = np.column_stack([level, frames.timbre])
    means = weights @ columns
    deviations = np.sqrt(weights @ (columns - means) ** 2)
    return np.concatenate([pitch, unsteadiness, [duration], means, np.log(deviations + 0.01)])


def _change(values: np.ndarray, weights: np.ndarray, lag: int, floor: float) -> float:
    """Returns the mean logarithm of how far `values` move within `lag` frames."""
    both = np.minimum(weights, np.roll(weights, lag)) + 1e-12
    return np.average(np.log(np.abs(values - np.roll(values, lag)) + floor), weights=both)
