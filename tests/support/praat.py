"""Praat's own figures for a wave, through parselmouth. That is GPL, so only checks may use it."""

import numpy as np
import parselmouth
from parselmouth.praat import call

from cryloop.measures.pitch import STEP_S
from cryloop_platform.config.defaults import PITCH_CEILING_HZ, PITCH_FLOOR_HZ
from cryloop_platform.io.audio import RATE


def praat_measures(wave, floor_hz=PITCH_FLOOR_HZ, ceiling_hz=PITCH_CEILING_HZ):
    """Under cryloop's names, with Praat's standard settings but for the range of pitch."""
    sound = parselmouth.Sound(np.asarray(wave, float), RATE)
    pitch = sound.to_pitch_ac(STEP_S, floor_hz, pitch_ceiling=ceiling_hz)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    periods = (0, 0, 0.0001, 0.02, 1.3)
    return {
        "pitch_median_hz": call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"),
        "pitch_mean_hz": call(pitch, "Get mean", 0, 0, "Hertz"),
        "pitch_sd_hz": call(pitch, "Get standard deviation", 0, 0, "Hertz"),
        "pitch_low_hz": call(pitch, "Get quantile", 0, 0, 0.05, "Hertz"),
        "pitch_high_hz": call(pitch, "Get quantile", 0, 0, 0.95, "Hertz"),
        "voiced_percent": 100 * pitch.count_voiced_frames() / pitch.n_frames,
        "hnr_db": call(sound.to_harmonicity_cc(STEP_S, floor_hz), "Get mean", 0, 0),
        "jitter_percent": 100 * call(pulses, "Get jitter (local)", *periods),
        "shimmer_percent": 100 * call([sound, pulses], "Get shimmer (local)", *periods, 1.6),
        "level_db": 20 * np.log10(sound.get_root_mean_square()),
    }
