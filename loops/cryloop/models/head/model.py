"""The default head as a `Model`."""

import numpy as np
from scipy.special import softmax

from cryloop.models.head.learner import Learner
from cryloop.models.head.projection import Pool, label_free_vectors, project
from cryloop.models.protocol import Arrays, Model
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings


class HeadModel(Model):
    """`Learner` on cached embeddings."""

    pool_limit = 20_000

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings, self.classes = settings, classes
        self._pool_keys = b""
        self._projected: dict[bytes, list[np.ndarray]] = {}

    def pool_of(self, corpus: Corpus) -> Pool:
        """Kept while the clips stay the same, as they do through a simulation."""
        if corpus.keys.tobytes() != self._pool_keys:
            self._pool = Pool.of(
                embeddings(corpus, self.settings.encoder), corpus.infants, corpus.keys.argsort()
            )
            self._pool_keys = corpus.keys.tobytes()
            self._maps, self._projected = self._pool.arrays, {self._pool_keys: self._pool.spaces}
        return self._pool

    def _spaces(self, clips: Clips) -> list[np.ndarray]:
        name = clips.keys.tobytes() if isinstance(clips, Corpus) else b""
        if not name or name not in self._projected:
            self._projected[name] = project(
                np.asarray(embeddings(clips, self.settings.encoder)), self._maps
            )
        return self._projected[name]

    def fit(self, training: Labelled) -> None:
        self.learner = Learner(
            self.settings.pseudo.method, self.settings.pseudo.threshold, rounds=0
        )
        self.learner.fit(self.pool_of(training.corpus), training.y, sample_weight=training.weights)

    def self_train(self) -> np.ndarray:
        accepted = self.learner.self_train().pseudo_labels_
        return np.where(accepted >= 0, self.learner.classes_[accepted], -1)

    def _all_classes(self, proba: np.ndarray) -> np.ndarray:
        full = np.zeros((len(proba), self.classes))
        full[:, self.learner.classes_] = proba
        return full

    def predict_proba(self, clips: Clips) -> np.ndarray:
        return self._all_classes(self.learner.predict_proba(self._spaces(clips)))

    def ranking_proba(self, clips: Clips) -> np.ndarray:
        """Ranks classes as `predict_proba` does, without the five fits of calibration."""
        return self._all_classes(softmax(self.learner.logits(self._spaces(clips)), axis=1))

    def held_out_proba(self) -> np.ndarray:
        return self._all_classes(self.learner.held_out_proba())

    def embed(self, clips: Clips) -> np.ndarray:
        return self.learner.embed(self._spaces(clips))

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        """Where every kind of model selects until two classes have labels."""
        return label_free_vectors(self.pool_of(corpus))

    def state(self) -> Arrays:
        return self.learner.state()

    def load_state(self, state: Arrays) -> None:
        self.learner = Learner.from_state(state)
        self._maps = {
            name.removeprefix("maps."): value
            for name, value in state.items()
            if name.startswith("maps.")
        }
