"""Self-training around a network, an SVM or a forest."""

from typing import Any

import numpy as np

from cryloop.models import pseudo_labels
from cryloop.models.protocol import Arrays
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips
from cryloop_platform.data.labelled import Labelled


class TrainedModel:
    """A network, an SVM or a forest, with self-training around it."""

    pool_limit = 2000

    def __init__(self, settings: Settings, classes: int) -> None:
        from cryloop_platform.training.classical import ClassicalModel
        from cryloop_platform.training.network import NetworkModel

        self.settings = settings.pseudo
        self.base: Any = (NetworkModel if settings.model.kind == "network" else ClassicalModel)(
            settings, classes
        )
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
        if not (accepted >= 0).any() or not self.base.refit(
            accepted, only_if_better=method == "default"
        ):
            return nothing
        self._last = None
        return accepted

    def predict_proba(self, clips: Clips) -> np.ndarray:
        return self._outputs(clips)[0]

    def embed(self, clips: Clips) -> np.ndarray:
        centred = self._outputs(clips)[1] - self._outputs(clips)[1].mean(0)
        return (centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)).astype(
            np.float32
        )

    def state(self) -> Arrays:
        return self.base.state()

    def load_state(self, state: Arrays) -> None:
        self.base.load_state(state)
