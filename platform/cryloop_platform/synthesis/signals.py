"""The parts that synthetic sounds are built from. Waves are (samples,), at 16 kHz."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft

from cryloop_platform.io.audio import RATE

SAMPLES = 5 * RATE  # the length of a synthetic clip
_TABLE = 1024  # samples in one period of an oscillator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draws a number so that each octave from `low` to `high` is as likely as another."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def samples_in(seconds: float) -> int:
    """Returns the length of a wave that lasts so long."""
    return max(round(seconds * RATE), 16)


def unit_power(wave: np.ndarray) -> np.ndarray:
    """Returns the wave with a mean square of 1."""
    return wave / (np.sqrt(np.square(wave).mean()) + 1e-12)


def line(points: Sequence[float] | np.ndarray, samples: int) -> np.ndarray:
    """Returns a curve through evenly spaced points."""
    return np.interp(np.linspace(0, len(points) - 1, samples), np.arange(len(points)), points)


def drift(rng: Generator, samples: int, turns_per_s: float) -> np.ndarray:
    """Returns a random curve around 0, with a deviation near 1."""
    return line(rng.standard_normal(2 + int(turns_per_s * samples / RATE)), samples)


def faded(wave: np.ndarray, rise_s: float, fall_s: float) -> np.ndarray:
    """Returns the wave faded in and out."""
    time = np.arange(len(wave)) / RATE
    return wave * (time / rise_s).clip(max=1) * (time[::-1] / fall_s).clip(max=1) ** 2


def oscillator(pitch_hz: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """Returns a tone that follows `pitch_hz` (samples,), with those amplitudes of its harmonics."""
    audible = harmonics[: max(int(RATE / 2 / pitch_hz.max()), 1)]
    period = fft.irfft(np.r_[0, audible], _TABLE)
    phase = np.cumsum(pitch_hz) / RATE % 1
    return unit_power(np.interp(phase * _TABLE, np.arange(_TABLE + 1), np.r_[period, period[0]]))


def filtered(wave: np.ndarray, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Returns the wave through a filter, given as a function from frequencies in Hz to gains."""
    size = fft.next_fast_len(len(wave), real=True)
    hz = fft.rfftfreq(size, 1 / RATE).astype(np.float32).clip(1)
    spectrum = fft.rfft(wave.astype(np.float32), size) * gain(hz).astype(np.float32)
    return fft.irfft(spectrum, size)[: len(wave)]


def uneven(rng: Generator, deviation_db: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a filter for `filtered`, whose gain wanders at random from octave to octave."""
    knots_hz = np.geomspace(60, RATE / 2, 10)
    gains = 10 ** (rng.normal(0, deviation_db, len(knots_hz)) / 20)
    return lambda hz: np.interp(hz, knots_hz, gains)


def coloured_noise(rng: Generator, samples: int) -> np.ndarray:
    """Returns noise that is anything from a hiss to a rumble."""
    slope, shape = rng.uniform(0, 1), uneven(rng, 5)
    white = rng.standard_normal(samples, np.float32)
    return unit_power(filtered(white, lambda hz: shape(hz) / hz.clip(40) ** slope))


def repeated(rng: Generator, event: Callable[[], np.ndarray], gap_s: float) -> np.ndarray:
    """Returns a clip of events with pauses of about `gap_s`. Some clips fall quiet early."""
    wave = np.zeros(SAMPLES)
    at = samples_in(rng.uniform(0, min(gap_s, 1.5)))
    stop = SAMPLES * min(rng.uniform(0.2, 2.5), 1)
    while True:
        sound = event()[: SAMPLES - at]
        wave[at : at + len(sound)] += sound * rng.uniform(0.5, 1)
        at += len(sound) + samples_in(gap_s * rng.uniform(0.4, 1.6))
        if at >= stop:
            return wave
