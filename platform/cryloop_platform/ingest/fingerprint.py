"""Acoustic fingerprints: a few landmarks a second that survive re-encoding, gain and trimming.

A landmark sits on a peak of the loudness, so it moves with the sound when a file is trimmed. Its
bits say how the spectrum changes around that peak, as in Haitsma and Kalker, "A highly robust audio
fingerprinting system" (ISMIR 2002). Spectra are taken at the peaks alone, which keeps ingest cheap.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cryloop_platform.io.audio import RATE

WORDS = 4  # of 64 bits in a landmark
LANDMARK = np.dtype([("time_ms", "<u4"), ("bits", "<u8", WORDS)])

_MS = RATE // 1000  # samples
_STEP = 2 * _MS  # between two values of the loudness
_PEAK_REACH = 6  # steps on each side that a peak must top
_PER_SECOND = 2  # landmarks in each second of a long recording
_AT_LEAST = 10  # landmarks in a short one, where it has that many peaks
_QUIETEST = 1e-9  # loudness below which there is only rounding noise
_CHUNK = 30 * RATE  # samples analysed at once, which bounds memory

_FRAME = 512  # samples in a spectrum
_HOP = 256
_FRAMES = 9  # spectra around a peak; with 33 bands, their differences give 8 x 32 bits
_BANDS = 33
_BINS_A_BAND = 3
_FIRST_BIN = 7  # the bands cover 220 to 3300 Hz, which a telephone codec still keeps
_REACH = (_FRAME + (_FRAMES - 1) * _HOP) // 2  # samples that a landmark sees on each side

_WINDOW = np.hanning(_FRAME).astype(np.float32)
_SMOOTHING = np.hanning(13)[1:-1].astype(np.float32)
# Loudness is measured around 1 to 2 kHz, since codecs drop rumble and hiss.
_BAND_PASS = np.array([1, 2, 2, 0, -2, -2, -1], np.float32)


class Fingerprinter:
    """Collects the landmarks of a recording that arrives in blocks of any length."""

    def __init__(self) -> None:
        self._waiting: list[np.ndarray] = []
        self._samples_waiting = 0
        self._samples_done = 0
        self._found: list[np.ndarray] = []

    def update(self, block: np.ndarray) -> None:
        """Takes the next mono float32 samples, at `RATE`."""
        self._waiting.append(block)
        self._samples_waiting += len(block)
        if self._samples_waiting >= _CHUNK:
            self._analyse()

    def finish(self) -> bytes:
        """Returns the landmarks, as the bytes of an array of `LANDMARK`."""
        if self._samples_waiting:
            self._analyse()
        return b"".join(found.tobytes() for found in self._found)

    def _analyse(self) -> None:
        silence = np.zeros(_REACH, np.float32)
        padded = np.concatenate([silence, *self._waiting, silence], dtype=np.float32)
        peaks = _peaks(padded[_REACH:-_REACH])
        found = np.empty(len(peaks), LANDMARK)
        found["time_ms"] = (self._samples_done + peaks) // _MS
        found["bits"] = _bits(padded, peaks)
        self._found.append(found)
        self._samples_done += self._samples_waiting
        self._waiting, self._samples_waiting = [], 0


def _peaks(wave: np.ndarray) -> np.ndarray:
    """The loudest peaks of each second, as sample numbers."""
    steps = len(wave) // _STEP
    if steps <= 2 * _PEAK_REACH:
        return np.zeros(0, int)
    band = np.correlate(wave, _BAND_PASS, "same")[: steps * _STEP].reshape(steps, _STEP)
    loudness = np.correlate(np.einsum("ij,ij->i", band, band), _SMOOTHING, "same")
    inner = loudness[1:-1]
    tops = np.flatnonzero((inner > loudness[:-2]) & (inner >= loudness[2:]) & (inner > _QUIETEST))
    tops += 1
    around = tops[:, None] + np.arange(-_PEAK_REACH, _PEAK_REACH + 1)
    tops = tops[loudness[tops] >= loudness.take(around, mode="clip").max(axis=1)]

    second = tops * _STEP // RATE
    loudest_first = np.lexsort((-loudness[tops], second))
    rank = np.arange(len(tops)) - np.searchsorted(second, second)
    wanted = max(_PER_SECOND, _AT_LEAST * RATE / max(len(wave), RATE))
    tops = tops[loudest_first[rank < wanted]]

    # A parabola through three values places the peak between steps.
    before, top, after = loudness[tops - 1], loudness[tops], loudness[tops + 1]
    shift = 0.5 * (after - before) / ((top - before) + (top - after))
    return ((tops + 0.5 + shift) * _STEP).astype(int)


def _bits(padded: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """For each peak, whether each band gains on the next from one spectrum to the next."""
    size = padded.itemsize
    shape = (len(padded) - 2 * _REACH + 1, _FRAMES, _FRAME)
    frames = as_strided(padded, shape, (size, _HOP * size, size))[peaks]
    spectra = np.fft.rfft(frames * _WINDOW)[..., _FIRST_BIN : _FIRST_BIN + _BANDS * _BINS_A_BAND]
    bands = np.abs(spectra).reshape(len(peaks), _FRAMES, _BANDS, _BINS_A_BAND)
    level = np.einsum("pfbi->pfb", bands)
    slope = level[..., 1:] - level[..., :-1]
    gains = slope[:, 1:] > slope[:, :-1]
    return np.packbits(gains.reshape(len(peaks), 64 * WORDS), axis=1).view("<u8")
