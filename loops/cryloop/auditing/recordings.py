"""Recordings that are silent, clipped, or unlike those of all other infants."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import median_abs_deviation

from cryloop.serving.abstention import is_silent, profile
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.system.progress import track

_FULL_SCALE = 0.99  # resampling and codecs round off the corners of a clipped wave
_CLIPPED_SHARE = 0.01  # of a recording's samples; a few clipped peaks are usual and harmless
_NEIGHBOURS = 3  # clips of other infants, so that one odd pair does not vouch for itself
_MOST_COMPARED = 4096  # clips among which neighbours are sought
_LEAST_RECORDINGS = 20  # fewer do not show what is usual
_OUTLYING_Z = 3  # robust deviations above the usual distance
_AT_ONCE = 1024  # clips whose distances are in memory


class Flaw(NamedTuple):
    """What is wrong with one recording."""

    row: int  # one of its clips
    problem: Literal["silent", "clipped", "outlying"]
    value: float | None  # the share of clipped samples, or the outlier's robust z-score


def find_flaws(corpus: Corpus) -> list[Flaw]:
    """Returns the silent, then the clipped, then the outlying recordings, each worst first.

    Being silent or clipped is a fact of the file alone. Being outlying is a judgement, which would
    bias a score if it removed test clips, so test infants take no part in it.
    """
    has_sound, clipped = np.zeros(len(corpus), bool), np.zeros(len(corpus))
    profiles = {}
    for row, wave in track(corpus.waves(), "Checking the sound", len(corpus)):
        has_sound[row], clipped[row] = not is_silent(wave), _clipped_samples(wave)
        if has_sound[row] and not corpus.is_test[row]:
            profiles[row] = profile(wave)
    _, first, recording = np.unique(
        corpus.clips["recording"], return_index=True, return_inverse=True
    )
    is_mute = np.bincount(recording, has_sound) == 0
    samples = np.bincount(recording, corpus.clips["stop"] - corpus.clips["start"])
    shares = np.bincount(recording, clipped * has_sound) / samples
    rows = np.array(sorted(profiles), int)
    z = np.zeros(len(first))
    if len(np.unique(recording[rows])) >= _LEAST_RECORDINGS:
        distances = _distances(np.array([profiles[row] for row in rows]), corpus.infants[rows])
        z = _robust_z(distances, recording[rows], len(first))
    return [
        *(Flaw(row, "silent", None) for row in first[is_mute].tolist()),
        *(Flaw(int(first[n]), "clipped", float(shares[n])) for n in _above(shares, _CLIPPED_SHARE)),
        *(Flaw(int(first[n]), "outlying", float(z[n])) for n in _above(z, _OUTLYING_Z)),
    ]


def _clipped_samples(wave: np.ndarray) -> int:
    """Counts samples at full scale, or on a flat top that was turned down afterwards."""
    size = np.abs(wave)
    is_flat_top = (size == size.max()) & (np.diff(wave, prepend=0) == 0)
    return int(((size >= _FULL_SCALE) | is_flat_top).sum())


def _distances(profiles: np.ndarray, infants: np.ndarray) -> np.ndarray:
    """Returns how far each clip lies from its third nearest among other infants', or infinity."""
    found = []
    for first in range(0, len(profiles), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        # Rows are in the order of their keys, so the first are a random sample.
        distances = cdist(profiles[rows], profiles[:_MOST_COMPARED])
        distances[infants[rows, None] == infants[:_MOST_COMPARED]] = np.inf
        found.append(np.partition(distances, _NEIGHBOURS - 1)[:, _NEIGHBOURS - 1].copy())
    return np.concatenate(found)


def _robust_z(distances: np.ndarray, recording: np.ndarray, count: int) -> np.ndarray:
    """Returns how unusual each recording's mean log distance is, or 0 where it has none."""
    is_known = np.isfinite(distances)
    clips = np.bincount(recording[is_known], minlength=count)
    totals = np.bincount(recording[is_known], np.log(distances[is_known] + 1e-6), count)
    z = np.zeros(count)
    if clips.any():
        means = totals[clips > 0] / clips[clips > 0]
        spread = median_abs_deviation(means, scale="normal")
        z[clips > 0] = (means - np.median(means)) / (spread + 1e-6)
    return z


def _above(values: np.ndarray, limit: float) -> np.ndarray:
    """Returns where `values` exceed `limit`, largest first."""
    order = np.argsort(-values, kind="stable")
    return order[values[order] > limit]
