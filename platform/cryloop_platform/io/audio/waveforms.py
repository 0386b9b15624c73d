"""Audio that is given as an array, brought to mono at 16 kHz just as a file would be."""

from typing import Any

import numpy as np

from cryloop_platform.errors import UserError, WrongType
from cryloop_platform.io.audio import MIN_SAMPLES
from cryloop_platform.io.audio.findings import Findings
from cryloop_platform.io.audio.resampling import RATE, mono_blocks

_MOST_CHANNELS = 2
_LOUDEST = 16  # times full scale; louder floats are most likely integers that were never scaled
_FULL_SCALE = {"int16": 2**15, "int32": 2**31}


def from_array(samples: Any, rate: int, name: str) -> np.ndarray:
    """Returns a waveform as float32 (samples,) at RATE.

    Args:
        samples: An array or a tensor: (samples,), or stereo with the channels on either axis.
            Floats reach 1 at full scale, and int16 and int32 their largest value.
        rate: Its samples a second.
        name: What to call it in an error.
    """
    import av

    channels = _as_channels(samples, name)
    if channels.shape[1] * RATE < MIN_SAMPLES * rate:
        raise UserError(f"{name} has {channels.shape[1]} samples, and is shorter than 40 ms.")
    frame = av.AudioFrame.from_ndarray(channels, "fltp", "mono" if len(channels) == 1 else "stereo")
    frame.sample_rate = rate
    return np.concatenate(list(mono_blocks([frame], "pcm_f32le", 1, Findings())))


def _as_channels(samples: Any, name: str) -> np.ndarray:
    """Returns float32 (channels, samples), with full scale at 1."""
    if hasattr(samples, "detach"):  # a tensor, which may be on a GPU
        samples = samples.detach().cpu()
    try:
        wave = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise WrongType(f"{name} is no array of samples: {error}") from error
    if not wave.ndim:
        raise WrongType(f"{name} is of type {type(samples).__name__}, and no path or waveform.")
    if wave.dtype.kind != "f" and wave.dtype.name not in _FULL_SCALE:
        raise WrongType(f"{name} holds {wave.dtype}. Samples are floats, int16 or int32.")
    wave = np.atleast_2d(wave)
    if wave.ndim > 2 or min(wave.shape) > _MOST_CHANNELS or not wave.size:
        raise UserError(f"{name} has the shape {np.shape(samples)}, and is not mono or stereo.")
    wave = wave.T if len(wave) > wave.shape[1] else wave
    wave = np.ascontiguousarray(wave / _FULL_SCALE.get(wave.dtype.name, 1), np.float32)
    if not np.isfinite(wave).all():
        raise UserError(f"{name} holds NaN or infinity.")
    if (peak := np.abs(wave).max()) > _LOUDEST:
        raise UserError(f"{name} reaches {peak:g}. Scale it so that full scale is 1.")
    return wave
