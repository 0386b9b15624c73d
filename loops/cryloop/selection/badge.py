"""BADGE (Ash et al., 2020): k-means++ on the gradients (p - onehot(guess)) outer x, which are never formed."""

import numpy as np

from cryloop.selection.query import Query


def badge(query: Query) -> np.ndarray:
    x, p = query.vectors, query.proba
    residual = np.ones((len(x), 1)) if p is None else p - np.eye(p.shape[1])[p.argmax(1)]
    lengths = np.square(residual).sum(1)
    distances = np.full(len(x), np.inf)
    free = query.free.copy()
    picks = [query.best(lengths)[0]]
    while len(picks) < query.n:
        last = picks[-1]
        free[last] = False
        distances = np.minimum(
            distances, lengths + lengths[last] - 2 * (residual @ residual[last]) * (x @ x[last])
        )
        chances = distances.clip(1e-30) * free
        picks.append(query.rng.choice(len(x), p=chances / chances.sum()))
    return np.array(picks)
