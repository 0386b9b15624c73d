"""Synthetic machines, instruments and weather. Each function draws one clip."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from cryloop_platform.io.audio import RATE
from cryloop_platform.synthesis.signals import (
    SAMPLES,
    coloured_noise,
    drift,
    faded,
    log_uniform,
    oscillator,
    repeated,
    samples_in,
)

_TIME = np.arange(SAMPLES) / RATE
_SCALE = np.array([-12, -7, -5, -3, 0, 2, 4, 5, 7, 9, 12])  # semitones that a tune draws from


def _timbre(rng: Generator) -> np.ndarray:
    """Returns the amplitudes of a tone's harmonics: a sine, a square, a saw, or anything else."""
    numbers = np.arange(1, 40)
    anything = rng.uniform(0.1, 1, len(numbers)) / numbers ** rng.uniform(0, 2)
    return [np.ones(1), numbers % 2 / numbers, 1 / numbers, anything, anything][rng.integers(5)]


def beeps(rng: Generator) -> np.ndarray:
    """A burst of one to five steady tones that comes again and again, as from a pump or a phone."""
    harmonics, pitch_hz = _timbre(rng), log_uniform(rng, 200, 3500)
    samples = samples_in(log_uniform(rng, 0.05, 2))
    pause = np.zeros(samples_in(log_uniform(rng, 0.02, 0.4)))
    steps = rng.choice(_SCALE, rng.integers(1, 6)) * (rng.random() < 0.4)
    fade_s = log_uniform(rng, 0.001, 0.04)
    tones = [oscillator(np.full(samples, pitch_hz * 2 ** (n / 12)), harmonics) for n in steps]
    burst = np.concatenate([np.r_[faded(tone, fade_s, fade_s), pause] for tone in tones])
    return repeated(rng, lambda: burst, log_uniform(rng, 0.05, 2))


def sirens(rng: Generator) -> np.ndarray:
    """A tone that sweeps or jumps between two pitches."""
    phase = 2 * np.pi * (log_uniform(rng, 0.15, 12) * _TIME + rng.random())
    shapes = (np.sin, signal.sawtooth, signal.square)
    octaves = rng.uniform(0.05, 0.6) * shapes[rng.integers(len(shapes))](phase)
    return oscillator(log_uniform(rng, 350, 2000) * 2**octaves, _timbre(rng))


def music(rng: Generator) -> np.ndarray:
    """One to three instruments, struck or bowed, that play notes of a scale in time."""
    key_hz, beat_s = log_uniform(rng, 200, 900), log_uniform(rng, 0.15, 0.8)
    wave = np.zeros(SAMPLES)
    for part in range(rng.integers(1, 4)):
        harmonics, decay_s = _timbre(rng), log_uniform(rng, 0.1, 5)
        vibrato = rng.choice([0, 0.012]) * np.sin(2 * np.pi * rng.uniform(5, 7) * _TIME)
        rise_s, at = log_uniform(rng, 0.003, 0.08), 0
        while at < SAMPLES:
            samples = min(samples_in(beat_s * rng.choice([1, 1, 2, 3])), SAMPLES - at)
            pitch_hz = key_hz * 2 ** (rng.choice(_SCALE) / 12 - part * 0.75)
            note = oscillator(pitch_hz * (1 + vibrato[:samples]), harmonics)
            note *= np.exp(-_TIME[:samples] / decay_s)
            wave[at : at + samples] += faded(note, rise_s, 0.03)
            at += samples
    return wave


def motors(rng: Generator) -> np.ndarray:
    """A buzz over noise, which holds its speed or revs: fans, pumps, drills and engines."""
    octaves = log_uniform(rng, 0.003, 0.4) * drift(rng, SAMPLES, rng.uniform(0.5, 3))
    harmonics = rng.uniform(0.1, 1, 100) / np.arange(1, 101) ** rng.uniform(0, 1)
    buzz = oscillator(log_uniform(rng, 30, 450) * 2**octaves, harmonics)
    return buzz + log_uniform(rng, 0.1, 2) * coloured_noise(rng, SAMPLES)


def noise(rng: Generator) -> np.ndarray:
    """Noise that is steady, swells or flutters: air, water and rustling."""
    level = rng.uniform(0, 1) * drift(rng, SAMPLES, log_uniform(rng, 0.3, 30))
    return coloured_noise(rng, SAMPLES) * np.exp(level)


def knocks(rng: Generator) -> np.ndarray:
    """Things that are struck, and may ring: clicks, steps, doors, dishes and bells."""
    decay_s = log_uniform(rng, 0.003, 0.4)
    time = _TIME[: samples_in(4 * decay_s)]
    modes_hz = log_uniform(rng, 150, 2500) * rng.uniform(1, 3, (4, 1))
    ringing = np.sin(2 * np.pi * modes_hz * time).sum(0) * rng.choice([0, 1, 5])
    knock = (coloured_noise(rng, len(time)) + ringing) * np.exp(-time / decay_s)
    return repeated(rng, lambda: knock, log_uniform(rng, 0.03, 1.5))
