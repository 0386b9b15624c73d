"""How likely each label is to be wrong, by models that never heard its infant's labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from cryloop.auditing.held_out import fit_spaces, held_out_scores
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.evaluation.calibration import balanced_weights
from cryloop_platform.evaluation.chance import agreement_z
from cryloop_platform.evaluation.classification import Scored

_WRONG_SHARE = 0.1  # of labels, as believed before any is heard
_WRONG_SHARE_WORTH = 30  # labels: how firmly that is believed
_WRONG_SHARE_BOUNDS = (0.001, 0.4)
_WEIGHT_PENALTY = 0.1  # on the squares of the blend's weights
_LEARNABLE_Z = 2  # standard errors by which the models must beat chance
_AT_ONCE = 2048  # clips whose embeddings are in memory; the spaces are fitted on so many


class Doubts(NamedTuple):
    """What held-out models say of each row. It is NaN, or -1, for a row that none could judge."""

    proba: np.ndarray  # (rows, classes), for equally frequent classes
    score: np.ndarray  # (rows,), the chance that the row's label is wrong
    suggested: np.ndarray  # (rows,), the likeliest class of all clips that share that label
    is_learnable: bool  # whether the models beat chance

    @classmethod
    def none(cls, rows: int, classes: int) -> "Doubts":
        """Returns the doubts about rows of which none is judged yet."""
        return cls(
            np.full((rows, classes), np.nan), np.full(rows, np.nan), np.full(rows, -1), False
        )

    def suspects(self, y: np.ndarray) -> np.ndarray:
        """Returns the rows for which another class is likelier than their label, worst first."""
        rows = np.flatnonzero((self.suggested >= 0) & (self.suggested != y))
        return rows[np.lexsort((self.proba[rows, y[rows]], -self.score[rows]))]

    def suspect_labels(self, labelled: Labelled) -> np.ndarray:
        """Returns `suspects`, but of a label on several clips only the clip that fits it worst."""
        rows = self.suspects(labelled.y)
        _, firsts = np.unique(labelled.units[rows], return_index=True)
        return rows[np.sort(firsts)]


def doubt_labels(labelled: Labelled, classes: int, encoder: EncoderSettings) -> Doubts:
    """Judges the labels of training infants. Test infants' rows take no part.

    Nor does a class that only one infant has, since no other infant could teach it.
    """
    corpus, y = labelled.corpus, labelled.y
    is_training = ~corpus.is_test
    known = is_training & (y >= 0)
    infants_of_class = np.bincount(np.unique([y[known], corpus.infants[known]], axis=1)[0])
    present = np.flatnonzero(infants_of_class > 1)
    doubts = Doubts.none(len(y), classes)
    if len(present) < 2:
        return doubts
    is_judged = known & np.isin(y, present)
    rows = np.flatnonzero(is_judged)
    numbered = np.where(is_judged, np.searchsorted(present, y), -1)
    # Rows are in the order of their keys, so the first are a random sample. Unlabelled clips fill
    # it up, to show what the audio is like.
    sample = np.concatenate([rows, np.flatnonzero(is_training & ~is_judged)])[:_AT_ONCE]
    spaces = fit_spaces(
        embeddings(corpus[sample], encoder), numbered[sample], corpus.infants[sample]
    )
    chunks = np.split(rows, range(_AT_ONCE, len(rows), _AT_ONCE))
    parts = [spaces(embeddings(corpus[chunk], encoder)) for chunk in chunks]
    features = [np.concatenate(space) for space in zip(*parts, strict=True)]
    own = _judge(
        features, numbered[rows], corpus.infants[rows], labelled.units[rows], labelled.weights[rows]
    )
    doubts.proba[rows] = 0
    doubts.proba[np.ix_(rows, present)] = own.proba
    doubts.score[rows], doubts.suggested[rows] = own.score, present[own.suggested]
    return doubts._replace(is_learnable=own.is_learnable)


def _judge(
    features: Sequence[np.ndarray],
    y: np.ndarray,
    infants: np.ndarray,
    units: np.ndarray,
    weights: np.ndarray,
) -> Doubts:
    """Blends the held-out scores of all spaces. Rows with the same `units` share one label."""
    infants = np.unique(infants, return_inverse=True)[1]
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    scores = np.concatenate([held_out_scores(space, y, infants, weights) for space in features])
    scores /= scores.std(axis=(1, 2), keepdims=True) + 1e-12
    # How the infant's clips score on average is evidence too. It speaks for a diagnosis, and
    # where clips differ in class it is the infant's accent, to be taken off.
    accent = _means(scores.mean(0), infants)[infants]
    by_clip = np.stack([*scores, accent], axis=2)
    by_label = _means(by_clip, units)
    blend, wrong_share = _fit_blend(by_label, y[first])
    proba = softmax(by_label @ blend, axis=1)
    right, wrong = _likelihoods(proba, y[first], wrong_share)
    return Doubts(
        proba=softmax(by_clip @ blend, axis=1),
        score=(wrong / (right + wrong))[units],
        suggested=proba.argmax(1)[units],
        is_learnable=agreement_z(Scored(y[first], proba, infants[first])) > _LEARNABLE_Z,
    )


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    totals = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(totals, groups, values)
    return (totals.T / np.bincount(groups)).T


def _likelihoods(
    proba: np.ndarray, y: np.ndarray, wrong_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the chance of getting each label rightly, and that of getting it by mistake."""
    own = proba[np.arange(len(y)), y]
    return (1 - wrong_share) * own, wrong_share * (1 - own) / (proba.shape[1] - 1)


def _fit_blend(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the likeliest weights of `scores` (labels, classes, models), and share of mistakes.

    Allowing for mistakes keeps the wrong labels from flattening the probabilities.
    """
    weights = balanced_weights(y)
    models = scores.shape[2] - 1  # the last is the infant's accent, which may count against

    def loss(parameters: np.ndarray) -> float:
        blend, share = parameters[:-1], parameters[-1]
        likelihood = sum(_likelihoods(softmax(scores @ blend, axis=1), y, share))
        prior = _WRONG_SHARE * np.log(share) + (1 - _WRONG_SHARE) * np.log(1 - share)
        penalty = _WEIGHT_PENALTY * blend @ blend - _WRONG_SHARE_WORTH * prior
        return (penalty - weights @ np.log(likelihood)) / len(y)

    start = [*[1 / models] * models, 0, _WRONG_SHARE]
    bounds = [*[(0, None)] * models, (None, None), _WRONG_SHARE_BOUNDS]
    best = minimize(loss, start, bounds=bounds).x
    return best[:-1], best[-1]
