"""The default head as a `Model`."""

import numpy as np
from scipy.special import softmax

from cryloop.models.head.learner import Learner
from cryloop.models.head.pool import Pool
from cryloop.models.protocol import Arrays, Model
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings


class HeadModel(Model):
    """`Learner` on cached embeddings."""

    pool_limit = 20_000

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.classes = classes
        self._pool_keys = b""
        self._projected: dict[bytes, np.ndarray] = {}  # by the keys of a corpus

    def pool_of(self, corpus: Corpus) -> Pool:
        """Returns the label-free fit on `corpus`. It is kept while the clips stay the same."""
        if corpus.keys.tobytes() != self._pool_keys:
            X = embeddings(corpus, self.settings.encoder)
            self._pool = Pool.of(X, corpus.infants, corpus.keys.argsort())
            self._pool_keys = corpus.keys.tobytes()
            self._projection = self._pool.projection
            self._projected = {self._pool_keys: self._pool.vectors}
        return self._pool

    def _vectors(self, clips: Clips) -> np.ndarray:
        """Returns the clips under the projection. A simulation asks for the same many times."""
        name = clips.keys.tobytes() if isinstance(clips, Corpus) else b""
        if not name or name not in self._projected:
            X = embeddings(clips, self.settings.encoder)
            self._projected[name] = self._projection.transform(X)
        return self._projected[name]

    def fit(self, training: Labelled) -> None:
        pseudo = self.settings.pseudo
        self.learner = Learner(pseudo.method, pseudo.threshold, rounds=0)
        self.learner.fit(self.pool_of(training.corpus), training.y, sample_weight=training.weights)

    def self_train(self) -> np.ndarray:
        accepted = self.learner.self_train().pseudo_labels_
        return np.where(accepted >= 0, self.learner.classes_[accepted], -1)

    def _all_classes(self, proba: np.ndarray) -> np.ndarray:
        full = np.zeros((len(proba), self.classes))
        full[:, self.learner.classes_] = proba
        return full

    def _proba(self, clips: Clips, inverse_temperature: float) -> np.ndarray:
        logits = self.learner.head_.logits(self._vectors(clips))
        return self._all_classes(softmax(inverse_temperature * logits, axis=1))

    def predict_proba(self, clips: Clips) -> np.ndarray:
        return self._proba(clips, self.learner.inverse_temperature())

    def ranking_proba(self, clips: Clips) -> np.ndarray:
        """Ranks classes as `predict_proba` does, without the five fits of calibration."""
        return self._proba(clips, 1)

    def held_out_proba(self) -> np.ndarray:
        return self._all_classes(self.learner.held_out_proba())

    def embed(self, clips: Clips) -> np.ndarray:
        return self.learner.head_.embed(self._vectors(clips))

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        """Returns where every kind of model selects until two classes have labels."""
        return self.pool_of(corpus).label_free_vectors()

    def state(self) -> Arrays:
        return self.learner.state()

    def load_state(self, state: Arrays) -> None:
        self.learner = Learner.from_state(state)
        self._projection = self.learner.projection_
