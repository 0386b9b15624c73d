"""Sounds that cryloop makes itself, to teach a detector what is no cry."""

import numpy as np

from cryloop_platform.synthesis import things, voices
from cryloop_platform.synthesis.rooms import rerecorded

KINDS = (
    things.beeps,
    things.sirens,
    things.music,
    things.motors,
    things.noise,
    things.knocks,
    voices.speech,
    voices.singing,
    voices.laughter,
    voices.barks,
    voices.howls,
    voices.crowing,
    voices.coughs,
)


def other_sound(number: int) -> np.ndarray:
    """Returns one of an endless series of clips that hold no cry. The kinds take turns."""
    rng = np.random.default_rng(number)
    return rerecorded(KINDS[number % len(KINDS)](rng), rng)
