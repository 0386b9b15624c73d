"""From window probabilities to episodes, and what a threshold costs in false alarms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

QUIET_S = 10  # with nothing like a cry, after which an episode ends; a breath is shorter
_RELEASE = 0.7  # of the threshold: what keeps an episode going, though it would not start one


class Window(NamedTuple):
    start_s: float
    end_s: float
    probability: float


@dataclass
class Episode:
    start_s: float
    end_s: float
    alert_s: float  # when it became known
    peak: float


class Tracker:
    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self.open: Episode | None = None

    def hear(self, window: Window) -> Episode | None:
        """Returns the episode that this window opens, if it does. An open one grows in place."""
        start_s, end_s, probability = window
        if self.open and start_s - self.open.end_s >= QUIET_S:
            self.open = None
        if self.open and probability >= _RELEASE * self.threshold:
            self.open.end_s = end_s
            self.open.peak = max(self.open.peak, probability)
        elif self.open and end_s - self.open.end_s >= QUIET_S:
            self.open = None
        elif not self.open and probability >= self.threshold:
            self.open = Episode(start_s, end_s, end_s, probability)
            return self.open
        return None


def episodes(windows: Iterable[Window], threshold: float) -> list[Episode]:
    """Returns the episodes in one recording's windows, which must be in order."""
    return list(filter(None, map(Tracker(threshold).hear, windows)))


def poisson_bound(count: float, hours: float) -> float:
    """The rate an hour that lies above the true one with 95% confidence."""
    from scipy.special import gammaincinv  # here, since a small device has no SciPy

    return float(gammaincinv(count + 1, 0.95) / hours)


class ScoredRecording(NamedTuple):
    """One recording's windows in order, with the chance that each truly holds the target."""

    windows: list[Window]
    truth: np.ndarray


def _false_alarms(episode: Episode, truth: np.ndarray) -> float:
    """Returns the false alarms in an episode, by the minute so that an endless one costs more."""
    minutes = np.clip(int((episode.end_s - episode.start_s) / 60), 1, len(truth))
    return sum(1 - part.max() for part in np.array_split(truth, minutes))


def detection(recordings: Sequence[ScoredRecording], threshold: float) -> dict[str, Any]:
    """Returns what a threshold catches, and its false alarms in the hours without the target.

    An alarm is false if none of its windows holds the target.
    """
    false, caught, real, quiet_s, hits, claimed = 0.0, 0, 0, 0.0, 0.0, 0
    for windows, truth in recordings:
        start, end, probability = np.array(windows).T
        found = episodes(windows, threshold)
        false += sum(
            _false_alarms(f, truth[(start >= f.start_s) & (end <= f.end_s)]) for f in found
        )
        for episode in episodes(
            (Window(a, b, t) for a, b, t in zip(start, end, truth == 1, strict=True)), 1
        ):
            real = real + 1
            caught = caught + any(
                f.start_s < episode.end_s and f.end_s > episode.start_s for f in found
            )
        quiet_s += (end - np.maximum(start, np.append(0, end[:-1]))).clip(0) @ (
            1 - truth
        )  # overlaps count once
        hits = hits + truth[probability >= threshold].sum()
        claimed = claimed + (probability >= threshold).sum()
    positives = sum(truth.sum() for _, truth in recordings)
    hours = float(quiet_s / 3600)
    return {
        "precision": float(hits / claimed) if claimed else None,
        "recall": float(hits / positives) if positives else None,
        "episodes": real,
        "episodes_caught": int(caught),
        "false_alarms": float(false),
        "hours": hours,
        "false_alarms_per_hour": float(false / hours) if hours else None,
        "false_alarms_per_hour_bound": poisson_bound(false, hours) if hours else None,
    }


def threshold_for(recordings: Sequence[ScoredRecording], false_alarms_per_hour: float) -> float:
    """Returns the threshold that keeps false alarms under a rate.

    It is lowered from the top, because at a far lower one alarms merge into a few endless ones.
    """
    heights = np.unique(
        [
            window.probability
            for windows, truth in recordings
            for window, t in zip(windows, truth, strict=True)
            if t < 1
        ]
    )[::-1]
    steps = np.unique(np.geomspace(1, len(heights), 200).astype(int)) - 1
    chosen = float(np.nextafter(heights[0], 2))
    for step in steps:
        just_above = float(np.nextafter(heights[step], 2))
        if (
            detection(recordings, just_above)["false_alarms_per_hour"] or 0
        ) > false_alarms_per_hour:
            break
        chosen = just_above
    return chosen
