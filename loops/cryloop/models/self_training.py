"""Self-training around a network, an SVM or a forest."""

import numpy as np

from cryloop.models import pseudo_labels
from cryloop.models.distillation import Distillation
from cryloop.models.head.model import HeadModel
from cryloop.models.protocol import Arrays, Model
from cryloop.models.student import unjudged
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.store.results import Verdict
from cryloop_platform.training.calibrated import CalibratedNetwork
from cryloop_platform.training.classical import ClassicalModel
from cryloop_platform.training.estimator import Estimator, Outputs
from cryloop_platform.training.fixmatch import CONSISTENCY
from cryloop_platform.training.network import NetworkModel


class TrainedModel(Model):
    """An `Estimator` as a `Model`, with self-training around it."""

    pool_limit = 2000

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings.pseudo
        self.base: Estimator
        if settings.model.kind == "network":
            self.base = NetworkModel(settings, classes)
        else:
            self.base = ClassicalModel(settings, classes)
        self.code = self.base.code
        self._head = HeadModel(settings, classes)
        self._distillation: Distillation | None = None
        self._last: tuple[Clips, Outputs] | None = None

    def _outputs(self, clips: Clips) -> Outputs:
        """Returns the estimator's outputs. A round asks for those of one corpus many times."""
        if not self._last or self._last[0] is not clips:
            self._last = clips, self.base.outputs(clips)
        return self._last[1]

    def fit(self, training: Labelled) -> None:
        self.training = training
        self.students = []
        self._last = None
        self._distillation = None
        self.base.fit(training.corpus, training.y, training.weights)

    def self_train(self) -> np.ndarray:
        method = self.settings.method
        self.students = []
        if method == "none" or (self.training.y >= 0).all():
            return np.full(len(self.training), -1)
        if method != "default":
            pseudo = self._by_named_method(method)
        elif isinstance(self.base, NetworkModel):
            pseudo = self._by_distillation(self.base)
        else:  # an SVM or a forest holds back no infants who could judge a student
            pseudo = np.full(len(self.training), -1)
        if self.students:
            self._last = None
        return pseudo

    def _by_distillation(self, network: NetworkModel) -> np.ndarray:
        """The head teaches once, and then each call lets the network teach itself."""
        verdicts: list[Verdict | None] = []
        if not self._distillation:
            self._distillation = Distillation(network, self._head, self.training)
            verdicts.append(self._distillation.learn_from_head())
        verdicts.append(self._distillation.learn_from_itself())
        self.students = [verdict for verdict in verdicts if verdict]
        return self._distillation.pseudo

    def _by_named_method(self, method: str) -> np.ndarray:
        """Follows a published method, whose student is always kept."""
        corpus, y = self.training.corpus, self.training.y
        threshold = self.settings.threshold
        if method in CONSISTENCY:
            accepted = self.base.fit_consistency(method, threshold)
        else:
            proba, vectors = self.predict_proba(corpus), self.embed(corpus)
            accepted = pseudo_labels.pseudo_labels(method, proba, y, vectors, threshold)
            accepted[self.base.is_held] = -1
            if (accepted < 0).all():
                return accepted
            self.base.refit(accepted)
        self.students = [unjudged("itself")]
        return accepted

    def predict_proba(self, clips: Clips) -> np.ndarray:
        return self._outputs(clips).proba

    def embed(self, clips: Clips) -> np.ndarray:
        embeddings = self._outputs(clips).embeddings
        centred = embeddings - embeddings.mean(0)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
        return (centred / lengths).astype(np.float32)

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        return self._head.cold_vectors(corpus)

    def importances(self) -> dict[str, float]:
        return self.base.importances()

    def calibrated_network(self) -> CalibratedNetwork | None:
        return self.base.calibrated_network()

    def state(self) -> Arrays:
        return self.base.state()

    def load_state(self, state: Arrays) -> None:
        self.base.load_state(state)
