"""What one detector heard on the test folds, as the rows of the detection table."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cryloop_platform.evaluation.detection import (
    ScoredRecording,
    detection,
    episodes,
    poisson_bound,
    threshold_for,
)
from detection_audio import NEGATIVES

ASKED_PER_HOUR = 20  # false alarms that the threshold from training infants aims at
MATCHED_PER_HOUR = (5, 10, 20, 40)  # rates that both detectors are held to on the test fold
MATCHED_WINDOWS = 0.02  # the share of negative windows that both are held to
CRY_STARTS_S = 4  # of quiet room before each cry


class Fold(NamedTuple):
    """One detector's scores on one test fold."""

    threshold: float  # from training infants
    negatives: dict[str, ScoredRecording]
    cries: list[ScoredRecording]


def _for_rate(per_hour: float, fold: Fold) -> float:
    return threshold_for(list(fold.negatives.values()), per_hour)


def _for_windows(fold: Fold) -> float:
    """Returns the threshold that a fixed share of negative windows exceeds.

    Close false alarms merge into one, which favours a model that stays near its threshold. Windows
    do not merge.
    """
    found = [window.probability for stream in fold.negatives.values() for window in stream.windows]
    return float(np.quantile(found, 1 - MATCHED_WINDOWS))


def _caught(folds: list[Fold], draws: int, threshold_of: Callable[[Fold], float]) -> str:
    thresholds = map(threshold_of, folds)
    caught = [
        bool(episodes(cry.windows, t))
        for fold, t in zip(folds, thresholds, strict=True)
        for cry in fold.cries
    ]
    by_draw = 100 * np.reshape(caught, (draws, -1)).mean(1)
    return f"{by_draw.mean():.1f}% ({', '.join(f'{share:.0f}' for share in by_draw)})"


def measures(folds: list[Fold], draws: int) -> dict[str, str]:
    """Returns one detector's column of the table, by the name of each row.

    Every draw uses the same audio, so hours, counts and bounds are those of the mean draw.
    """
    found = {
        f"Caught, at the threshold for {ASKED_PER_HOUR} an hour": _caught(
            folds, draws, lambda f: f.threshold
        )
    }
    for name, kinds in ({kind: [kind] for kind in NEGATIVES} | {"all": list(NEGATIVES)}).items():
        each = [
            detection([f.negatives[kind]], f.threshold)
            for f in folds
            for kind in kinds
            if kind in f.negatives
        ]
        count, hours = (
            sum(own[measure] for own in each) / draws for measure in ("false_alarms", "hours")
        )
        found[f"False alarms an hour there: {name}, {hours:.2f} hours"] = (
            f"{count / hours:.1f} (under {poisson_bound(count, hours):.1f})"
        )
    alerts = (episodes(cry.windows, fold.threshold) for fold in folds for cry in fold.cries)
    delays = np.quantile([own[0].alert_s - CRY_STARTS_S for own in alerts if own], [0.5, 0.9])
    found["Delay to the alert, median and 90th percentile"] = "{:.0f} s, {:.0f} s".format(*delays)
    for rate in MATCHED_PER_HOUR:
        found[f"Caught, both held to {rate} an hour"] = _caught(
            folds, draws, partial(_for_rate, rate)
        )
    found[f"Caught, both held to {MATCHED_WINDOWS:.0%} of negative windows"] = _caught(
        folds, draws, _for_windows
    )
    return found
