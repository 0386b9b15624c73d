"""The one protocol that a round, a simulation, an evaluation and an export call."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation import classification
from cryloop_platform.store.records import Region
from cryloop_platform.store.results import Score, Verdict
from cryloop_platform.system.own_code import OwnCode

if TYPE_CHECKING:  # the default head runs without torch
    from cryloop_platform.training.calibrated import CalibratedNetwork

Arrays = dict[str, np.ndarray]
_CHUNK = 20_000  # clips predicted at once, which bounds the memory that a large corpus takes


class Model(Protocol):
    """A classifier of clips. A new kind subclasses this, and gets a line in `make_model`.

    It must write the methods down to `load_state`. The later ones have defaults.
    """

    pool_limit: int  # the most unlabelled clips that one round gives it
    students: Sequence[Verdict] = ()  # what became of those that the last `self_train` tried
    code: OwnCode | None = None  # the user's own, if that builds its network

    def fit(self, training: Labelled) -> None:
        """Trains on the labels alone. Unlabelled rows may shape a representation."""

    def self_train(self) -> np.ndarray:
        """Lets the present model teach the next. Returns each training row's class, or -1."""

    def predict_proba(self, clips: Clips) -> np.ndarray:
        """Returns calibrated probabilities, (clips, classes)."""

    def embed(self, clips: Clips) -> np.ndarray:
        """Returns unit vectors (clips, dimensions) of the space in which the model selects."""

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        """Returns unit vectors (clips, dimensions) to select in before there is a fit."""

    def state(self) -> Arrays:
        """Returns all that predicting needs, as named arrays."""

    def load_state(self, state: Arrays) -> None:
        """Takes up what `state` returned. The model can then predict, but not go on training."""

    def ranking_proba(self, clips: Clips) -> np.ndarray:
        """Returns probabilities that rank classes as `predict_proba` does, calibrated or not."""
        return self.predict_proba(clips)

    def held_out_proba(self) -> np.ndarray | None:
        """Returns (training rows, classes) from fits that never heard each row's infant.

        Unlabelled rows are NaN. The result is None where those fits would cost too much.
        """
        return None

    def score(self, test: Labelled, classes: list[str]) -> Score:
        """Returns the model's score on the labelled rows of `test`."""
        return classification.score(scored_on(self, test, len(classes)), classes)

    def pseudo_counts(self, pseudo: np.ndarray, classes: int) -> np.ndarray:
        """Returns how many pseudo-labels each class has, given what `self_train` returned."""
        return np.bincount(pseudo[pseudo >= 0], minlength=classes)

    def frame_classes(self, clips: Clips) -> list[np.ndarray]:
        """Returns the class of each frame of each clip. Only the region level's model has those."""
        raise TypeError("This model classifies whole clips.")

    def propose_regions(self, corpus: Corpus) -> list[tuple[Region, ...] | None]:
        """Returns the regions that an annotator may start from in each clip, or None for it."""
        return [None] * len(corpus)

    def importances(self) -> dict[str, float]:
        """Returns each named feature's share in the decision, if the kind of model has those."""
        return {}

    def calibrated_network(self) -> "CalibratedNetwork | None":
        """Returns the whole classifier as one module, if it is a spectrogram network."""
        return None


def probabilities(model: Model, corpus: Corpus) -> np.ndarray:
    """Returns `predict_proba` (clips, classes) for a corpus of any size."""
    if len(corpus) <= _CHUNK:
        return model.predict_proba(corpus).copy()
    starts = range(0, len(corpus), _CHUNK)
    return np.vstack([model.predict_proba(corpus[start : start + _CHUNK]) for start in starts])


def scored_on(model: Model, test: Labelled, classes: int) -> classification.Scored:
    """Returns the model's probabilities for each label in `test`, beside that label."""
    known = test[test.y >= 0]
    proba = probabilities(model, known.corpus) if len(known) else np.zeros((0, classes))
    return classification.by_unit(known.y, proba, known.corpus.infants, known.units)
