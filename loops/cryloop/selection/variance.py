"""The default: pick the row whose label would take away the most variance where there is doubt.

Under a Gaussian process with covariance S given all covered rows, and doubt u, that is the c that
maximises the sum over n of u[n] * S[c, n]^2 / (S[c, c] + noise). S is then conditioned on c.
"""

import numpy as np
from scipy import linalg
from scipy.special import softmax

from cryloop.selection.query import Query
from cryloop.selection.shortlist import on_shortlist

_NOISE = 0.3  # the variance of a label's error
_INTERCEPT = 0.05  # the covariance that all rows share
_CURVATURE = 0.15  # the share of the covariance that is not linear, so that opposites count as two
# On logits of deviation 1. Sharper doubt saves no labels, and its picks bias every held-out score.
_INVERSE_TEMPERATURE = 0.7
_DUPLICATE = 0.995  # the cosine from which two rows are the same sound
_OF_A_DUPLICATE = 0.01  # what is left of its gain: a noisy process would gladly hear it twice
_SAME_SOURCE = 0.8  # what is left of a gain after each pick from its infant, and from its recording
# After this many labels of one class, the other may be hiding among infants with few clips.
_ONE_CLASS_FOR = 16


def doubt(query: Query) -> np.ndarray:
    """Returns one minus the margin, at a fixed temperature so that a sure model still doubts."""
    if query.proba is None:
        return np.ones(len(query.y))
    logits = np.log(query.proba[:, query.proba.any(0)].clip(1e-300))
    logits -= logits.mean(1, keepdims=True)
    proba = softmax(_INVERSE_TEMPERATURE * logits / (logits.std() + 1e-12), axis=1)
    second, first = np.sort(proba, axis=1)[:, -2:].T
    # Good and Turing: the share of labels whose class was seen once is the chance of a new class.
    counts = np.bincount(query.y[query.y >= 0])
    unseen = np.count_nonzero(counts == 1) / max(counts.sum(), 1)
    return unseen + (1 - unseen) * (1 - first + second)


def _covariance(cosines: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Returns the covariance of all rows, given labels on those that are `covered`."""
    S = cosines * (1 - _CURVATURE + _CURVATURE * cosines) + _INTERCEPT
    if covered.any():
        noise = _NOISE * np.eye(covered.sum(), dtype=np.float32)
        root = np.linalg.cholesky(S[covered][:, covered] + noise)
        explained = linalg.solve_triangular(root, S[covered], lower=True, check_finite=False)
        S -= explained.T @ explained
    return S


@on_shortlist
def variance_reduction(query: Query) -> np.ndarray:
    """Returns `query.n` rows, each the best given those before it."""
    cosines = query.vectors @ query.vectors.T
    S = _covariance(cosines, query.covered)
    weight = (doubt(query) * query.mass).astype(np.float32)
    if query.proba is None and (query.y >= 0).sum() >= _ONE_CLASS_FOR:
        weight /= np.sqrt(np.bincount(query.groups, query.mass)[query.groups])
    wanted = np.where((cosines[query.covered] > _DUPLICATE).any(0), _OF_A_DUPLICATE, 1)
    reach = np.square(S) @ weight
    variance = S.diagonal().copy()
    # Conditioning on a pick takes v v' from S. Keeping the v's saves making a new S for each.
    updates = np.zeros((query.n, len(S)), np.float32)
    free = query.free.copy()
    picks = []
    for step in range(query.n):
        pick = np.where(free, wanted * reach / (variance + _NOISE), -np.inf).argmax()
        picks.append(pick)
        done = updates[:step]
        updates[step] = v = (S[pick] - done[:, pick] @ done) / np.sqrt(variance[pick] + _NOISE)
        z = weight * v
        reach += v * (v * (z @ v) - 2 * (S @ z - (done @ z) @ done))
        variance -= v * v
        free[pick] = False
        for source in (query.groups, query.recordings):
            wanted[source == source[pick]] *= _SAME_SOURCE
        wanted[cosines[pick] > _DUPLICATE] *= _OF_A_DUPLICATE
        wanted /= wanted.max()
    return np.array(picks)
