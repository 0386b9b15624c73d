"""The default head, a linear classifier under a chosen metric, and the step that self-trains it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cryloop.models import pseudo_labels
from cryloop.models.head import regression
from cryloop.models.head.pool import Pool
from cryloop.models.head.projection import unit
from cryloop.models.head.regression import Labels, NormalEquations
from cryloop_platform.evaluation.calibration import balanced_weights, fit_inverse_temperature

EXPECTED_INVERSE_TEMPERATURE = 1.5  # of a head that has learnt well, before calibration says more
_EVIDENCE_ROWS = 300  # labels that weigh the metrics and calibrate the teacher, at most
_POOL_WORTH = 25  # labels: what the pseudo-labels of the whole pool weigh together, at most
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

    Args:
        pool: All rows.
        y: (rows,), classes counted from 0, each of them present, or -1 for no label.
        weights: (rows,), how much each label counts.
        sample: The rows that may be pseudo-labelled.
    """

    def __init__(self, pool: Pool, y: np.ndarray, weights: np.ndarray, sample: np.ndarray) -> None:
        known = np.flatnonzero(y >= 0)
        self.classes = y.max() + 1
        self.sample_y = y[sample]

        def labels(rows: np.ndarray, vectors: np.ndarray) -> Labels:
            balanced = balanced_weights(y[rows], weights[rows])
            return Labels(vectors, y[rows], balanced, pool.groups[rows], self.classes)

        few = known[_evenly_by_class(y[known], _EVIDENCE_ROWS)]
        self.metric_weights, self._infant_effect = regression.weigh_metrics(
            labels(few, pool.vectors[few]), pool.metrics
        )
        self._metric = pool.metrics.mixed(self.metric_weights)
        self._sample = unit(pool.vectors[sample] @ self._metric)
        self._few = labels(few, unit(pool.vectors[few] @ self._metric))
        self._from_labels = NormalEquations.of(
            labels(known, unit(pool.vectors[known] @ self._metric)), self._infant_effect
        )

    def supervised(self) -> Head:
        """Returns the head that the labels alone give."""
        return self._head(regression.posterior_mean(self._from_labels))

    def student(self, teacher: Head, method: str, threshold: float) -> tuple[Head, np.ndarray]:
        """Returns the next head, and for each row of the sample the pseudo-label that taught it.

        `method` and `threshold` are the settings under `pseudo`.
        """
        logits = regression.with_intercept(self._sample) @ teacher.coefficients
        proba = softmax(self._inverse_temperature * logits, axis=1)
        if method == "default":
            chance = 1 / self.classes
            method, threshold = "threshold", chance + _ABOVE_CHANCE * (1 - chance)
        pseudo = pseudo_labels.pseudo_labels(method, proba, self.sample_y, self._sample, threshold)
        rows = np.flatnonzero(pseudo >= 0)
        if not len(rows):
            return teacher, pseudo
        # A teacher that does poorly on held-out infants would mostly pass on its mistakes.
        trust = min(self._inverse_temperature / EXPECTED_INVERSE_TEMPERATURE, 1)
        weights = balanced_weights(pseudo[rows]) * trust * _POOL_WORTH / len(pseudo)
        guesses = Labels(self._sample[rows], pseudo[rows], weights, rows, self.classes)
        from_guesses = NormalEquations.of(guesses, infant_effect=0)
        return self._head(regression.posterior_mean(self._from_labels, from_guesses)), pseudo

    def _head(self, coefficients: np.ndarray) -> Head:
        return Head(self._metric, coefficients / self._deviation(coefficients))

    def _deviation(self, coefficients: np.ndarray) -> float:
        return (regression.with_intercept(self._sample) @ coefficients).std() + 1e-9

    @functools.cached_property
    def _inverse_temperature(self) -> float:
        """Calibrates the first teacher on labels whose infant is left out, with no further fit."""
        few = self._few
        scores = regression.leave_one_infant_out(few, self._infant_effect)
        scores /= self._deviation(regression.posterior_mean(self._from_labels))
        could_be_right = ((few.y[:, None] == few.y) & ~few.same_infant).any(1)
        return fit_inverse_temperature(
            scores[could_be_right], few.y[could_be_right], EXPECTED_INVERSE_TEMPERATURE
        )


def _evenly_by_class(y: np.ndarray, count: int) -> np.ndarray:
    """Returns at most `count` rows, taken from the classes in turn so that rare ones are there."""
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    place_in_class = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return np.sort(order[np.argsort(place_in_class, kind="stable")[:count]])
