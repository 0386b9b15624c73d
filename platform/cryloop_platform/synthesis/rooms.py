"""A sound as another microphone would hear it, in another room."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from cryloop_platform.synthesis.signals import (
    coloured_noise,
    filtered,
    log_uniform,
    samples_in,
    uneven,
    unit_power,
)

_ECHO_CHANCE = 0.6
_ECHO_S = (0.1, 0.9)  # the range of times in which an echo falls by 60 dB
_NOISE_BELOW_DB = (10, 60)  # the range of the signal-to-noise ratio


def _with_echo(wave: np.ndarray, rng: Generator) -> np.ndarray:
    samples = samples_in(rng.uniform(*_ECHO_S))
    tail = rng.standard_normal(samples) * np.geomspace(1, 1e-3, samples)
    response = tail / np.linalg.norm(tail) * log_uniform(rng, 0.1, 2)
    response[0] = 1
    return signal.fftconvolve(wave, response.astype(np.float32))[: len(wave)]


def rerecorded(wave: np.ndarray, rng: Generator) -> np.ndarray:
    """Returns the wave with a random echo, background and microphone, at no particular level."""
    wave = unit_power(wave).astype(np.float32)
    if rng.random() < _ECHO_CHANCE:
        wave = unit_power(_with_echo(wave, rng))
    wave = wave + coloured_noise(rng, len(wave)) * 10 ** (-rng.uniform(*_NOISE_BELOW_DB) / 20)
    low_hz, shape = log_uniform(rng, 30, 400), uneven(rng, 5)
    return filtered(wave, lambda hz: shape(hz) / (1 + (low_hz / hz) ** 3))
