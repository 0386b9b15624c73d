"""Several ridge regressions, each of which scores a clip without the labels of its infant."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import StandardScaler, normalize

from cryloop.models.head.learner import Learner
from cryloop_platform.evaluation.calibration import balanced_weights

_FOLDS = 32  # of infants, at most; more labels to learn from make a sharper judge
_RIDGES = (0.3, 1.5)  # a weak and a strong penalty; which suits depends on the noise
_INFANT_EFFECT = 0.3  # the variance of the error that an infant's clips share, beside a clip's own
_INTERCEPT = 0.2  # the value of the constant column
_LANDMARKS = 768  # clips that approximate a kernel

Spaces = Callable[[np.ndarray], list[np.ndarray]]


def fit_spaces(X: np.ndarray, y: np.ndarray, infants: np.ndarray) -> Spaces:
    """Returns a function from embeddings to three sets of features, whose models err differently.

    They are the default head's vectors, a Gaussian kernel on those, and one on the embeddings
    themselves. The labels `y` only weigh the head's few metrics.
    """
    learner = Learner(pseudo="none").fit(X, y, infants)
    scaler = StandardScaler().fit(np.asarray(X))

    def raw(rows: np.ndarray) -> np.ndarray:
        return normalize(scaler.transform(np.asarray(rows)))

    landmarks = min(_LANDMARKS, len(X))
    on_head = Nystroem(gamma=1, n_components=landmarks, random_state=0).fit(learner.embed(X))
    on_raw = Nystroem(gamma=0.5, n_components=landmarks, random_state=0).fit(raw(X))

    def spaces(rows: np.ndarray) -> list[np.ndarray]:
        vectors = learner.embed(rows)
        return [vectors, on_head.transform(vectors), on_raw.transform(raw(rows))]

    return spaces


def held_out_scores(
    features: np.ndarray, y: np.ndarray, infants: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Returns scores (ridges, rows, classes), from fits that left each row's infant out.

    Args:
        features: (rows, columns).
        y: (rows,), classes counted from 0, each of them present.
        infants: (rows,), numbered from 0 with no gap.
        weights: (rows,), how much each label counts.
    """
    classes = y.max() + 1
    features = np.pad(features, ((0, 0), (0, 1)), constant_values=_INTERCEPT)
    width = features.shape[1]
    targets = (np.eye(classes)[y] - 1 / classes).astype(features.dtype)
    table = _whitened(np.hstack([features, targets]), infants, balanced_weights(y, weights))
    # Infants are dealt out class by class, so that a fold never takes all those of a rare one.
    rarest = np.full(infants.max() + 1, np.inf)
    np.minimum.at(rarest, infants, np.bincount(y)[y] * classes + y)
    folds = rarest.argsort(kind="stable").argsort()[infants] % _FOLDS
    total = table.T @ table
    scores = np.zeros((len(_RIDGES), len(y), classes))
    for fold in np.unique(folds):
        held = table[folds == fold]
        gram, moments = np.hsplit((total - held.T @ held)[:width], [width])
        for scored, ridge in zip(scores, _RIDGES, strict=True):
            factor = linalg.cho_factor(gram + ridge * np.eye(width, dtype=gram.dtype))
            scored[folds == fold] = features[folds == fold] @ linalg.cho_solve(factor, moments)
    return scores


def _whitened(table: np.ndarray, infants: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns rows on which least squares allows for weights, and for each infant's own error."""
    totals = np.bincount(infants, weights)
    means = np.zeros((len(totals), table.shape[1]), table.dtype)
    np.add.at(means, infants, table * (weights / totals[infants])[:, None].astype(table.dtype))
    means *= 1 - 1 / np.sqrt(1 + _INFANT_EFFECT * totals[:, None])
    return (table - means[infants]) * np.sqrt(weights, dtype=table.dtype)[:, None]
