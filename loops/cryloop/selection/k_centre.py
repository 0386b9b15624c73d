"""Greedy k-centre (Sener and Savarese, 2018): always the row farthest from all that is covered."""

import numpy as np

from cryloop.selection.query import Query
from cryloop_platform.embedding.neighbours import nearest


def k_centre(query: Query) -> np.ndarray:
    x = query.vectors
    closeness = (
        nearest(x, x[query.covered], 1)[0][:, 0]
        if query.covered.any()
        else query.rng.random(len(x)) - 3
    )
    closeness[~query.free] = np.inf
    picks = []
    for _ in range(query.n):
        picks.append(pick := closeness.argmin())
        closeness = np.maximum(closeness, x @ x[pick])
        closeness[pick] = np.inf
    return np.array(picks)
