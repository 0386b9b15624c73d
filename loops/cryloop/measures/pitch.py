"""Pitch and harmonicity by Boersma's (1993) method, which is Praat's, from the library praatfan."""

from typing import NamedTuple

import numpy as np
import praatfan_rust as praatfan
from scipy.signal import resample_poly

from cryloop_platform.config.defaults import PITCH_CEILING_HZ, PITCH_FLOOR_HZ
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE

STEP_S = 0.01  # between frames
_LOWEST_HZ = 50  # of any range
_HIGHEST_HZ = RATE // 4  # a cycle of fewer samples cannot be matched to the next
_WINDOW_PERIODS = 3  # of the pitch floor, in one frame
# praatfan reads a correlation's peak at whole samples. At 16 kHz that costs a cry 2 dB of HNR.
_OVERSAMPLING = 3
_NO_HARMONICITY = -200  # what a frame gets that has none
_QUIET_SHARE = 0.1  # of the clip's peak; quieter frames have no harmonicity

# Praat's standard settings for pitch.
_VOICING_THRESHOLD = 0.45
_SILENCE_THRESHOLD = 0.03
_OCTAVE_COST = 0.01
_OCTAVE_JUMP_COST = 0.35
_VOICING_CHANGE_COST = 0.14

# praatfan scores a frame half by its periodicity and half by its loudness, so loud noise gets a
# pitch. A reference level far above the peak takes the loudness out, and leaves the published
# method with all scores halved.
_FAR_ABOVE = 1000
_HALF = 0.5


class Contour(NamedTuple):
    """Pitch over time."""

    times_s: np.ndarray  # (frames,), from the start of the clip
    pitch_hz: np.ndarray  # (frames,), NaN where a frame is not voiced


def check_pitch_range(floor_hz: float, ceiling_hz: float) -> None:
    """Refuses a range in which pitch cannot be searched for."""
    if not _LOWEST_HZ <= floor_hz < ceiling_hz <= _HIGHEST_HZ:
        raise UserError(
            f"--pitch-floor must be below --pitch-ceiling, and both between {_LOWEST_HZ} and "
            f"{_HIGHEST_HZ} Hz, not {floor_hz:g} and {ceiling_hz:g}."
        )


def pitch_contour(
    wave: np.ndarray, floor_hz: float = PITCH_FLOOR_HZ, ceiling_hz: float = PITCH_CEILING_HZ
) -> Contour:
    """Returns the pitch of a wave at 16 kHz, every 10 ms."""
    if len(wave) / RATE <= _WINDOW_PERIODS / floor_hz or not np.ptp(wave):
        return Contour(np.zeros(0), np.zeros(0))
    pitch = _sound(wave).to_pitch_ac_referenced(
        STEP_S,
        floor_hz,
        ceiling_hz,
        voicing_threshold=_HALF * _VOICING_THRESHOLD,
        silence_threshold=_SILENCE_THRESHOLD / (1 + _VOICING_THRESHOLD) / _FAR_ABOVE,
        octave_cost=_HALF * _OCTAVE_COST,
        octave_jump_cost=_HALF * _OCTAVE_JUMP_COST,
        voiced_unvoiced_cost=_HALF * _VOICING_CHANGE_COST,
        reference_peak=_FAR_ABOVE * float(np.abs(wave - wave.mean()).max()),
    )
    pitch_hz = np.asarray(pitch.values())
    is_voiced = (pitch_hz > 0) & (pitch_hz <= ceiling_hz)
    return Contour(np.asarray(pitch.xs()), np.where(is_voiced, pitch_hz, np.nan))


def harmonicity_db(wave: np.ndarray, floor_hz: float) -> float | None:
    """Returns the mean harmonics-to-noise ratio of the frames that have one."""
    frames = np.asarray(_sound(wave).to_harmonicity_cc(STEP_S, floor_hz, _QUIET_SHARE, 1).values())
    frames = frames[frames > _NO_HARMONICITY]
    return float(frames.mean()) if len(frames) else None


def _sound(wave: np.ndarray) -> praatfan.Sound:
    centred = wave.astype(float) - wave.mean(dtype=float)
    return praatfan.Sound(resample_poly(centred, _OVERSAMPLING, 1), _OVERSAMPLING * RATE)
