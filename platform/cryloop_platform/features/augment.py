"""Random changes to a training clip. Each keeps the clip's length."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from scipy import fft
from torchaudio import functional

# About one and two semitones up and down. Small whole numbers keep the resampling filter short.
_PITCH_RATIOS = ((17, 16), (16, 17), (9, 8), (8, 9))


def pitch(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    high, low = _PITCH_RATIOS[rng.integers(len(_PITCH_RATIOS))]
    window = torch.hann_window(512)
    spectrum = torch.stft(torch.from_numpy(wave), 512, 128, window=window, return_complex=True)
    stretched = functional.phase_vocoder(
        spectrum, low / high, torch.linspace(0, torch.pi * 128, 257)[:, None]
    )
    longer = torch.istft(stretched, 512, 128, window=window)
    shifted = functional.resample(longer, high, low).numpy()[: len(wave)]
    return np.pad(shifted, (0, len(wave) - len(shifted)))


def noise(wave: np.ndarray, rng: np.random.Generator, slope: float) -> np.ndarray:
    """Noise whose power falls as frequency to the power `slope`, 10 to 30 dB below the clip."""
    size = fft.next_fast_len(len(wave), real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    spectrum[0] = 0
    coloured = fft.irfft(
        spectrum / np.arange(len(spectrum), dtype=np.float32).clip(1) ** (slope / 2), size
    )[: len(wave)]
    return wave + coloured * (wave.std() / coloured.std() * 10 ** (-rng.uniform(10, 30) / 20))


def shift(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.roll(wave, round(rng.uniform(-0.2, 0.2) * len(wave)))


def gain(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return wave * 10 ** (rng.uniform(-6, 6) / 20)


def onset(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Faint noise in place of up to 60% at the start, as a monitor hears a sound begin."""
    quiet = (
        rng.standard_normal(int(rng.uniform(0, 0.6) * len(wave)))
        * wave.std()
        * 10 ** (-rng.uniform(25, 55) / 20)
    )
    return np.concatenate([quiet, wave[len(quiet) :]])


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
    """`wave` itself where no change was drawn."""
    for name in names:
        if rng.random() < chance:
            wave = CHANGES[name](wave, rng).astype(np.float32)
    return wave
