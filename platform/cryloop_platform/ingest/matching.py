"""Finding recordings that hold one sound: fingerprints suggest pairs, and waveforms decide."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.fingerprint import LANDMARK, WORDS
from cryloop_platform.io.audio import RATE, read_spans
from cryloop_platform.store.records import Recording

_NEIGHBOURS = 3  # landmarks that each is compared with, in each sorted order
_CLOSE_BITS = 84  # of 256 that may differ between two landmarks of one sound
_SURE_BITS = 64  # a pair that is this close needs no second one to back it
_SAME_OFFSET_MS = 8  # how well two pairs of landmarks must agree on the shift
_MOST_SUSPECTS = 4  # pairs checked for each recording, which keeps the search linear
_FALSE_LEADS = 200  # suspects that may prove innocent before the still weaker ones are dropped
_FALSE_LEADS_A_RECORDING = 0.02  # and this many more for each recording

_COMPARED = 2 * RATE  # samples compared; more would miss copies that were cut in several places
_SHORTEST = RATE // 8  # a shorter overlap proves nothing
_FRAME = 1024
_MOST_LAG = 16 * RATE // 1000  # samples by which the landmarks may have misjudged the shift
_LOWEST_HZ = 200
_HIGHEST_HZ = 3400
_LEAST_CORRELATION = 0.4  # of two copies
_LEAST_AGREEMENT = 0.3  # of their phases, beyond chance
_CHANCE = 3  # divided by the root of the number of cells, what two unrelated sounds reach


class Suspect(NamedTuple):
    """Two recordings, by position, and a moment in each (in samples) that sounds alike."""

    first: int
    second: int
    first_at: int
    second_at: int


def compare_suspects(
    recordings: Sequence[Recording],
    fingerprints: Sequence[bytes],
    skip: Collection[tuple[int, int]] = (),
) -> Iterator[tuple[Recording, Recording, bool]]:
    """Yields pairs of recordings of different infants that sound alike, and whether they are one.

    Args:
        recordings: those to search. A pair keeps their order.
        fingerprints: what `Fingerprinter.finish` gave for each.
        skip: the ids of pairs that were compared before.
    """
    infants = np.array([recording.infant for recording in recordings], int)
    false_leads_left = _FALSE_LEADS + _FALSE_LEADS_A_RECORDING * len(recordings)
    for suspect in find_suspects(fingerprints, infants):
        first, second = recordings[suspect.first], recordings[suspect.second]
        if (first.id, second.id) in skip:
            continue
        try:
            waves = _overlap((first, second), (suspect.first_at, suspect.second_at))
        except UserError:  # a file is away; the pair is compared once it is back
            continue
        is_same = is_same_sound(*waves)
        yield first, second, is_same
        if not is_same:
            false_leads_left -= 1
            if false_leads_left <= 0:
                return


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


def _overlap(recordings: Sequence[Recording], moments: Sequence[int]) -> list[np.ndarray]:
    """Returns what two recordings hold around these moments, where both of them have sound."""
    before = min(moments)
    after = min(own.samples - moment for own, moment in zip(recordings, moments, strict=True))
    length = min(before + after, _COMPARED)
    lead = min(before, max(length // 2, length - after))
    return [
        next(read_spans(own.checked_path(), [(moment - lead, moment - lead + length)]))
        for own, moment in zip(recordings, moments, strict=True)
    ]


def is_same_sound(first: np.ndarray, second: np.ndarray) -> bool:
    """Returns whether two roughly aligned waveforms are copies of one sound.

    They must correlate in two ways. Plainly, the loud parts count, so a shared noise floor is not
    enough. With every cell of the spectrogram counting the same (the phase transform), a shared
    hum or alarm is not enough.
    """
    length = min(len(first), len(second))
    if length < _SHORTEST:
        return False
    spectra = _spectra(first[:length]), _spectra(second[:length])
    cross = spectra[0] * spectra[1].conj()
    if not (cells := np.count_nonzero(cross)):
        return False
    correlation = _at_best_lag(cross) / (np.linalg.norm(spectra[0]) * np.linalg.norm(spectra[1]))
    agreement = _at_best_lag(np.sign(cross)) / cells - _CHANCE / np.sqrt(cells)
    return bool(correlation >= _LEAST_CORRELATION and agreement >= _LEAST_AGREEMENT)


def _spectra(wave: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(wave, _FRAME)[:: _FRAME // 2]
    band = slice(_LOWEST_HZ * _FRAME // RATE, _HIGHEST_HZ * _FRAME // RATE)
    return np.fft.rfft(frames * np.hanning(_FRAME))[:, band]


def _at_best_lag(cross: np.ndarray) -> float:
    """Returns the peak of the cross-correlation's envelope, which ignores a flip of polarity."""
    by_lag = np.abs(np.fft.fft(cross.sum(axis=0), _FRAME))
    return by_lag[np.arange(-_MOST_LAG, _MOST_LAG + 1)].max()
