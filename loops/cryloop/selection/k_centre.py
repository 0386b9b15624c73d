"""Greedy k-centre (Sener and Savarese, 2018)."""

import numpy as np

from cryloop.selection.query import Query
from cryloop_platform.embedding.neighbours import nearest


def k_centre(query: Query) -> np.ndarray:
    """Picks, one at a time, the row farthest from all that are labelled, queued or picked."""
    x = query.vectors
    if query.covered.any():
        similarities, _ = nearest(x, x[query.covered], 1)
        closeness = similarities[:, 0]
    else:
        # Random values below any cosine: the first pick is by lot, and then replaces them all.
        closeness = query.rng.random(len(x)) - 3
    closeness[~query.free] = np.inf
    picks = []
    for _ in range(query.n):
        pick = closeness.argmin()
        picks.append(pick)
        closeness = np.maximum(closeness, x @ x[pick])
        closeness[pick] = np.inf
    return np.array(picks)
