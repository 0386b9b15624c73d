"""Heads that were saved in model format 1. They still predict as they did, but cannot be fitted.

Such a head is a kernel regression, a linear part and a vote of the nearest pool clips, in a mixture
of two or three spaces. It holds the vectors of its labelled clips and of those voters.
"""

import numpy as np
from scipy.special import softmax

from cryloop.models.protocol import Arrays, Model
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.embedding.neighbours import nearest

# The format fixes these.
_VOTERS = 8
_VOTE_SHARE = 0.4
_VOTE_INVERSE_TEMPERATURE = 5
_RARE_CLASS_POWER = -0.3
_CHUNK = 8192  # clips whose kernel is held at once
_READ_ONLY = "A head of model format 1 can only predict."


def is_kernel_head(state: Arrays) -> bool:
    """Returns whether these saved arrays are such a head."""
    return "head.centres" in state


class KernelHead(Model):
    """A saved head of model format 1."""

    pool_limit = 0

    def __init__(self, settings: Settings, classes: int) -> None:
        self.encoder = settings.encoder
        self.classes = classes

    def state(self) -> Arrays:
        return self.arrays

    def load_state(self, state: Arrays) -> None:
        self.arrays = state

    def predict_proba(self, clips: Clips) -> np.ndarray:
        vectors = self.embed(clips)
        starts = range(0, len(vectors), _CHUNK)
        logits = np.vstack([self._logits(vectors[at : at + _CHUNK]) for at in starts])
        proba = np.zeros((len(vectors), self.classes))
        proba[:, self.arrays["classes"]] = softmax(logits * self.arrays["temperature"], axis=1)
        return proba

    def embed(self, clips: Clips) -> np.ndarray:
        X = np.asarray(embeddings(clips, self.encoder))
        parts = np.hsplit(X, self.arrays["maps.views"].item())
        views = [self._mapped(f"view{number}", part) for number, part in enumerate(parts)]
        shaped = np.hstack(views)
        for step in ("joined", "shrink0", "shrink1"):
            shaped = self._mapped(step, shaped)
        spaces = [shaped, self._mapped("plain", np.hstack(views[: max(len(views) // 2, 1)]))]
        if len(views) == 1:
            spaces.append(self._mapped("raw", X))
        weighted = zip(spaces, self.arrays["weights"].astype(np.float32), strict=True)
        return np.hstack([space * np.sqrt(weight) for space, weight in weighted if weight])

    def _mapped(self, name: str, rows: np.ndarray) -> np.ndarray:
        rows = (rows - self.arrays[f"maps.{name}.mean"]) @ self.arrays[f"maps.{name}"]
        lifted = np.hstack([rows, np.full((len(rows), 1), 2 / rows.shape[1], np.float32)])
        return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)

    def _logits(self, vectors: np.ndarray) -> np.ndarray:
        head = {name.removeprefix("head."): value for name, value in self.arrays.items()}
        gamma = np.float32(head["sharpness"])
        kernel = np.expm1(gamma * (vectors @ head["centres"].T)) / np.expm1(gamma)
        scores = kernel @ head["coefficients"] + vectors @ head["linear"] + head["bias"]
        if len(head["voters"]):
            similarity, rows = nearest(vectors, head["voters"], _VOTERS)
            say = softmax(_VOTE_INVERSE_TEMPERATURE * similarity, axis=1)
            votes = np.einsum("nk,nkc->nc", say, head["votes"][rows])
            scores = (1 - _VOTE_SHARE) * scores + _VOTE_SHARE * votes
        classes = len(head["shares"])
        scores += 1 / np.sqrt(classes - 1)
        boost = (classes * head["shares"] + 0.02) ** _RARE_CLASS_POWER
        return np.where(scores > 0, scores * boost, scores)

    def fit(self, training: Labelled) -> None:
        raise TypeError(_READ_ONLY)

    def self_train(self) -> np.ndarray:
        raise TypeError(_READ_ONLY)

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        raise TypeError(_READ_ONLY)
