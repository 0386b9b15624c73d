"""The default: each pick is the row whose label would take away the most variance where the model is unsure.

Under a Gaussian process with covariance S given all covered rows, and doubt u, that is the c that maximises
sqrt(u[c]) * sum over n of u[n] * S[c, n]^2 / (S[c, c] + noise). The process is then conditioned on c.
"""

import numpy as np
from scipy import linalg
from scipy.special import softmax

from cryloop.selection.query import Query
from cryloop.selection.shortlist import on_shortlist

_NOISE = 0.3
_SOFTNESS = 1.3
_DUPLICATE, _OF_A_DUPLICATE = 0.995, 0.01  # a noisy process would gladly hear the same sound twice
_ONE_CLASS_FOR = (
    16  # labels; the other class may then be hiding among infants with few clips, who get more say
)
_SAME_SOURCE = 0.8  # what is left of a row's gain for each pick of this batch from its infant, and from its recording


def doubt(query: Query) -> np.ndarray:
    """One minus the margin, at a fixed temperature so that an overconfident model still has doubts."""
    if query.proba is None:
        return np.ones(len(query.y))
    logits = np.log(query.proba[:, query.proba.any(0)].clip(1e-300))
    logits -= logits.mean(1, keepdims=True)
    second, first = np.sort(softmax(_SOFTNESS * logits / (logits.std() + 1e-12), axis=1), axis=1)[
        :, -2:
    ].T
    # Good and Turing: the share of labels whose class was seen once is the chance that the next is of a new class.
    counts = np.bincount(query.y[query.y >= 0])
    unseen = np.count_nonzero(counts == 1) / max(counts.sum(), 1)
    return unseen + (1 - unseen) * (1 - first + second)


@on_shortlist
def variance_reduction(query: Query) -> np.ndarray:
    x, covered = query.vectors, query.covered
    S = np.exp(x @ x.T - 1)
    if covered.any():
        root = np.linalg.cholesky(
            S[covered][:, covered] + _NOISE * np.eye(covered.sum(), dtype=np.float32)
        )
        explained = linalg.solve_triangular(root, S[covered], lower=True, check_finite=False)
        S -= explained.T @ explained
    u = doubt(query).astype(np.float32)
    weight, wanted = u * query.mass.astype(np.float32), np.sqrt(u)
    wanted[((x[covered] @ x.T) > _DUPLICATE).any(0)] *= _OF_A_DUPLICATE
    if query.proba is None and (query.y >= 0).sum() >= _ONE_CLASS_FOR:
        weight /= np.sqrt(np.bincount(query.groups, query.mass)[query.groups])
    reach, variance = np.square(S) @ weight, S.diagonal().copy()
    # Conditioning on a pick takes v v' from S. Keeping the v's costs one product with S a pick, not a new S.
    picks = []
    updates = np.zeros((query.n, len(x)), np.float32)
    free = query.free.copy()
    for step in range(query.n):
        picks.append(pick := np.where(free, wanted * reach / (variance + _NOISE), -np.inf).argmax())
        done = updates[:step]
        updates[step] = v = (S[pick] - done[:, pick] @ done) / np.sqrt(variance[pick] + _NOISE)
        z = weight * v
        reach += v * (v * (z @ v) - 2 * (S @ z - (done @ z) @ done))
        variance -= v * v
        free[pick] = False
        for source in (query.groups, query.recordings):
            wanted[source == source[pick]] *= _SAME_SOURCE
        wanted[x @ x[pick] > _DUPLICATE] *= _OF_A_DUPLICATE
        wanted /= wanted.max()
    return np.array(picks)
