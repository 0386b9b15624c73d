"""Changes to a real cry: one that leaves it a cry, and three that make it none.

What is made from a cry has a real voice and a real microphone, so these keep a classifier from
learning only to tell recorded sound from synthetic.
"""

import numpy as np
from numpy.random import Generator
from scipy import signal

from cryloop_platform.io.audio import RATE
from cryloop_platform.synthesis import things
from cryloop_platform.synthesis.rooms import rerecorded
from cryloop_platform.synthesis.signals import SAMPLES, log_uniform, unit_power

_BEHIND = (things.beeps, things.beeps, things.music, things.motors, things.knocks)
_BEHIND_CHANCE = 0.3  # that one of those sounds during a cry
_BEHIND_BELOW_DB = (5, 20)  # the range of its level under the cry's


def _window(wave: np.ndarray, rng: Generator) -> np.ndarray:
    start = rng.integers(max(len(wave) - SAMPLES, 0) + 1)
    return wave[start : start + SAMPLES]


def elsewhere(cry: np.ndarray, rng: Generator) -> np.ndarray:
    """Returns the cry in another room, where a machine may be sounding too."""
    wave = unit_power(_window(cry, rng))
    if rng.random() < _BEHIND_CHANCE:
        behind = unit_power(_BEHIND[rng.integers(len(_BEHIND))](rng))[: len(wave)]
        wave = wave + behind * 10 ** (-rng.uniform(*_BEHIND_BELOW_DB) / 20)
    return rerecorded(wave, rng)


def _lowered(cry: np.ndarray, rng: Generator) -> np.ndarray:
    """About an octave lower and slower: the voice of an adult, or of a large animal."""
    return signal.resample_poly(cry, rng.integers(17, 25), 10)


def _raised(cry: np.ndarray, rng: Generator) -> np.ndarray:
    """About an octave higher and faster: the voice of a bird, or of a small animal."""
    return signal.resample_poly(cry, 10, rng.integers(18, 26))


def _chopped(cry: np.ndarray, rng: Generator) -> np.ndarray:
    """Cut into short pulses, as laughter and barking are."""
    time = np.arange(len(cry)) / RATE
    period_s = 1 / rng.uniform(1.5, 6)
    since_s = (time / period_s + 0.2 * np.sin(3 * time)) % 1 * period_s
    pulse_s = min(rng.uniform(0.1, 0.28), 0.7 * period_s)
    rise = (since_s / log_uniform(rng, 0.01, 0.04)).clip(max=1)
    return cry * rise * ((pulse_s - since_s) / (pulse_s / 2)).clip(0, 1)


_DISTORTIONS = (_lowered, _raised, _chopped, _chopped)


def distorted(cry: np.ndarray, rng: Generator) -> np.ndarray:
    """Returns the cry with a pitch or a rhythm that no cry has, in another room."""
    distortion = _DISTORTIONS[rng.integers(len(_DISTORTIONS))]
    return rerecorded(_window(distortion(_window(cry, rng), rng), rng), rng)
