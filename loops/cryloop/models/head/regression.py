"""Gaussian-process regression on one-hot labels, and the choice of its kernel by marginal likelihood.

The likelihood of the labels does not depend on how their clips were picked, so active picks do not bias this choice.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

SHARPNESSES = np.array([2.0, 6.0, 24.0])
_SHARPNESS_LOG_PRIOR = np.array([0.0, -3.0, -6.0])
_SPACE_LOG_PRIOR = np.array([0.0, -1.0, -2.0])
_NOISE, _EVIDENCE_NOISE = 0.5, 0.3
_INFANT_EFFECT = (
    0.3  # clips of one infant share an error, so many of them are worth less than as many infants
)
_EVIDENCE_ROWS = 300
MAX_CENTRES = 1500


def kernel(similarity: np.ndarray, sharpness: float) -> np.ndarray:
    return np.expm1(np.float32(sharpness) * similarity) / np.float32(np.expm1(sharpness))


def prior_weights(spaces: int) -> np.ndarray:
    return softmax(_SPACE_LOG_PRIOR[:spaces])


def spread_sample(y: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows, taken from the classes in turn so that rare ones are all there."""
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    turn = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def choose_kernel(
    spaces: list[np.ndarray], y: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, float]:
    """Posterior weights of the spaces, and the kernel's sharpness. Arguments cover labelled rows only."""
    rows, classes = spread_sample(y, _EVIDENCE_ROWS), y.max() + 1
    targets = np.eye(classes)[y[rows]] - 1 / classes
    shared = (
        0.1
        + _INFANT_EFFECT * (groups[rows, None] == groups[rows])
        + _EVIDENCE_NOISE * np.eye(len(rows))
    )
    evidence = np.zeros((len(spaces), len(SHARPNESSES)))
    for at, space in enumerate(spaces):
        similarity = space[rows] @ space[rows].T
        for column, sharpness in enumerate(SHARPNESSES):
            root = np.linalg.cholesky(kernel(similarity, sharpness) + shared)
            misfit = np.square(
                linalg.solve_triangular(root, targets, lower=True, check_finite=False)
            ).sum()
            evidence[at, column] = (
                -len(rows) / 2 * np.log(misfit) - np.log(root.diagonal()).sum()
            )  # at its best scale
    posterior = softmax(
        np.sqrt(classes - 1) * evidence
        + _SPACE_LOG_PRIOR[: len(spaces), None]
        + _SHARPNESS_LOG_PRIOR
    )
    weights = np.where(posterior.sum(1) > 0.01, posterior.sum(1), 0)
    return weights / weights.sum(), float(np.exp(posterior.sum(0) @ np.log(SHARPNESSES)))


class Regression:
    """Solves for coefficients on the centres. With every row a centre it is the exact posterior mean."""

    def __init__(
        self,
        to_centres: np.ndarray,
        between_centres: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
    ) -> None:
        self.to_centres = to_centres.astype(np.float64)
        self.precision = weights / _NOISE
        group = np.unique(groups, return_inverse=True)[1]
        self.members = sparse.csr_array((self.precision, (group, np.arange(len(group)))))
        self.damping = 1 / (1 / _INFANT_EFFECT + np.bincount(group, self.precision))
        self.weighted = self._over_noise(self.to_centres)
        system = (
            self.to_centres.T @ self.weighted
            + between_centres
            + 1e-4 * np.eye(len(between_centres))
        )
        self.root = linalg.cho_factor(system, check_finite=False)

    def _over_noise(self, columns: np.ndarray) -> np.ndarray:
        """The inverse covariance of the noise, infant effect included, times `columns` (Woodbury's identity)."""
        return self.precision[:, None] * columns - self.members.T @ (
            self.damping[:, None] * (self.members @ columns)
        )

    def coefficients(self, targets: np.ndarray) -> np.ndarray:
        return linalg.cho_solve(self.root, self.weighted.T @ targets, check_finite=False)

    def surprise(self, targets: np.ndarray) -> np.ndarray:
        """The inverse covariance of the rows, signal and noise, times `targets`."""
        return self._over_noise(targets - self.to_centres @ self.coefficients(targets))
