"""The one protocol that a round, a simulation and an evaluation call, and the models behind it."""

from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from cryloop.models import pseudo_labels
from cryloop.models.head.learner import Learner
from cryloop.models.head.projection import Pool, project
from cryloop.selection import label_free_vectors
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError, unknown

Arrays = dict[str, np.ndarray]


class Model(Protocol):
    pool_limit: int  # the most unlabelled clips that one round gives it

    def fit(self, training: Labelled) -> None:
        """On the labels alone. Unlabelled rows may shape a representation."""

    def self_train(self) -> np.ndarray:
        """Lets the present model teach the next. Returns each training row's pseudo-label, or -1."""

    def predict_proba(self, clips: Clips) -> np.ndarray: ...

    def embed(self, clips: Clips) -> np.ndarray:
        """Unit vectors of the space in which the model selects."""

    def state(self) -> Arrays: ...

    def load_state(self, state: Arrays) -> None: ...


class HeadModel:
    """`Learner` on cached embeddings."""

    pool_limit = 20_000

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings, self.classes = settings, classes
        self._pool_keys = b""
        self._projected: dict[bytes, list[np.ndarray]] = {}

    def pool_of(self, corpus: Corpus) -> Pool:
        """Kept while the clips stay the same, as they do through a simulation."""
        if corpus.keys.tobytes() != self._pool_keys:
            self._pool = Pool.of(embeddings(corpus, self.settings.encoder), corpus.infants, corpus.keys.argsort())
            self._pool_keys = corpus.keys.tobytes()
            self._maps, self._projected = self._pool.arrays, {self._pool_keys: self._pool.spaces}
        return self._pool

    def _spaces(self, clips: Clips) -> list[np.ndarray]:
        name = clips.keys.tobytes() if isinstance(clips, Corpus) else b""
        if not name or name not in self._projected:
            self._projected[name] = project(np.asarray(embeddings(clips, self.settings.encoder)), self._maps)
        return self._projected[name]

    def fit(self, training: Labelled) -> None:
        self.learner = Learner(self.settings.pseudo.method, self.settings.pseudo.threshold, rounds=0)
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

    def rough_proba(self, clips: Clips) -> np.ndarray:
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
        self._maps = {name.removeprefix("maps."): value for name, value in state.items() if name.startswith("maps.")}


class TrainedModel:
    """A network, an SVM or a forest, with self-training around it."""

    pool_limit = 2000

    def __init__(self, settings: Settings, classes: int) -> None:
        from cryloop_platform.training.classical import ClassicalModel
        from cryloop_platform.training.network import NetworkModel

        self.settings = settings.pseudo
        self.base: Any = (NetworkModel if settings.model.kind == "network" else ClassicalModel)(settings, classes)
        self._last: tuple[Clips, tuple[np.ndarray, np.ndarray]] | None = None

    def _outputs(self, clips: Clips) -> tuple[np.ndarray, np.ndarray]:
        if not self._last or self._last[0] is not clips:
            self._last = clips, self.base.outputs(clips)
        return self._last[1]

    def fit(self, training: Labelled) -> None:
        self.training, self._last = training, None
        self.base.fit(training.corpus, training.y, training.weights)

    def self_train(self) -> np.ndarray:
        """The default takes class-balanced pseudo-labels, and keeps the student only if held-out infants prefer it."""
        method, corpus, y = self.settings.method, self.training.corpus, self.training.y
        nothing = np.full(len(y), -1)
        if method == "none" or (y >= 0).all() or (method == "default" and not self.base.can_judge):
            return nothing
        if method in ("fixmatch", "freematch"):
            thresholds = self.base.match(method, self.settings.threshold)
            self._last = None
            return pseudo_labels.above(self.predict_proba(corpus), y, thresholds)
        accepted = pseudo_labels.pseudo_labels(
            method, self.predict_proba(corpus), y, self.embed(corpus), self.settings.threshold
        )
        accepted[self.base.is_held] = -1
        if not (accepted >= 0).any() or not self.base.refit(accepted, only_if_better=method == "default"):
            return nothing
        self._last = None
        return accepted

    def predict_proba(self, clips: Clips) -> np.ndarray:
        return self._outputs(clips)[0]

    def embed(self, clips: Clips) -> np.ndarray:
        centred = self._outputs(clips)[1] - self._outputs(clips)[1].mean(0)
        return (centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)).astype(np.float32)

    def state(self) -> Arrays:
        return self.base.state()

    def load_state(self, state: Arrays) -> None:
        self.base.load_state(state)


def make_model(settings: Settings, classes: int) -> Model:
    method, kind = settings.pseudo.method, settings.model.kind
    if method not in pseudo_labels.METHODS:
        raise unknown("pseudo.method", method, pseudo_labels.METHODS)
    if method in ("fixmatch", "freematch") and kind != "network":
        raise UserError(
            f"{method} trains on changed audio, so it needs a network. Add a preset such as --preset light-cnn."
        )
    if settings.level == "region":
        from cryloop.models.frames.model import FrameModel

        return FrameModel(settings, classes)
    return (HeadModel if kind == "head" else TrainedModel)(settings, classes)
