"""The gate, which keeps a sound that no label covers from being taken for a cry.

A classifier knows only what tells its own classes apart, so it may be sure that a beep is a cry.
The gate asks whether a sound has the melody and rhythm of a cry at all. It serves every kind of
model and needs only NumPy. `gate_fitting.py` makes it.
"""

from typing import NamedTuple

import numpy as np

from cryloop_platform.data.corpus import Clips
from cryloop_platform.features.melody import melody

GATE_FILE = "gate.safetensors"
_NO_CRY_BELOW = 0.01  # a probability that needs no lowering, which saves most of a night's work
_CUT_AT = 6  # deviations, so that one odd measure cannot decide
_MARGIN = 0.6  # the further likeness that is asked of a sound about which the model is in doubt
_MOST_STEADY = 0.7  # the steadiness beyond which a sound is a machine's tone
_STEADINESS_DEVIATION = 0.1  # roughly that of cries
_STEEPNESS = 6  # log-odds for each unit of likeness; so steep that a plain cry is left as it was
_TINY = 1e-12  # keeps the log-odds of 0 and 1 finite


def log_odds(probability: np.ndarray) -> np.ndarray:
    """Returns the log-odds, which are finite even for 0 and 1."""
    return np.log((probability + _TINY) / (1 - probability + _TINY))


def directions(measures: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Returns `measures` (..., measures), standardised and at unit length."""
    rows = ((measures - mean) / deviation).clip(-_CUT_AT, _CUT_AT)
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + _TINY)


class Gate(NamedTuple):
    """A linear measure of how like a cry a sound is. No array stands for a clip or an infant."""

    target: np.ndarray  # the number of the class that is a cry
    mean: np.ndarray  # (measures,)
    deviation: np.ndarray  # (measures,)
    weights: np.ndarray  # (measures,)
    bias: np.ndarray
    usual_log_odds: np.ndarray  # what the model gives a typical cry

    def likeness(self, wave: np.ndarray) -> float:
        """Returns how far a wave lies above the limit, in deviations of the project's cries."""
        measures, steadiness = melody(wave)
        learnt = directions(measures, self.mean, self.deviation) @ self.weights + self.bias
        # A long beep at a cry's pitch has a cry's rhythm too, which no weights can make up for.
        return min(learnt, (_MOST_STEADY - steadiness) / _STEADINESS_DEVIATION)

    def applied(self, proba: np.ndarray, clips: Clips) -> np.ndarray:
        """Returns a model's `proba` (clips, classes), lowered for a cry that does not sound so.

        The other classes share what it loses, in the proportions that the model gave them.
        """
        target = self.target.item()
        gated = proba.astype(float)
        for row, wave in clips.waves():
            if (cry := gated[row, target]) < _NO_CRY_BELOW:
                continue
            doubt = 1 - np.clip(log_odds(cry) / self.usual_log_odds, 0, 1)
            most = 1 / (1 + np.exp(-_STEEPNESS * (self.likeness(wave) - _MARGIN * doubt)))
            if most < cry:
                others = gated[row] + _TINY
                others[target] = 0
                gated[row] = (1 - most) * others / others.sum()
                gated[row, target] = most
        return gated
