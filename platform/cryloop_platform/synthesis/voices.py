"""Synthetic people and animals: a buzz and some breath, through the resonances of a throat.

Each function draws one clip. They need not fool a listener, only differ from a cry as their
models do: in pitch, in rhythm, and in the size of the throat.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cryloop_platform.synthesis.signals import (
    drift,
    faded,
    filtered,
    line,
    log_uniform,
    oscillator,
    repeated,
    samples_in,
    unit_power,
)

_FORMANTS_HZ = np.array([500, 1500, 2500, 3500, 4500])  # of a man's neutral vowel
_FORMANT_SPREAD = np.array([0.3, 0.25, 0.08, 0.05, 0.05])  # between vowels, as a share


class _Voice(NamedTuple):
    pitch_hz: float
    throat: float  # scales the formants: 1 for a man, more for a smaller throat
    breath: float  # the amplitude of the noise beside the buzz
    roughness: float  # how far the pitch trembles, as a share
    slope: float  # harmonic n has the amplitude n ** -slope


def _voice(rng: Generator, pitch_hz: tuple[float, float], throat: tuple[float, float]) -> _Voice:
    return _Voice(
        log_uniform(rng, *pitch_hz),
        rng.uniform(*throat),
        breath=log_uniform(rng, 0.005, 0.3),
        roughness=log_uniform(rng, 0.002, 0.03),
        slope=rng.uniform(0.3, 2),
    )


def _vowel(rng: Generator, voice: _Voice, source: np.ndarray) -> np.ndarray:
    formants = _FORMANTS_HZ * voice.throat * np.exp(rng.normal(0, _FORMANT_SPREAD))
    widths = (60 + 0.04 * formants) * rng.uniform(0.7, 2)
    heights = 10 ** rng.uniform(-1.2, 0, len(formants))

    def gain(hz: np.ndarray) -> np.ndarray:
        return heights @ (1 / (1 + np.square((hz - formants[:, None]) / widths[:, None]))) + 0.01

    return unit_power(filtered(source, gain))


def _call(
    rng: Generator, voice: _Voice, seconds: float, melody: list[float] | np.ndarray
) -> np.ndarray:
    """Returns one voiced sound, whose pitch follows `melody`, in octaves from the voice's."""
    samples = samples_in(seconds)
    octaves = line(melody, samples) + 0.02 * drift(rng, samples, 12)
    pitch_hz = voice.pitch_hz * 2**octaves * (1 + voice.roughness * drift(rng, samples, 300))
    source = oscillator(pitch_hz, np.arange(1, 60) ** -voice.slope)
    source += voice.breath * rng.standard_normal(samples)
    glide = np.linspace(0, 1, samples)
    wave = (1 - glide) * _vowel(rng, voice, source) + glide * _vowel(rng, voice, source)
    return wave * np.exp(0.25 * drift(rng, samples, 10))


def _hiss(rng: Generator, seconds: float) -> np.ndarray:
    centre_hz = log_uniform(rng, 800, 6000)
    white = rng.standard_normal(samples_in(seconds))
    band = filtered(white, lambda hz: 1 / (1 + 2 * np.square(np.log2(hz / centre_hz))))
    return faded(unit_power(band), 0.01, seconds * rng.uniform(0.3, 1))


def speech(rng: Generator) -> np.ndarray:
    """Phrases of short syllables, from a low man's voice to a shout."""
    voice = _voice(rng, (100, 420), (0.95, 1.3))

    def phrase() -> np.ndarray:
        parts = []
        for _ in range(rng.integers(1, 12)):
            if rng.random() < 0.5:
                parts.append(_hiss(rng, rng.uniform(0.03, 0.12)) * rng.uniform(0, 0.4))
            melody = rng.normal(0, 0.2) + rng.normal(0, 0.15, 3)
            syllable = _call(rng, voice, log_uniform(rng, 0.07, 0.35), melody)
            parts.append(faded(syllable, 0.02, 0.05) * rng.uniform(0.3, 1))
        return np.concatenate(parts)

    return repeated(rng, phrase, log_uniform(rng, 0.15, 1.5))


def singing(rng: Generator) -> np.ndarray:
    """Vowels that an adult holds on one note, with or without vibrato."""
    voice = _voice(rng, (90, 520), (0.95, 1.25))._replace(roughness=0.004)
    seconds = log_uniform(rng, 0.3, 4)
    beats = np.arange(0, seconds * rng.uniform(5, 7), 0.1)
    vibrato = log_uniform(rng, 0.005, 0.12) * np.sin(2 * np.pi * beats)

    def note() -> np.ndarray:
        melody = rng.integers(-5, 6) / 12 + vibrato
        return faded(_call(rng, voice, seconds, melody), 0.05, 0.1)

    return repeated(rng, note, 0.08)


def laughter(rng: Generator) -> np.ndarray:
    """Bouts of four to seven breathy pulses a second, an adult's or a child's."""
    voice = _voice(rng, (170, 650), (1, 2))
    voice = voice._replace(breath=2 * voice.breath)
    period_s = 1 / rng.uniform(4, 7)

    def bout() -> np.ndarray:
        parts = []
        for octaves in line(rng.normal([0.2, -0.15], 0.15), int(rng.integers(3, 10))):
            voiced_s = period_s * rng.uniform(0.35, 0.7)
            melody = octaves + rng.normal([0, 0.1, -0.1], 0.08)
            parts.append(faded(_call(rng, voice, voiced_s, melody), 0.015, voiced_s / 2))
            parts.append(_hiss(rng, period_s - voiced_s) * rng.uniform(0, 0.2))
        return np.concatenate(parts)

    return repeated(rng, bout, log_uniform(rng, 0.2, 1))


def barks(rng: Generator) -> np.ndarray:
    """Short harsh calls that start at once and die away, from a large dog's to a yap."""
    voice = _voice(rng, (220, 900), (0.9, 2))
    voice = voice._replace(breath=3 * voice.breath, roughness=3 * voice.roughness)
    seconds, rise_s = log_uniform(rng, 0.12, 0.45), log_uniform(rng, 0.01, 0.06)
    arch = rng.uniform(0.2, 1.2)

    def bark() -> np.ndarray:
        melody = arch * rng.normal([-0.3, 0.1, 0, -0.2, -0.5], 0.08)
        wave = _call(rng, voice, seconds * rng.uniform(0.7, 1.3), melody)
        return faded(wave, rise_s, seconds * rng.uniform(0.4, 1))

    return repeated(rng, bark, log_uniform(rng, 0.06, 1.2))


def howls(rng: Generator) -> np.ndarray:
    """Smooth, nearly pure glides: howling, whining, whistling and birds."""
    voice = _voice(rng, (300, 3500), (1, 2))
    voice = voice._replace(breath=0.005, roughness=0.002, slope=rng.uniform(2, 4))
    seconds = log_uniform(rng, 0.06, 3)

    def howl() -> np.ndarray:
        melody = rng.normal([-0.2, 0, 0, -0.1], 0.12)
        return faded(_call(rng, voice, seconds, melody), seconds / 6, seconds / 4)

    return repeated(rng, howl, seconds * rng.uniform(0.3, 2))


def crowing(rng: Generator) -> np.ndarray:
    """A bird's loud call: a few joined notes on level pitches, the last one held."""
    voice = _voice(rng, (450, 1000), (1.5, 3))
    voice = voice._replace(slope=voice.slope - 0.5)

    def call() -> np.ndarray:
        parts = []
        for _ in range(rng.integers(1, 5)):
            melody = rng.normal(-0.1, 0.12) + np.array([-0.15, 0, 0, 0])
            parts.append(faded(_call(rng, voice, rng.uniform(0.1, 0.4), melody), 0.03, 0.05))
        melody = rng.normal([0, 0.05, 0.05, 0, 0, -0.05, -0.25], 0.03)
        parts.append(faded(_call(rng, voice, rng.uniform(0.6, 1.8), melody), 0.03, 0.25))
        return np.concatenate(parts)

    return repeated(rng, call, rng.uniform(2, 8))


def coughs(rng: Generator) -> np.ndarray:
    """Bursts of breath with a little voice: coughing, sneezing and snoring."""
    voice = _voice(rng, (100, 550), (0.95, 1.4))

    def burst() -> np.ndarray:
        seconds = rng.uniform(0.08, 0.4)
        voiced = faded(_call(rng, voice, seconds, [0.2, 0, -0.4]), 0.02, seconds / 2)
        parts = [_hiss(rng, rng.uniform(0.08, 0.5)), voiced * rng.uniform(0, 1.5)]
        return np.concatenate(parts[:: rng.choice([1, -1])])

    return repeated(rng, burst, log_uniform(rng, 0.2, 4))
