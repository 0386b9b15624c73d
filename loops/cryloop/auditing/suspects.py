"""How likely each label is to be wrong, by models that never heard its infant's labels."""

from typing import NamedTuple

import numpy as np

from cryloop.models.head.learner import Learner
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings

_WRONG_SHARE = 0.1  # of labels, as believed before any is heard
_MOST_UNLABELLED = 2048  # clips that join the labelled ones, to show what the audio is like


class Doubts(NamedTuple):
    """What held-out models say of each row. It is NaN for a row that none could judge."""

    proba: np.ndarray  # (rows, classes)
    score: np.ndarray  # (rows,), the chance that the row's label is wrong

    def suspects(self, y: np.ndarray) -> np.ndarray:
        """Returns the rows for which another class is likelier than their label, worst first."""
        rows = np.flatnonzero(np.isfinite(self.score) & (self.proba.argmax(1) != y))
        return rows[np.argsort(-self.score[rows], kind="stable")]


def doubt_labels(training: Labelled, classes: int, encoder: EncoderSettings) -> Doubts:
    """Judges the labels of training infants. Test infants' rows take no part, and are NaN."""
    is_training = ~training.corpus.is_test
    unlabelled = np.flatnonzero(is_training & (training.y < 0))[:_MOST_UNLABELLED]
    rows = np.union1d(np.flatnonzero(is_training & (training.y >= 0)), unlabelled)
    part = training[rows]
    proba, score = np.full((len(training), classes), np.nan), np.full(len(training), np.nan)
    if len(np.unique(part.y[part.y >= 0])) > 1:
        X = embeddings(part.corpus, encoder)
        learner = Learner().fit(X, part.y, part.corpus.infants, part.weights)
        own = np.zeros((len(part), classes))
        own[:, learner.classes_] = learner.held_out_proba()
        proba[rows] = np.where(np.isnan(own).any(1, keepdims=True), np.nan, own)
        right = proba[rows, part.y]
        against = _WRONG_SHARE * (1 - right) / (len(learner.classes_) - 1)
        score[rows] = against / (against + (1 - _WRONG_SHARE) * right)
    return Doubts(proba, score)
