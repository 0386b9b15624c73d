"""All that the head learns without labels, so that one fit serves every round on the same clips."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cryloop.models.head.inputs import as_groups, as_matrix
from cryloop.models.head.metrics import Metrics, fit_metrics
from cryloop.models.head.projection import Projection, unit
from cryloop_platform.system.threads import one_thread

FIT_ROWS = 2048  # the most clips on which the projection and the metrics are fitted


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
        groups = as_groups(groups, len(X))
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
