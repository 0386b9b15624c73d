"""Scores on held-out infants. Every interval comes from resampling infants, never clips.

The measures are scikit-learn's, and tests hold them equal to its own. They are worked out here
because intervals need each infant's part of them, and because `status` cannot wait for its import.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from cryloop_platform.evaluation.intervals import (
    CROSS_VALIDATION_EFFECT,
    interval,
    resampled_share,
    totals_by_infant,
)
from cryloop_platform.store.results import Calibration, Score, Unit

MIN_INFANTS = 5  # in each class, below which a score is withheld
_CALIBRATION_BINS = 10


class Scored(NamedTuple):
    """A model's probabilities beside the labels, with one row for each thing that is scored."""

    y: np.ndarray  # (rows,)
    proba: np.ndarray  # (rows, classes)
    infants: np.ndarray  # (rows,)
    unit: Unit = "clip"  # what a row is
    is_cross_validated: bool = False  # whether each row trained the models that judge others

    @property
    def is_right(self) -> np.ndarray:
        """Whether each row's likeliest class is its label."""
        return self.proba.argmax(1) == self.y


class Difference(TypedDict):
    """One model's balanced accuracy minus another's, with a paired 95% interval."""

    difference: float
    interval: list[float]
    unit: Unit


def unit_of(y: np.ndarray, infants: np.ndarray) -> Unit:
    """Returns "infant" where all of each infant's labels in `y` are of one class, else "clip"."""
    _, first, infant = np.unique(infants, return_index=True, return_inverse=True)
    return "infant" if len(y) and (y == y[first][infant]).all() else "clip"


def by_unit(
    y: np.ndarray,
    proba: np.ndarray,
    infants: np.ndarray,
    units: np.ndarray,
    unit: Unit | None = None,
) -> Scored:
    """Returns one row for each infant, or for each label, with its clips' mean probabilities.

    Args:
        y: (clips,), the class of each.
        proba: (clips, classes).
        infants: (clips,), who made each.
        units: (clips,), the same number for clips that owe their class to one label.
        unit: What to score. By default that is the infant wherever each infant has one class.
    """
    unit = unit or unit_of(y, infants)
    groups = infants if unit == "infant" else units
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    totals = np.zeros((len(first), proba.shape[1]))
    np.add.at(totals, group, proba)
    return Scored(y[first], totals / np.bincount(group)[:, None], infants[first], unit)


def balanced_accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    """Returns the mean recall of the classes in `y`.

    A simulation calls this each round, where the checks of scikit-learn's own would show.
    """
    counts = np.bincount(y)
    return float((np.bincount(y, predicted == y)[counts > 0] / counts[counts > 0]).mean())


def design_effect_of(rows: Scored, repeats: int) -> float:
    """Returns how many of the infants in `rows` an interval should count as one.

    The spread between repeats, which intervals include, takes the place of that allowance.
    """
    return 1 + (CROSS_VALIDATION_EFFECT - 1) / repeats if rows.is_cross_validated else 1


def class_mean(
    values: np.ndarray, y: np.ndarray, infants: np.ndarray, worst: float, design_effect: float
) -> tuple[float, np.ndarray]:
    """Returns the mean of `values` with each class in `y` weighed alike, and draws of that mean.

    Args:
        values: (repeats, rows), each from `worst` to 1, such as whether the row was right.
        y: (rows,), the class of each.
        infants: (rows,), who made each.
        worst: The least that a value can be.
        design_effect: As `design_effect_of` gives it.
    """
    counts = totals_by_infant(np.ones(len(y)), y, infants)
    hits = np.array([totals_by_infant(repeat, y, infants) for repeat in values])
    draws = resampled_share(hits, counts, worst, design_effect)
    return float((hits.sum(1) / counts.sum(0)).mean()), draws


def paired_difference(first: Scored, second: Scored) -> Difference:
    """Returns by how much `first` beats `second`, which must be of the same rows."""
    return mean_difference([first], [second])


def mean_difference(first: Sequence[Scored], second: Sequence[Scored]) -> Difference:
    """Returns `paired_difference`, averaged over the repeats of two cross-validations."""
    y, _, infants, unit, _ = first[0]
    if second[0].unit != unit or not np.array_equal(second[0].infants, infants):
        raise ValueError("Only scores of the same rows can be paired.")
    gains = [
        own.is_right.astype(float) - other.is_right
        for own, other in zip(first, second, strict=True)
    ]
    effect = design_effect_of(first[0], len(first))
    difference, draws = class_mean(np.array(gains), y, infants, worst=-1, design_effect=effect)
    return Difference(difference=difference, interval=interval(draws), unit=unit)


def score(scored: Scored, classes: list[str]) -> Score:
    """Returns all figures of a classifier, or withholds them if a class has too few infants."""
    return mean_score([scored], classes)


def mean_score(repeats: Sequence[Scored], classes: list[str]) -> Score:
    """Returns `score`, averaged over the repeats of a cross-validation on the same rows.

    The interval covers both the infants and the draw of the folds.
    """
    y, _, infants, unit, _ = repeats[0]
    counts = {name: len(np.unique(infants[y == class_id])) for class_id, name in enumerate(classes)}
    if few := [f"{count} in {name}" for name, count in counts.items() if count < MIN_INFANTS]:
        reason = f"under {MIN_INFANTS} test infants in a class ({', '.join(few)})"
        return Score(
            unit=unit, scored=len(y), infants=counts, balanced_accuracy=None, withheld=reason
        )
    is_right = np.array([repeat.is_right for repeat in repeats])
    effect = design_effect_of(repeats[0], len(repeats))
    balanced, draws = class_mean(is_right, y, infants, worst=0, design_effect=effect)
    matrices = np.array([_confusion(repeat, len(classes)) for repeat in repeats])
    hits = matrices.diagonal(axis1=1, axis2=2)
    labelled, guessed = matrices.sum(2), matrices.sum(1)[:, : len(classes)]

    def by_class(shares: np.ndarray) -> dict[str, float]:
        return dict(zip(classes, shares.mean(0).tolist(), strict=True))

    confidence = np.concatenate([repeat.proba.max(1) for repeat in repeats])
    return Score(
        unit=unit,
        scored=len(y),
        infants=counts,
        balanced_accuracy=balanced,
        interval=interval(draws),
        accuracy=float(is_right.mean()),
        majority_baseline={
            "balanced_accuracy": 1 / len(classes),
            "accuracy": float(labelled.max() / len(y)),
        },
        precision=by_class(hits / guessed.clip(1)),
        recall=by_class(hits / labelled),
        f1=by_class(2 * hits / (labelled + guessed)),
        confusion=(matrices.mean(0) if len(repeats) > 1 else matrices[0]).tolist(),
        calibration=calibration(confidence, is_right.ravel()),
    )


def _confusion(scored: Scored, classes: int) -> np.ndarray:
    """Returns (labels, guesses). A model may have a column more, for classes that are unscored."""
    columns = scored.proba.shape[1]
    cells = scored.y * columns + scored.proba.argmax(1)
    return np.bincount(cells, minlength=classes * columns).reshape(classes, columns)


def calibration(confidence: np.ndarray, is_right: np.ndarray) -> Calibration:
    """Returns the reliability diagram of guesses, given the confidence and outcome of each."""
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    claimed = np.bincount(bins, confidence)[used] / counts[used]
    seen = np.bincount(bins, is_right)[used] / counts[used]
    return Calibration(
        confidence=claimed.tolist(),
        accuracy=seen.tolist(),
        count=counts[used].tolist(),
        error=float(np.average(np.abs(claimed - seen), weights=counts[used])),
    )
