"""Random changes to a training clip.

Each takes a float32 wave of shape (samples,) and a random generator, and returns a wave of the same
length.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from scipy import fft
from torchaudio import functional

# About one and two semitones up and down. Small whole numbers keep the resampling filter short.
_PITCH_RATIOS = ((17, 16), (16, 17), (9, 8), (8, 9))
_FFT_SIZE = 512  # samples in a frame of the phase vocoder
_HOP = 128  # samples between its frames
_NOISE_BELOW_DB = (10, 30)  # the range of the signal-to-noise ratio
_MAX_SHIFT = 0.2  # of the clip's length, in either direction
_MAX_GAIN_DB = 6  # up or down
_MAX_ONSET = 0.6  # the share of the clip that quiet may replace
_QUIET_BELOW_DB = (25, 55)  # how far that quiet lies below the clip


def pitch(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shifts the pitch by one or two semitones, by stretching time and then resampling."""
    high, low = _PITCH_RATIOS[rng.integers(len(_PITCH_RATIOS))]
    window = torch.hann_window(_FFT_SIZE)
    samples = torch.from_numpy(wave)
    spectrum = torch.stft(samples, _FFT_SIZE, _HOP, window=window, return_complex=True)
    phase_advance = torch.linspace(0, torch.pi * _HOP, _FFT_SIZE // 2 + 1)[:, None]
    stretched = functional.phase_vocoder(spectrum, low / high, phase_advance)
    longer = torch.istft(stretched, _FFT_SIZE, _HOP, window=window)
    shifted = functional.resample(longer, high, low).numpy()[: len(wave)]
    return np.pad(shifted, (0, len(wave) - len(shifted)))


def noise(wave: np.ndarray, rng: np.random.Generator, slope: float) -> np.ndarray:
    """Adds noise whose power falls as frequency to the power `slope`: 0 is white, 1 is pink."""
    size = fft.next_fast_len(len(wave), real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    spectrum[0] = 0
    frequencies = np.arange(len(spectrum), dtype=np.float32).clip(1)
    coloured = fft.irfft(spectrum / frequencies ** (slope / 2), size)[: len(wave)]
    level = 10 ** (-rng.uniform(*_NOISE_BELOW_DB) / 20)
    return wave + coloured * (wave.std() / coloured.std() * level)


def shift(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves the clip in time. What leaves at one end comes back at the other."""
    return np.roll(wave, round(rng.uniform(-_MAX_SHIFT, _MAX_SHIFT) * len(wave)))


def gain(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Makes the clip louder or softer."""
    return wave * 10 ** (rng.uniform(-_MAX_GAIN_DB, _MAX_GAIN_DB) / 20)


def onset(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replaces the start with faint noise, which is how a monitor hears a sound begin."""
    samples = int(rng.uniform(0, _MAX_ONSET) * len(wave))
    white = rng.standard_normal(samples)
    level = 10 ** (-rng.uniform(*_QUIET_BELOW_DB) / 20)
    return np.concatenate([white * wave.std() * level, wave[samples:]])


CHANGES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "pitch": pitch,
    "white": partial(noise, slope=0),
    "pink": partial(noise, slope=1),
    "brown": partial(noise, slope=2),
    "shift": shift,
    "gain": gain,
    "onset": onset,
}


def augmented(
    wave: np.ndarray, names: Sequence[str], chance: float, rng: np.random.Generator
) -> np.ndarray:
    """Applies each of the CHANGES in `names`, in turn, with probability `chance`.

    Returns `wave` itself, and no copy, where no change was drawn.
    """
    for name in names:
        if rng.random() < chance:
            wave = CHANGES[name](wave, rng).astype(np.float32)
    return wave
