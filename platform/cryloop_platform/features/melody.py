"""The melody and rhythm of a clip, as 131 numbers that hardly depend on the microphone.

It hears only the band of a telephone, and needs only NumPy. Exported gates rely on these very
numbers, so other measures need another function.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryloop_platform.io.audio import RATE

_SIZE = 512  # samples in a frame: 32 ms
_HOP = 320  # samples between frames: 20 ms
_HZ = np.arange(5, 118) * RATE / _SIZE  # the spectrum's bins, from 150 to 3,700 Hz
_OCTAVES = np.arange(0, 4, 1 / 48)  # the pitches that are tried, above the lowest
_LOWEST_HZ = 110
_LAGS = (1, 3, 8, 20)  # frames across which pitch, level and spectrum are compared
_DOUBLINGS = 6  # a sound's length is measured against 2, 4, ... 64 frames
_STEADY_LAG = 3  # frames across which a steady spectrum must hold
_STEADY_COSINE = 0.99  # how alike it must stay
_TINY = 1e-12


def _fourier() -> np.ndarray:
    """Returns (2, half a frame, bins): tapered cosines and sines around the frame's middle."""
    seconds = (np.arange(_SIZE // 2) + 0.5) / RATE
    phases = 2 * np.pi * seconds[:, None] * _HZ
    taper = np.hanning(_SIZE)[_SIZE // 2 :, None]
    return (np.stack([np.cos(phases), np.sin(phases)]) * taper).astype(np.float32)


def _combs() -> np.ndarray:
    """Returns (bins, pitches): for each pitch, peaks at its harmonics and troughs between."""
    harmonic = _HZ[:, None] / (_LOWEST_HZ * 2**_OCTAVES)
    combs = np.cos(2 * np.pi * harmonic) * (harmonic > 0.25) / np.sqrt(harmonic.clip(1))
    combs -= combs.mean(0)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)


def _blur() -> np.ndarray:
    """Returns (bins, bins), which smooths the harmonics out of a spectrum."""
    blur = np.exp(-0.5 * np.square((_HZ[:, None] - _HZ) / 300))
    return (blur / blur.sum(0)).astype(np.float32)


_COSINES, _SINES = _fourier()
_COMBS = _combs()
_BLUR = _blur()


class Melody(NamedTuple):
    """How one clip sounds."""

    measures: np.ndarray  # (131,): how pitch, level and spectrum are spread, and how they move
    steadiness: float  # the share of its power whose spectrum stands still, as no voice's does


class _Histogram(NamedTuple):
    values: np.ndarray  # (frames,)
    weights: np.ndarray  # (frames,)
    low: float
    high: float
    bins: int


def _counted(histograms: Sequence[_Histogram]) -> np.ndarray:
    """Returns the root of each bin's share, end to end. The two nearest bins share a value."""
    values, weights, low, high, bins = map(np.array, zip(*histograms, strict=True))
    within = ((values.T - low) / (high - low)).clip(0, 1 - 1e-6)
    place = (within * (bins - 1) + (bins.cumsum() - bins)).ravel()
    shares = (weights.T / (weights.sum(1) + _TINY)).ravel()
    below = place.astype(int)
    upper = shares * (place - below)
    counts = np.bincount(below, shares - upper, bins.sum())
    return np.sqrt(counts + np.bincount(below + 1, upper, bins.sum()))


def _lasting(levels: np.ndarray) -> np.ndarray:
    """Returns how much of each row of `levels` is held for 2, 4, 8 and more frames."""
    held = np.hstack([levels, np.zeros((len(levels), 2**_DOUBLINGS))])
    totals = []
    for doubling in range(_DOUBLINGS):
        held = np.minimum(held[:, : -(2**doubling)], held[:, 2**doubling :])
        totals.append(held.sum(1))
    return np.sqrt(np.array(totals) / (levels.sum(1) + _TINY)).ravel()


def _spectra(wave: np.ndarray) -> np.ndarray:
    """Returns amplitudes (frames, bins), followed by a silent frame for each of the longest lag.

    For so few bins, two products with the folded frames are several times as fast as NumPy's FFT.
    """
    padded = np.concatenate([wave, np.zeros(_SIZE + _HOP * max(_LAGS))], dtype=np.float32)
    frames = sliding_window_view(padded, _SIZE)[::_HOP]
    early, late = frames[:, _SIZE // 2 - 1 :: -1], frames[:, _SIZE // 2 :]
    spectra = np.sqrt(np.square((late + early) @ _COSINES) + np.square((late - early) @ _SINES))
    return spectra / (spectra.max() + _TINY)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _steadiness(spectra: np.ndarray, power: np.ndarray) -> float:
    now, later = slice(-_STEADY_LAG), slice(_STEADY_LAG, None)
    cosines = _dots(spectra[now], spectra[later]) / (np.sqrt(power[now] * power[later]) + _TINY)
    weights = np.minimum(power[now], power[later])
    return float(weights[cosines > _STEADY_COSINE].sum() / (weights.sum() + _TINY))


def melody(wave: np.ndarray) -> Melody:
    """Measures a clip of any length."""
    spectra = _spectra(wave)
    total, power = spectra.sum(1), _dots(spectra, spectra)
    level = np.sqrt(power / (power.max() + _TINY))
    width = total**2 / (power + _TINY)  # in bins
    centre_hz = spectra @ _HZ.astype(np.float32) / (total + _TINY)

    # Without its outline, which a microphone bends, a spectrum holds just the harmonics.
    roots = np.sqrt(spectra)
    outline = roots @ _BLUR
    harmonics = (roots - outline) / np.sqrt(outline + 1e-3)
    harmonics /= np.sqrt(_dots(harmonics, harmonics))[:, None] + _TINY
    salience = harmonics @ _COMBS
    best = salience.argmax(1)
    pitch, clarity = _OCTAVES[best], salience[np.arange(len(best)), best].clip(0)
    voiced = level * clarity**2

    now = slice(len(level) - max(_LAGS))
    histograms = [
        _Histogram(pitch[now], voiced[now], 0, 4, 20),
        _Histogram(clarity[now], level[now], 0.1, 0.9, 6),
        _Histogram(np.log1p(width[now]), level[now], 1, 4.5, 6),
        _Histogram(centre_hz[now], level[now], 400, 2800, 5),
    ]
    for lag in _LAGS:
        later = slice(lag, now.stop + lag)
        louder, softer = np.maximum(level[later], level[now]), np.minimum(level[later], level[now])
        glide = np.cbrt(pitch[later] - pitch[now])
        histograms += [
            _Histogram(glide, np.minimum(voiced[later], voiced[now]), -0.9, 0.9, 7),
            _Histogram((level[later] - level[now]) / (louder + 1e-6), louder, -1, 1, 7),
            _Histogram(_dots(harmonics[later], harmonics[now]), softer, 0, 1, 5),
        ]
    lasting = _lasting(np.array([level, voiced, level**2]))
    measures = np.concatenate([_counted(histograms), lasting], dtype=np.float32)
    return Melody(measures, _steadiness(spectra, power))
