"""BADGE (Ash et al., 2020): k-means++ seeding on the gradients of the last layer."""

import numpy as np

from cryloop.selection.query import Query


def badge(query: Query) -> np.ndarray:
    """Picks rows whose gradients are large and unlike each other.

    A row's gradient is the outer product of (p - onehot(guess)) and x. It is never formed, because
    distances between gradients follow from the two factors.
    """
    x, p = query.vectors, query.proba
    residual = np.ones((len(x), 1)) if p is None else p - np.eye(p.shape[1])[p.argmax(1)]
    squared_norms = np.square(residual).sum(1)
    distances = np.full(len(x), np.inf)
    free = query.free.copy()
    picks = [query.best(squared_norms)[0]]
    while len(picks) < query.n:
        last = picks[-1]
        free[last] = False
        products = (residual @ residual[last]) * (x @ x[last])
        distances = np.minimum(distances, squared_norms + squared_norms[last] - 2 * products)
        chances = np.where(free, distances.clip(1e-30), 0)
        picks.append(query.rng.choice(len(x), p=chances / chances.sum()))
    return np.array(picks)
