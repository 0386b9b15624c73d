"""Lets a strategy that compares all pairs of rows work on a pool of any size."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cryloop.selection.query import Query
from cryloop_platform.embedding.neighbours import nearest

Strategy = Callable[[Query], np.ndarray]
ROWS = 1024
_MAX_COVERED, _MAX_WEIGHED = 1024, 16_384


def shortlist(query: Query) -> tuple[np.ndarray, np.ndarray]:
    """Rows worth comparing, and the mass of the pool that lies nearest to each."""
    x, size = query.vectors, max(ROWS, 2 * query.n)
    free, covered = (
        query.rng.permutation(np.flatnonzero(rows)) for rows in (query.free, query.covered)
    )
    covered = covered[:_MAX_COVERED]
    weighed = query.rng.permutation(len(x))[:_MAX_WEIGHED]
    parts = [free[: size // 2]]
    if query.proba is not None:
        parts.append(free[np.argsort(query.margins()[free], kind="stable")[: size // 4]])
    # The rows least like any so far are where a rare class would be.
    looked_at = free[:_MAX_WEIGHED]
    closeness = nearest(x[looked_at], x[np.concatenate([covered, parts[0]])], 1)[0][:, 0]
    parts += [looked_at[np.argsort(closeness, kind="stable")[: size // 8]], free]
    ordered = np.concatenate(parts)
    rows = np.concatenate(
        [covered, ordered[np.sort(np.unique(ordered, return_index=True)[1])[:size]]]
    )
    return rows, np.bincount(nearest(x[weighed], x[rows], 1)[1][:, 0], minlength=len(rows)) + 1e-3


def on_shortlist(strategy: Strategy) -> Strategy:
    @functools.wraps(strategy)
    def bounded(query: Query) -> np.ndarray:
        if len(query.y) <= 2 * ROWS:
            return strategy(query)
        rows, mass = shortlist(query)
        return rows[strategy(replace(query[rows], mass=mass))]

    return bounded
