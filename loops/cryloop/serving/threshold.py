"""Makes a model a detector: chooses its threshold on training infants, and tests it on others."""

from typing import Any

import numpy as np

from cryloop.studies import cross_validation
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import MIN_INFANTS
from cryloop_platform.evaluation.detection import ScoredRecording, Window, detection, threshold_for
from cryloop_platform.io.audio import RATE

_FOLDS = 3  # each costs one more training of the model
_MAX_CLIPS = 200_000  # that are scored to choose a threshold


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
    """Adjusts probabilities, (clips, classes), to the classes' estimated shares (Saerens, 2002).

    Models are calibrated for equal classes.
    """
    adjusted = proba
    for _ in range(100):
        adjusted = proba * adjusted.mean(0)
        adjusted /= adjusted.sum(1, keepdims=True) + 1e-300
    return adjusted


def choose_threshold(
    training: Labelled, classes: int, settings: Settings, target: int, false_alarms_per_hour: float
) -> dict[str, Any]:
    """Chooses the threshold that gives a rate of false alarms.

    It uses all audio of training infants, labelled or not, each scored by a model that was not
    trained on them. Picked clips alone are harder than the rest, and would give a rate that no
    nursery has.

    Args:
        training: The clips of training infants.
        classes: How many classes there are.
        settings: Those of the model, which is trained again for each fold.
        target: The number of the class to detect.
        false_alarms_per_hour: The most that are allowed.

    Returns:
        The threshold, the rate asked for, and the detection figures on training infants.
    """
    folds = cross_validation.grouped_folds(
        training, np.zeros(len(training), bool), _FOLDS, settings.seed
    )
    folds = np.where(
        folds == cross_validation.ALWAYS_TRAINED, training.corpus.infants % (folds.max() + 1), folds
    )
    # Whole recordings, by lot, where there are too many.
    recording_of_clip = training.corpus.clips["recording"]
    recordings = np.random.default_rng(settings.seed).permutation(np.unique(recording_of_clip))
    affordable = max(len(recordings) * _MAX_CLIPS // len(training), 1)
    used = np.isin(recording_of_clip, recordings[:affordable])
    out_of_fold = cross_validation.out_of_fold(training, classes, settings, folds, wanted=used)
    proba = out_of_fold.proba[used]
    rows = training[used]
    # An unlabelled clip counts as the target with its probability, but never for certain.
    chance_of_target = _at_prevalence(proba)[:, target].clip(max=1 - 1e-9)
    truth = np.where(rows.y >= 0, rows.y == target, chance_of_target)
    if not (truth < 1).any():
        raise UserError("A rate of false alarms needs training audio without the target.")
    scored = _by_recording(rows, proba[:, target], truth)
    threshold = threshold_for(scored, false_alarms_per_hour)
    return {
        "threshold": threshold,
        "asked_per_hour": false_alarms_per_hour,
        "on_training_infants": detection(scored, threshold),
    }


def held_out_detection(
    test: Labelled, proba: np.ndarray, target: int, threshold: float
) -> dict[str, Any] | None:
    """Returns the detection figures on labelled test clips, given their `proba` (clips, classes).

    It is None where too few of them have the class `target`, or too few have another.
    """
    infants = [
        len(np.unique(test.corpus.infants[side])) for side in (test.y == target, test.y != target)
    ]
    if min(infants) < MIN_INFANTS:
        return None
    scored = _by_recording(test, proba[:, target], (test.y == target).astype(float))
    return detection(scored, threshold) | {
        "infants_with_target": infants[0],
        "infants_without": infants[1],
    }
