"""The default head, a linear classifier under a chosen metric, and the step that self-trains it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cryloop.models import pseudo_labels
from cryloop.models.head import regression
from cryloop.models.head.metrics import group_means
from cryloop.models.head.pool import Pool
from cryloop.models.head.projection import unit
from cryloop.models.head.regression import Labels, NormalEquations
from cryloop_platform.evaluation.calibration import balanced_weights, fit_inverse_temperature

EXPECTED_INVERSE_TEMPERATURE = 1.5  # of a head that has learnt well, before calibration says more
_EVIDENCE_ROWS = 300  # labels that weigh the metrics and calibrate the teacher, at most
_POOL_WORTH = 12  # labels: what the pseudo-labels of the whole pool weigh together, at most
# Contrasts between a label and another class, below which a teacher's guesses count for less.
_MATURE_AT = 24
_CLIP_AGREEMENT = 0.03  # labels: what it is worth that one clip scores as its infant does
_ABOVE_CHANCE = 0.1  # the default accepts a guess this far along the way from chance to certainty


@dataclass(frozen=True)
class Head:
    """A linear classifier on projected vectors. Its logits have a deviation of 1 on the pool."""

    metric: np.ndarray  # (dimensions, dimensions)
    coefficients: np.ndarray  # (dimensions + 1, classes)

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Returns unit vectors under the head's metric."""
        return unit(vectors @ self.metric)

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """Returns uncalibrated scores, (rows, classes)."""
        return regression.with_intercept(self.embed(vectors)) @ self.coefficients


class HeadFitter:
    """Fits a head on labels, and then students that also learn from its guesses.

    Where labels are about infants, each infant is one row, for labels and pseudo-labels alike.

    Args:
        pool: All rows.
        y: (rows,), classes counted from 0, each of them present, or -1 for no label.
        weights: (rows,), how much each label counts.
        sample: The rows that may be pseudo-labelled.
    """

    def __init__(self, pool: Pool, y: np.ndarray, weights: np.ndarray, sample: np.ndarray) -> None:
        self.classes = y.max() + 1
        known = np.flatnonzero(y >= 0)
        labels = Labels(
            pool.vectors[known], y[known], weights[known], pool.groups[known], self.classes
        )
        candidates = pool.vectors[sample]
        self._candidate_of = np.arange(len(sample))  # for each row of the sample
        within_infants = labels.vectors[:0]
        if _labels_are_the_infants(y, pool.groups):
            labels, within_infants = _by_infant(labels)
            self._candidate_of = np.unique(pool.groups[sample], return_inverse=True)[1]
            candidates = unit(group_means(candidates, self._candidate_of))
        self._candidate_y = np.full(len(candidates), -1)
        self._candidate_y[self._candidate_of] = y[sample]

        few = _evenly_by_class(labels.y, _EVIDENCE_ROWS)
        self.metric_weights = regression.weigh_metrics(labels.take(few), pool.metrics)
        self._metric = pool.metrics.mixed(self.metric_weights)
        self._candidates = unit(candidates @ self._metric)
        labels = labels._replace(vectors=unit(labels.vectors @ self._metric))
        self._few = labels.take(few).balanced()
        self._from_labels = (
            NormalEquations.of(labels.balanced()),
            NormalEquations.of_no_difference(
                within_infants @ self._metric, _CLIP_AGREEMENT, self.classes
            ),
        )

    def supervised(self) -> Head:
        """Returns the head that the labels alone give."""
        return self._head(regression.posterior_mean(*self._from_labels))

    def student(self, teacher: Head, method: str, threshold: float) -> tuple[Head, np.ndarray]:
        """Returns the next head, and for each row of the sample the pseudo-label that taught it.

        `method` and `threshold` are the settings under `pseudo`.
        """
        logits = regression.with_intercept(self._candidates) @ teacher.coefficients
        proba = softmax(self._inverse_temperature * logits, axis=1)
        if method == "default":
            chance = 1 / self.classes
            method, threshold = "threshold", chance + _ABOVE_CHANCE * (1 - chance)
        pseudo = pseudo_labels.pseudo_labels(
            method, proba, self._candidate_y, self._candidates, threshold
        )
        rows = np.flatnonzero(pseudo >= 0)
        if not len(rows):
            return teacher, pseudo[self._candidate_of]
        weights = balanced_weights(pseudo[rows]) * self._trust() * _POOL_WORTH / len(pseudo)
        guesses = Labels(self._candidates[rows], pseudo[rows], weights, rows, self.classes)
        from_guesses = NormalEquations.of(guesses, infant_effect=0)
        coefficients = regression.posterior_mean(*self._from_labels, from_guesses)
        return self._head(coefficients), pseudo[self._candidate_of]

    def _trust(self) -> float:
        """Returns 0 to 1: less for a teacher with few labels, or poor on held-out infants."""
        maturity = min(len(self._few.y) * (self.classes - 1) / _MATURE_AT, 1)
        return maturity * min(self._inverse_temperature / EXPECTED_INVERSE_TEMPERATURE, 1)

    def _head(self, coefficients: np.ndarray) -> Head:
        return Head(self._metric, coefficients / self._deviation(coefficients))

    def _deviation(self, coefficients: np.ndarray) -> float:
        return (regression.with_intercept(self._candidates) @ coefficients).std() + 1e-9

    @functools.cached_property
    def _inverse_temperature(self) -> float:
        """Calibrates the first teacher on labels whose infant is left out, with no further fit."""
        few = self._few
        scores = regression.leave_one_infant_out(few)
        scores /= self._deviation(regression.posterior_mean(*self._from_labels))
        could_be_right = ((few.y[:, None] == few.y) & ~few.same_infant).any(1)
        return fit_inverse_temperature(
            scores[could_be_right], few.y[could_be_right], EXPECTED_INVERSE_TEMPERATURE
        )


def _labels_are_the_infants(y: np.ndarray, groups: np.ndarray) -> bool:
    """Returns whether the clips of each infant, of several with many, have one label or none."""
    label_of_infant = np.zeros(groups.max() + 1, int)
    label_of_infant[groups] = y
    with_several_clips = np.count_nonzero(np.bincount(groups[y >= 0]) > 1)
    return bool((label_of_infant[groups] == y).all() and with_several_clips > 1)


def _by_infant(labels: Labels) -> tuple[Labels, np.ndarray]:
    """Returns one row for each infant, and how far each clip lies from its infant's mean."""
    _, first, infant = np.unique(labels.groups, return_index=True, return_inverse=True)
    means = group_means(labels.vectors, infant)
    weights = np.bincount(infant, labels.weights) / np.sqrt(np.bincount(infant))
    infants = labels.take(first)._replace(vectors=unit(means), weights=weights / weights.mean())
    return infants, labels.vectors - means[infant]


def _evenly_by_class(y: np.ndarray, count: int) -> np.ndarray:
    """Returns at most `count` rows, taken from the classes in turn so that rare ones are there."""
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    place_in_class = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return np.sort(order[np.argsort(place_in_class, kind="stable")[:count]])
