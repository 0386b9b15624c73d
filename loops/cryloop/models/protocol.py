"""The one protocol that a round, a simulation and an evaluation call."""

from typing import Protocol

import numpy as np

from cryloop_platform.data.corpus import Clips
from cryloop_platform.data.labelled import Labelled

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
