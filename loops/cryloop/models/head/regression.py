"""Bayesian ridge regression on one-hot labels, in which the clips of one infant share an error.

The marginal likelihood of the labels does not depend on how their clips were picked, so active
picks do not bias the choice that it makes.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from cryloop.models.head.metrics import Metrics
from cryloop.models.head.projection import unit
from cryloop_platform.evaluation.calibration import balanced_weights

NOISE = 0.3  # the variance of a label's own error, beside a signal of variance 1
_INTERCEPT = 0.03  # the prior variance of the intercept
INFANT_EFFECT = 0.1  # the variance of the error that an infant's clips share
_EVIDENCE_WEIGHT = 1.5  # a Gaussian likelihood understates what one-hot labels tell


class Labels(NamedTuple):
    """Rows to regress on."""

    vectors: np.ndarray  # (rows, dimensions)
    y: np.ndarray  # (rows,), classes counted from 0
    weights: np.ndarray  # (rows,)
    groups: np.ndarray  # (rows,)
    classes: int

    def take(self, rows: np.ndarray) -> "Labels":
        """Returns only these rows."""
        return Labels(
            self.vectors[rows], self.y[rows], self.weights[rows], self.groups[rows], self.classes
        )

    def balanced(self) -> "Labels":
        """Returns the same rows, weighted so that every class counts the same."""
        return self._replace(weights=balanced_weights(self.y, self.weights))

    @property
    def targets(self) -> np.ndarray:
        """Centred one-hot labels, (rows, classes)."""
        return np.eye(self.classes)[self.y] - 1 / self.classes

    @property
    def same_infant(self) -> np.ndarray:
        """(rows, rows), true for two clips of one infant."""
        return self.groups[:, None] == self.groups


def weigh_metrics(labels: Labels, metrics: Metrics) -> np.ndarray:
    """Returns the posterior weight of each metric.

    Half of the prior belief goes to the prior mixture, and the rest to each metric alone.
    """
    count = len(metrics.prior)
    mixtures = np.vstack([metrics.prior, np.eye(count)])
    mapped = [unit(labels.vectors @ linear_map) for linear_map in metrics.maps]
    kernels = np.tensordot(mixtures, [vectors @ vectors.T for vectors in mapped], 1)
    shared = INFANT_EFFECT * labels.same_infant
    evidence = [_log_evidence(kernel + shared, labels.targets) for kernel in kernels]
    weight = _EVIDENCE_WEIGHT * np.sqrt(labels.classes - 1)
    posterior = softmax(weight * np.array(evidence) + np.log([count, *np.ones(count)]))
    return posterior @ mixtures


def _log_evidence(kernel: np.ndarray, targets: np.ndarray) -> float:
    """Returns the log marginal likelihood at the kernel's best scale, up to a constant."""
    root = np.linalg.cholesky(kernel + _INTERCEPT + NOISE * np.eye(len(kernel)))
    misfit = np.square(linalg.solve_triangular(root, targets, lower=True, check_finite=False)).sum()
    return -len(kernel) / 2 * np.log(misfit) - np.log(root.diagonal()).sum()


def leave_one_infant_out(labels: Labels) -> np.ndarray:
    """Returns the scores (rows, classes) that each row gets from a fit without its infant."""
    kernel = labels.vectors @ labels.vectors.T + _INTERCEPT + INFANT_EFFECT * labels.same_infant
    precision = np.linalg.inv(kernel + np.diag(NOISE / labels.weights))
    errors = np.linalg.solve(precision * labels.same_infant, precision @ labels.targets)
    return labels.targets - errors


def with_intercept(vectors: np.ndarray) -> np.ndarray:
    """Returns the vectors with one more column, whose coefficient is the intercept."""
    return np.hstack([vectors, np.full((len(vectors), 1), np.sqrt(_INTERCEPT), vectors.dtype)])


class NormalEquations(NamedTuple):
    """What some rows say about the coefficients. Those of separate rows add up."""

    precision: np.ndarray  # (dimensions + 1, dimensions + 1)
    moments: np.ndarray  # (dimensions + 1, classes)

    @classmethod
    def of(cls, labels: Labels, infant_effect: float = INFANT_EFFECT) -> "NormalEquations":
        """Returns the equations of weighted rows, with the infant effect integrated out."""
        features = with_intercept(labels.vectors).astype(float)
        precisions = labels.weights / NOISE
        infant = np.unique(labels.groups, return_inverse=True)[1]
        members = sparse.csr_array((precisions, (infant, np.arange(len(infant)))))
        damping = infant_effect / (1 + infant_effect * np.bincount(infant, precisions))
        # Woodbury's identity gives the inverse covariance of the errors, times the features.
        shared = members.T @ (damping[:, None] * (members @ features))
        weighted = precisions[:, None] * features - shared
        return cls(weighted.T @ features, weighted.T @ labels.targets)

    @classmethod
    def of_no_difference(
        cls, differences: np.ndarray, weight: float, classes: int
    ) -> "NormalEquations":
        """Returns equations that ask for a score of 0 on `differences` (rows, dimensions)."""
        precision = np.pad(differences.T @ differences, (0, 1)) * weight / NOISE
        return cls(precision, np.zeros((len(precision), classes)))


def posterior_mean(*equations: NormalEquations) -> np.ndarray:
    """Returns the coefficients (dimensions + 1, classes), under a standard normal prior."""
    precision = sum(part.precision for part in equations) + np.eye(len(equations[0].precision))
    moments = sum(part.moments for part in equations)
    return linalg.cho_solve(linalg.cho_factor(precision, check_finite=False), moments)
