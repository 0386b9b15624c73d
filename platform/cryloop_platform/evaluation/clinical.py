"""The measures of a diagnostic test, for one class against the rest, with intervals over infants.

Each function takes the repeats of a cross-validation on the same rows, and averages over them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from cryloop_platform.evaluation.classification import Scored, class_mean, design_effect_of
from cryloop_platform.evaluation.intervals import interval, resampled_share, totals_by_infant

_TINY = 1e-9  # keeps a predictive value defined for a test that always gives one answer


class Estimate(NamedTuple):
    """A figure, with draws of it over infants and folds."""

    value: float
    draws: np.ndarray

    @property
    def interval(self) -> list[float]:
        """The 95% interval."""
        return interval(self.draws)


def sensitivity_and_specificity(
    calls: np.ndarray, rows: Scored, positive: int
) -> tuple[Estimate, Estimate]:
    """Returns the shares of positive and of negative rows that were called right.

    Args:
        calls: (repeats, rows), whether each row was called positive.
        rows: Any one repeat, for its labels and infants.
        positive: The number of the positive class.
    """
    is_positive, infants = rows.y == positive, rows.infants
    one_class = np.zeros(len(infants), int)

    def share_right(among: np.ndarray) -> Estimate:
        is_hit = (calls == is_positive) & among
        hits = np.array([totals_by_infant(repeat, one_class, infants) for repeat in is_hit])
        counts = totals_by_infant(among, one_class, infants)
        draws = resampled_share(hits, counts, design_effect=design_effect_of(rows, len(calls)))
        return Estimate(float(is_hit[:, among].mean()), draws)

    return share_right(is_positive), share_right(~is_positive)


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> tuple[Estimate, Estimate]:
    """Returns the positive and the negative predictive value where `prevalence` is positive."""

    def right_among_calls(own: Estimate, other: Estimate, share: float) -> Estimate:
        right = share * np.append(own.value, own.draws)
        wrong = (1 - share) * (1 - np.append(other.value, other.draws))
        values = (right + _TINY * share) / (right + wrong + _TINY)
        return Estimate(float(values[0]), values[1:])

    return (
        right_among_calls(sensitivity, specificity, prevalence),
        right_among_calls(specificity, sensitivity, 1 - prevalence),
    )


def threshold_for(specificity: float, negatives: np.ndarray) -> float:
    """Returns the score that this share of new negatives should not exceed, given known ones."""
    rank = min(math.ceil(specificity * (len(negatives) + 1)), len(negatives))
    return float(np.sort(negatives)[rank - 1])


def auc(repeats: Sequence[Scored], class_ids: Sequence[int]) -> Estimate:
    """Returns the area under the ROC curve of each class against the rest, averaged over them."""
    shares = [_shares_of_auc(repeats, class_id) for class_id in class_ids]
    return _over_classes(shares, repeats[0], class_ids, worst=0)


def auc_difference(
    first: Sequence[Scored], second: Sequence[Scored], class_ids: Sequence[int]
) -> Estimate:
    """Returns by how much the `auc` of `first` exceeds that of `second`, on the same rows."""
    gains = [
        _shares_of_auc(first, class_id) - _shares_of_auc(second, class_id) for class_id in class_ids
    ]
    return _over_classes(gains, first[0], class_ids, worst=-1)


def _shares_of_auc(repeats: Sequence[Scored], class_id: int) -> np.ndarray:
    """Returns (repeats, rows), whose `class_mean` is the AUC and varies with the rows as it does.

    They are made of DeLong's placements: the share of the other side that a row is ranked right
    against. A row sways the AUC twice as much as it sways their `class_mean`.
    """
    is_positive = repeats[0].y == class_id
    scores = np.array([repeat.proba[:, class_id] for repeat in repeats])
    others_below = rankdata(scores, axis=1)
    for side in (is_positive, ~is_positive):
        others_below[:, side] -= rankdata(scores[:, side], axis=1)
    placements = np.where(
        is_positive, others_below / (~is_positive).sum(), 1 - others_below / is_positive.sum()
    )
    return 2 * placements - placements[:, is_positive].mean(1, keepdims=True)


def _over_classes(
    values: Sequence[np.ndarray], rows: Scored, class_ids: Sequence[int], worst: float
) -> Estimate:
    # Ranks hardly move with the folds, so repeats do not stand in for the design effect.
    effect = design_effect_of(rows, repeats=1)
    means = [
        class_mean(own, rows.y == class_id, rows.infants, worst, effect)
        for own, class_id in zip(values, class_ids, strict=True)
    ]
    value, draws = (np.mean(part, axis=0) for part in zip(*means, strict=True))
    return Estimate(float(value), draws)
