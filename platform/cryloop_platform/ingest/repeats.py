"""The search for one sound under two ids: fingerprints suggest pairs, and waveforms decide."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryloop_platform.ingest.fingerprint import LANDMARK, WORDS
from cryloop_platform.io.audio import RATE, read_spans

_NEIGHBOURS = 3  # landmarks that each is compared with, in each sorted order
_CLOSE_BITS = 64  # of 256 that may differ between two landmarks of one sound
_SURE_BITS = 40  # a pair that is this close needs no second one to back it
_SAME_OFFSET_MS = 8  # how well two pairs of landmarks must agree on the shift
_MOST_SUSPECTS = 4  # pairs checked for each recording, which keeps the search linear

_COMPARED = 4 * RATE  # samples of the two waveforms that are compared
_SHORTEST = RATE // 8  # a shorter overlap proves nothing
_FRAME = 1024
_MOST_LAG = 16 * RATE // 1000  # samples by which the landmarks may have misjudged the shift
_LOWEST_HZ = 200
_HIGHEST_HZ = 3400
SAME_FROM = 0.3  # phase agreement from which two waveforms are one sound


class Suspect(NamedTuple):
    """Two recordings, by position, and a moment in each (in samples) that sounds alike."""

    first: int
    second: int
    first_at: int
    second_at: int


def find_suspects(fingerprints: Sequence[bytes], infants: np.ndarray) -> list[Suspect]:
    """Returns pairs of recordings of different infants whose landmarks match, likeliest first.

    Args:
        fingerprints: what `Fingerprinter.finish` gave for each recording.
        infants: shape (recordings,), the infant of each.
    """
    landmarks = np.frombuffer(b"".join(fingerprints), LANDMARK)
    counts = [len(fingerprint) // LANDMARK.itemsize for fingerprint in fingerprints]
    recording = np.repeat(np.arange(len(counts)), counts)
    first, second, distance = _close_landmarks(landmarks["bits"], infants[recording])

    time_ms = landmarks["time_ms"].astype(int)
    offset_ms = time_ms[first] - time_ms[second]
    pair = recording[first] * len(counts) + recording[second]
    order = np.lexsort((offset_ms, pair))
    is_backed = np.zeros(len(order), bool)
    is_backed[order[1:]] = (np.diff(pair[order]) == 0) & (
        np.diff(offset_ms[order]) <= _SAME_OFFSET_MS
    )
    matches = np.flatnonzero(is_backed | (distance <= _SURE_BITS))
    matches = matches[np.lexsort((distance[matches], ~is_backed[matches]))]
    best_of_pair = matches[np.sort(np.unique(pair[matches], return_index=True)[1])]

    suspects = []
    checks = np.zeros(len(counts), int)
    for match in best_of_pair:
        ends = [first[match], second[match]]
        if checks[recording[ends]].min() < _MOST_SUSPECTS:
            checks[recording[ends]] += 1
            moments = time_ms[ends] * RATE // 1000
            suspects.append(Suspect(*recording[ends].tolist(), *moments.tolist()))
    return suspects


def _close_landmarks(bits: np.ndarray, infants: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns two arrays of landmarks of different infants, and how many of their bits differ.

    Landmarks are sorted by each run of 16 bits and those after it, and only neighbours are compared
    (Charikar, STOC 2002). That takes n log n steps, however alike the sounds are.
    """
    bits = np.ascontiguousarray(bits)
    runs = bits.view("<u2")
    found = [np.zeros((3, 0), int)]
    for run in range(4 * WORDS):
        key = runs[:, run].astype(np.uint32) << 16 | runs[:, (run + 5) % (4 * WORDS)]
        order = np.argsort(key)
        in_order = bits.take(order, axis=0)
        for gap in range(1, _NEIGHBOURS + 1):
            differing = np.bitwise_count(in_order[gap:] ^ in_order[:-gap])
            distance = np.einsum("ij->i", differing, dtype=np.uint16)
            close = np.flatnonzero(distance <= _CLOSE_BITS)
            close = close[infants[order[close]] != infants[order[close + gap]]]
            ends = np.sort([order[close], order[close + gap]], axis=0)
            found.append(np.vstack([ends, distance[close]]))
    matches = np.hstack(found)
    once = np.unique(matches[0] * len(bits) + matches[1], return_index=True)[1]
    return tuple(matches[:, once])


def agreement_at(paths: Sequence[Path], lengths: Sequence[int], moments: Sequence[int]) -> float:
    """Returns the `phase_agreement` of two files, laid over each other at the given samples."""
    before = min(moments)
    after = min(length - moment for length, moment in zip(lengths, moments, strict=True))
    length = min(before + after, _COMPARED)
    if length < _SHORTEST:
        return 0
    lead = min(before, max(length // 2, length - after))
    first, second = (
        next(read_spans(path, [(moment - lead, moment - lead + length)]))
        for path, moment in zip(paths, moments, strict=True)
    )
    return phase_agreement(first, second)


def phase_agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Returns about 1 for two copies of a waveform and about 0 for two takes, at their best lag.

    Every cell of the spectrogram counts the same (the phase transform), so a hum or an alarm that
    two recordings share does not make them one.
    """
    length = min(len(first), len(second))
    cross = _spectra(first[:length]) * _spectra(second[:length]).conj()
    size = np.abs(cross)
    phases = np.divide(cross, size, out=np.zeros_like(cross), where=size > 0)
    by_lag = np.abs(np.fft.fft(phases.sum(axis=0), _FRAME))
    lags = np.arange(-_MOST_LAG, _MOST_LAG + 1)
    return float(by_lag[lags].max() / max(np.count_nonzero(size), 1))


def _spectra(wave: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(wave, _FRAME)[:: _FRAME // 2]
    band = slice(_LOWEST_HZ * _FRAME // RATE, _HIGHEST_HZ * _FRAME // RATE)
    return np.fft.rfft(frames * np.hanning(_FRAME))[:, band]
