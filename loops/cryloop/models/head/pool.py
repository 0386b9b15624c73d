"""All that the head learns without labels, so that one fit serves every round on the same clips."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cryloop.models.head.metrics import Metrics, fit_metrics
from cryloop.models.head.projection import Projection, unit
from cryloop_platform.errors import UserError
from cryloop_platform.system.threads import one_thread

FIT_ROWS = 2048  # the most clips on which the projection and the metrics are fitted
_MISSING = ("None", "nan", "<NA>")  # how values print that are no text and stand for nothing


def as_matrix(X: Any) -> np.ndarray:
    """Returns `X` as a float32 matrix, with its views if it has any, or raises `UserError`."""
    X = X if getattr(X, "views", ()) else np.asarray(X, np.float32)
    if X.ndim != 2 or not X.size:
        raise UserError(f"X must be a matrix with one row a clip, not of shape {X.shape}.")
    if not np.isfinite(X.sum(1)).all():
        raise UserError("X holds NaN or infinity.")
    return X


def is_missing(values: np.ndarray) -> np.ndarray:
    """Returns which values are empty, None, NaN or pandas' NA."""
    return np.array(
        [not value if isinstance(value, str) else str(value) in _MISSING for value in values], bool
    )


@dataclass(frozen=True)
class Pool:
    """Clips under a projection that was fitted on them, with the metrics that they propose."""

    projection: Projection
    metrics: Metrics
    vectors: np.ndarray  # (clips, dimensions)
    groups: np.ndarray  # (clips,): infants, numbered from 0
    sample: np.ndarray  # the rows that stand for the pool wherever all would be too many

    @classmethod
    def of(cls, X: Any, groups: Any = None, order: np.ndarray | None = None) -> "Pool":
        """Fits on a sample of `X`, and projects all of it.

        Args:
            X: (clips, columns). A `Pool` is returned as it is.
            groups: (clips,), the infant of each. By default each clip has another.
            order: The rows, with those to sample first. By default they are drawn by lot.
        """
        if isinstance(X, Pool):
            return X
        X = as_matrix(X)
        groups = np.arange(len(X)) if groups is None else np.asarray(groups)
        if len(groups) != len(X):
            raise UserError(f"X has {len(X)} rows, and groups has {len(groups)}.")
        if groups.dtype.kind not in "iu" and (missing := is_missing(groups)).any():
            raise UserError(f"groups names no infant for row {missing.argmax()}.")
        groups = np.unique(groups, return_inverse=True)[1]
        order = np.random.default_rng(0).permutation(len(X)) if order is None else order
        sample = np.sort(order[:FIT_ROWS])
        projection = one_thread(Projection.fit)(X[sample])
        vectors = projection.transform(X)
        metrics = one_thread(fit_metrics)(vectors[sample], groups[sample])
        return cls(projection, metrics, vectors, groups, sample)

    def __len__(self) -> int:
        return len(self.groups)

    def label_free_vectors(self, X: Any = None) -> np.ndarray:
        """Returns unit vectors under the prior mixture of metrics, for `X` or the pool itself."""
        vectors = self.vectors if X is None else self.projection.transform(X)
        return unit(vectors @ self.metrics.mixed(self.metrics.prior))
