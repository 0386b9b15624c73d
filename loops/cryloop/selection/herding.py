"""Uncertainty herding (Bae et al., arXiv 2412.20644): cover as much uncertain mass as each pick can."""

import numpy as np

from cryloop.selection.query import Query
from cryloop.selection.shortlist import on_shortlist


@on_shortlist
def herding(query: Query) -> np.ndarray:
    # A fixed width: the paper's, the least distance between labelled rows, collapses on near-duplicates.
    k = np.exp(query.vectors @ query.vectors.T - 1)
    u = (query.mass * (1 - query.margins())).astype(np.float32)
    coverage = k[query.covered].max(0, initial=0)
    gains = np.where(query.free, np.maximum(k - coverage, 0) @ u, -1)
    picks: list[np.intp] = []
    while len(picks) < query.n:
        best = gains.argmax()
        gains[best] = np.maximum(k[best] - coverage, 0) @ u
        if (
            gains[best] >= gains.max()
        ):  # gains only fall, so a fresh one that still leads is the best
            picks.append(best)
            coverage, gains[best] = np.maximum(coverage, k[best]), -1
    return np.array(picks)
