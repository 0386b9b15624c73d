"""Lets a strategy that compares all pairs of rows work on a pool of any size."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cryloop.selection.query import Query
from cryloop_platform.embedding.neighbours import nearest

Strategy = Callable[[Query], np.ndarray]
ROWS = 1024  # free rows on a shortlist; a pool of up to twice as many needs none
_MAX_COVERED = 1024  # labelled or queued rows that join it
_MAX_WEIGHED = 16_384  # rows sampled to weigh the shortlist, and to look for outliers


def shortlist(query: Query) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows worth comparing, and the mass of the pool that lies nearest to each.

    Of its free rows, half are random, a quarter the most uncertain, and an eighth outliers. More
    random rows fill the rest.
    """
    x = query.vectors
    size = max(ROWS, 2 * query.n)
    free = query.rng.permutation(np.flatnonzero(query.free))
    covered = query.rng.permutation(np.flatnonzero(query.covered))[:_MAX_COVERED]
    weighed = query.rng.permutation(len(x))[:_MAX_WEIGHED]

    at_random = free[: size // 2]
    uncertain = free[:0]
    if query.proba is not None:
        uncertain = free[np.argsort(query.margins()[free], kind="stable")[: size // 4]]
    # The rows least like any so far are where a rare class would be.
    looked_at = free[:_MAX_WEIGHED]
    closeness, _ = nearest(x[looked_at], x[np.concatenate([covered, at_random])], 1)
    outliers = looked_at[np.argsort(closeness[:, 0], kind="stable")[: size // 8]]

    ordered = np.concatenate([at_random, uncertain, outliers, free])
    _, first_places = np.unique(ordered, return_index=True)
    rows = np.concatenate([covered, ordered[np.sort(first_places)[:size]]])
    _, nearest_row = nearest(x[weighed], x[rows], 1)
    return rows, np.bincount(nearest_row[:, 0], minlength=len(rows)) + 1e-3


def on_shortlist(strategy: Strategy) -> Strategy:
    """Decorates a strategy so that, on a large pool, it sees only the shortlist."""

    @functools.wraps(strategy)
    def bounded(query: Query) -> np.ndarray:
        if len(query.y) <= 2 * ROWS:
            return strategy(query)
        rows, mass = shortlist(query)
        return rows[strategy(replace(query[rows], mass=mass))]

    return bounded
