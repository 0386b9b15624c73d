"""A project's model as a detector: its threshold from training infants, and its record on test infants."""

from typing import Any

import numpy as np

from cryloop.models.protocol import Model
from cryloop.rounds.history import probabilities
from cryloop.studies import cross_validation
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import MIN_INFANTS
from cryloop_platform.evaluation.detection import ScoredRecording, Window, detection, threshold_for
from cryloop_platform.io.audio import RATE

_FOLDS = 3
_MOST_CLIPS = 200_000


def _by_recording(
    rows: Labelled, probability: np.ndarray, truth: np.ndarray
) -> list[ScoredRecording]:
    clips = rows.corpus.clips
    order = np.lexsort((clips["start"], clips["recording"]))
    parts = np.split(order, np.flatnonzero(np.diff(clips["recording"][order])) + 1)
    times = np.stack([clips["start"] / RATE, clips["stop"] / RATE, probability], 1)
    return [
        ScoredRecording([Window(*row) for row in times[part].tolist()], truth[part])
        for part in parts
    ]


def _at_prevalence(proba: np.ndarray) -> np.ndarray:
    """Models are calibrated for equal classes. This finds the classes' shares and allows for them (Saerens, 2002)."""
    adjusted = proba
    for _ in range(100):
        adjusted = proba * adjusted.mean(0)
        adjusted /= adjusted.sum(1, keepdims=True) + 1e-300
    return adjusted


def choose_threshold(
    training: Labelled, classes: int, settings: Settings, target: int, false_alarms_per_hour: float
) -> dict[str, Any]:
    """From all audio of training infants, labelled or not, each heard by a model that was not trained on them.

    Picked clips alone are harder than the rest, and would give a rate that no nursery has.
    """
    folds = cross_validation.grouped_folds(
        training, np.zeros(len(training), bool), _FOLDS, settings.seed
    )
    folds = np.where(
        folds == cross_validation.ALWAYS_TRAINED, training.corpus.infants % (folds.max() + 1), folds
    )
    # Whole recordings, by lot, where there are too many.
    recordings = np.random.default_rng(settings.seed).permutation(
        np.unique(training.corpus.clips["recording"])
    )
    used = np.isin(
        training.corpus.clips["recording"],
        recordings[: max(len(recordings) * _MOST_CLIPS // len(training), 1)],
    )
    proba = cross_validation.out_of_fold(training, classes, settings, folds, wanted=used).proba[
        used
    ]
    rows = training[used]
    truth = np.where(
        rows.y >= 0, rows.y == target, _at_prevalence(proba)[:, target].clip(max=1 - 1e-9)
    )
    if not (truth < 1).any():
        raise UserError("A rate of false alarms needs training audio without the target.")
    heard = _by_recording(rows, proba[:, target], truth)
    threshold = threshold_for(heard, false_alarms_per_hour)
    return {
        "threshold": threshold,
        "asked_per_hour": false_alarms_per_hour,
        "on_training_infants": detection(heard, threshold),
    }


def held_out_detection(
    model: Model, test: Labelled, target: int, threshold: float
) -> dict[str, Any] | None:
    """On labelled audio of test infants; None with under five of them on either side."""
    test = test[test.y >= 0]
    infants = [
        len(np.unique(test.corpus.infants[side])) for side in (test.y == target, test.y != target)
    ]
    if min(infants) < MIN_INFANTS:
        return None
    heard = _by_recording(
        test, probabilities(model, test.corpus)[:, target], (test.y == target) * 1.0
    )
    return detection(heard, threshold) | {
        "infants_with_target": infants[0],
        "infants_without": infants[1],
    }
