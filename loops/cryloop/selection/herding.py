"""Uncertainty herding (Bae et al., arXiv 2412.20644)."""

import numpy as np

from cryloop.selection.query import Query
from cryloop.selection.shortlist import on_shortlist


@on_shortlist
def herding(query: Query) -> np.ndarray:
    """Picks, one at a time, the row that covers the most uncertain rows not yet covered."""
    # A fixed width: the paper's, the least distance between labelled rows, collapses on
    # near-duplicates.
    kernel = np.exp(query.vectors @ query.vectors.T - 1)
    uncertainty = (query.mass * (1 - query.margins())).astype(np.float32)
    coverage = kernel[query.covered].max(0, initial=0)
    gains = np.where(query.free, np.maximum(kernel - coverage, 0) @ uncertainty, -1)
    picks: list[np.intp] = []
    while len(picks) < query.n:
        best = gains.argmax()
        gains[best] = np.maximum(kernel[best] - coverage, 0) @ uncertainty
        # Gains only fall, so a fresh one that still leads is the best.
        if gains[best] >= gains.max():
            picks.append(best)
            coverage = np.maximum(coverage, kernel[best])
            gains[best] = -1
    return np.array(picks)
