"""Regions as frames of 20 ms and back, the energy rule, and how well two markings agree."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from cryloop_platform.evaluation.intervals import interval, resampled_share
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.records import Label, Region
from cryloop_platform.store.results import SegmentScore

FRAME = RATE // 50  # samples
# A frame outside every reviewed span. A reviewed one with no region gets the number of classes.
UNKNOWN = -1
_BELOW_PEAK_DB = 20  # how far under a clip's peak a frame still counts as loud
_ABOVE_FLOOR_DB = 6  # how far a clip's peak must stand over its background
_SHORTEST = 3  # frames in a region


def levels_db(wave: np.ndarray) -> np.ndarray:
    """Returns the level (frames,) of each whole frame, in dB of full scale."""
    frames = wave[: len(wave) // FRAME * FRAME].reshape(-1, FRAME)
    return 10 * np.log10(np.square(frames).mean(1) + 1e-10)


def energy_rule(levels: np.ndarray) -> np.ndarray:
    """The baseline: every frame within 20 dB of the clip's peak."""
    return levels > levels.max() - _BELOW_PEAK_DB


def loud_units(levels: np.ndarray) -> np.ndarray:
    """Returns which frames are loud: the energy rule, smoothed and deaf to steady noise."""
    stands_out = levels.max() > np.quantile(levels, 0.05) + _ABOVE_FLOOR_DB
    return ndimage.median_filter(
        energy_rule(levels) & (levels > np.quantile(levels, 0.05) + 3) & stands_out,
        5,
        mode="nearest",
    )


def painted(reviews: Sequence[Label], start: int, frames: int, classes: int) -> np.ndarray:
    """Returns the class at the middle of each frame of a clip that begins at sample `start`.

    Later reviews paint over earlier ones, and shorter regions over longer.
    """
    middles = start + FRAME // 2 + FRAME * np.arange(frames)
    targets = np.full(frames, UNKNOWN)
    for label in reviews:
        whole = Region(label.subject.start or 0, label.subject.stop or 0, classes)
        for first, last, class_id in [
            whole,
            *sorted(label.regions or (), key=lambda region: region.start - region.stop),
        ]:
            targets[slice(*np.searchsorted(middles, [first, last]))] = class_id
    return targets


def smoothed_classes(proba: np.ndarray) -> np.ndarray:
    """Returns each frame's class, from probabilities (frames, classes) averaged over neighbours."""
    return ndimage.uniform_filter1d(proba, 3, axis=0).argmax(1)


def runs(frames: np.ndarray, unmarked: int) -> list[tuple[int, int, int]]:
    """First frame, last frame + 1 and class of each stretch of one class."""
    edges = [*np.flatnonzero(np.diff(frames, prepend=-2)).tolist(), len(frames)]
    return [
        (first, last, int(frames[first]))
        for first, last in itertools.pairwise(edges)
        if 0 <= frames[first] < unmarked
    ]


def regions_of(frames: np.ndarray, start: int, unmarked: int) -> tuple[Region, ...]:
    """Returns the regions that the classes of frames make, in a clip that begins at `start`."""
    return tuple(
        Region(start + a * FRAME, start + b * FRAME, c)
        for a, b, c in runs(frames, unmarked)
        if b - a >= _SHORTEST
    )


def agreement(truth: np.ndarray, found: np.ndarray, unmarked: int) -> list[int]:
    """Returns the numerator and the denominator of F1, for frames and then for events.

    An event is a hit where it shares over half of its union with a true one.
    """
    found = np.where(truth == UNKNOWN, UNKNOWN, found)
    is_true, is_found = ((frames >= 0) & (frames < unmarked) for frames in (truth, found))
    true_events = runs(truth, unmarked)
    found_events = runs(found, unmarked)
    hits = sum(
        c == k and 2 * (min(b, y) - max(a, x)) > max(b, y) - min(a, x)
        for a, b, c in true_events
        for x, y, k in found_events
    )
    return [
        2 * (is_true & (truth == found)).sum(),
        is_true.sum() + is_found.sum(),
        2 * hits,
        len(true_events) + len(found_events),
    ]


def f1_scores(counts: np.ndarray, infants: np.ndarray) -> SegmentScore:
    """Returns frame and event F1 from each clip's `agreement`, with intervals over infants."""
    names, infant = np.unique(infants, return_inverse=True)
    totals = np.zeros((len(names), 4))
    np.add.at(totals, infant, counts)
    frame_f1, frame_interval = _f1(totals[:, [0]], totals[:, [1]])
    event_f1, event_interval = _f1(totals[:, [2]], totals[:, [3]])
    return {
        "frame_f1": frame_f1,
        "frame_interval": frame_interval,
        "event_f1": event_f1,
        "event_interval": event_interval,
    }


def _f1(numerators: np.ndarray, denominators: np.ndarray) -> tuple[float, list[float]]:
    """Returns F1 and its interval from each infant's part of the fraction, both (infants, 1)."""
    if not denominators.any():
        return 0.0, [0.0, 1.0]
    draws = resampled_share(numerators[None], denominators)
    return float(numerators.sum() / denominators.sum()), interval(draws)
