"""What a network, an SVM and a forest have in common, so that one self-training serves all."""

from typing import NamedTuple, Protocol

import numpy as np

from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.system.own_code import OwnCode
from cryloop_platform.training.calibrated import CalibratedNetwork

Arrays = dict[str, np.ndarray]


class Outputs(NamedTuple):
    """What one pass over some clips gives."""

    proba: np.ndarray  # (clips, classes), calibrated
    embeddings: np.ndarray  # (clips, dimensions)


class Estimator(Protocol):
    """A classifier that is trained from audio."""

    is_held: np.ndarray  # (rows,): which training rows belong to validation infants
    code: OwnCode | None = None  # the user's own, if that builds it

    def fit(self, corpus: Corpus, y: np.ndarray, weights: np.ndarray) -> None:
        """Trains from the start. `y` and `weights` are (rows,), and `y` is -1 where unlabelled."""

    def refit(self, pseudo: np.ndarray) -> None:
        """Trains again, with `pseudo` (rows,) beside the labels. It is -1 where there is none."""

    def fit_consistency(self, method: str, threshold: float) -> np.ndarray:
        """Goes on with FixMatch or FreeMatch, and returns each row's accepted guess, or -1."""
        raise TypeError(f"{method} needs a network.")

    def outputs(self, clips: Clips) -> Outputs:
        """Returns the probabilities and the embedding of each clip."""

    def importances(self) -> dict[str, float]:
        """Returns each named feature's share in the decision, if the kind of model has those."""
        return {}

    def calibrated_network(self) -> CalibratedNetwork | None:
        """Returns the whole classifier as one module, if it is a spectrogram network."""
        return None

    def state(self) -> Arrays:
        """Returns all that predicting needs, as named arrays."""

    def load_state(self, state: Arrays) -> None:
        """Takes up what `state` returned."""
