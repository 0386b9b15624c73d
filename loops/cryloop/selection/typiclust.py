"""TypiClust (Hacohen et al., 2022)."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cryloop.selection.query import Query
from cryloop.selection.shortlist import on_shortlist
from cryloop_platform.embedding.neighbours import nearest

_NEIGHBOURS = 20  # a row's typicality is its mean similarity to this many
_MAX_CLUSTERS = 500  # bounds the time that k-means takes


@on_shortlist
def typiclust(query: Query) -> np.ndarray:
    """Picks the most typical row of the largest clusters among those with the fewest labels."""
    x = query.vectors
    free = query.free.copy()
    count = min(query.covered.sum() + query.n, _MAX_CLUSTERS, len(x))
    k_means = KMeans(count, n_init=3, random_state=query.rng.integers(2**31))
    # Duplicates leave clusters empty, which does no harm here.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        cluster = k_means.fit_predict(x, sample_weight=query.mass)
    sizes = np.bincount(cluster, query.mass, count)
    labels = np.bincount(cluster[query.covered], minlength=count)
    picks = []
    for _ in range(query.n):
        best = min(np.unique(cluster[free]), key=lambda c: (labels[c], -sizes[c]))
        members = np.flatnonzero(cluster == best)
        typicality = nearest(x[members], x[members], _NEIGHBOURS)[0].mean(1)
        pick = members[np.where(free[members], typicality, -np.inf).argmax()]
        picks.append(pick)
        free[pick] = False
        labels[best] += 1
    return np.array(picks)
