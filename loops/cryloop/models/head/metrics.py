"""Four ways to measure likeness, each of which discounts one kind of variation as noise.

The pool cannot tell which kind a question ignores: who is crying is noise for a cry unit, and the
whole point of a diagnosis. So the pool proposes the metrics, and the labels weigh them.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from cryloop.models.head.projection import unit
from cryloop_platform.embedding.neighbours import nearest_in_other_groups

# Named for the variation that each discounts.
METRICS = ("none", "between infants", "within infants", "between neighbours")
_PRIOR = np.array([5, 1, 1, 0.5])
# Few infants cannot teach what tells infants apart, so that is likelier to be noise among them.
_FEW_INFANTS = 30
_BETWEEN_SHRINK = 0.3
_WITHIN_SHRINK = 1.0
_NEIGHBOUR_SHRINK = 2.3
_NEIGHBOURS = 10  # of each clip, among other infants' clips
_NEIGHBOUR_STEPS = 2  # the second finds better neighbours, under the first's metric


class Metrics(NamedTuple):
    """Linear maps of the projected vectors, in the order of METRICS."""

    maps: np.ndarray  # (metrics, dimensions, dimensions); each keeps the mean square length at 1
    prior: np.ndarray  # (metrics,), summing to 1

    def mixed(self, weights: np.ndarray) -> np.ndarray:
        """Returns one map, whose inner products are the weighted mean of those of all maps."""
        form = np.tensordot(weights, self.maps @ self.maps.mT, 1)
        return linalg.cholesky(form, lower=True, check_finite=False).astype(np.float32)


def group_means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns the mean of `rows` in each of `groups`, which are numbered from 0 with no gap."""
    shares = (1 / np.bincount(groups)[groups]).astype(rows.dtype)
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ rows


def fit_metrics(vectors: np.ndarray, groups: np.ndarray) -> Metrics:
    """Returns the metrics for unit `vectors` (clips, dimensions) of infants `groups` (clips,)."""
    groups = np.unique(groups, return_inverse=True)[1]
    infant_means = group_means(vectors, groups)[groups]
    maps = np.array(
        [
            np.eye(vectors.shape[1]),
            _discounting(infant_means, _BETWEEN_SHRINK),
            _discounting(vectors - infant_means, _WITHIN_SHRINK),
            _discounting_neighbours(vectors, groups),
        ]
    )
    lengths = np.sqrt(np.square(vectors @ maps).sum(2).mean(1)) + 1e-6
    prior = _PRIOR * [1, 1 + _FEW_INFANTS / (groups.max() + 1), 1, 1]
    return Metrics(maps / lengths[:, None, None], prior / prior.sum())


def _discounting(differences: np.ndarray, shrink: float) -> np.ndarray:
    """Returns a map that shrinks the directions in which `differences` (rows, dimensions) vary."""
    scatter = (differences.T @ differences).astype(float)
    variances, directions = linalg.eigh(scatter * len(scatter) / (scatter.trace() + 1e-9))
    return directions / np.sqrt(1 + shrink * variances.clip(0))


def _discounting_neighbours(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Discounts how a clip differs from other infants' nearest: the voice, room and device."""
    combined = np.eye(vectors.shape[1])
    for _ in range(_NEIGHBOUR_STEPS if len(vectors) > 1 else 0):
        mapped = unit(vectors @ combined).astype(np.float32)
        _, neighbours = nearest_in_other_groups(mapped, groups, _NEIGHBOURS)
        differences = (mapped[:, None] - mapped[neighbours]).reshape(-1, mapped.shape[1])
        combined = combined @ _discounting(differences, _NEIGHBOUR_SHRINK)
    return combined
