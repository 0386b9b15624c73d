"""The measures of one clip."""

from typing import NamedTuple, TypedDict

import numpy as np

from cryloop.measures import cycles
from cryloop.measures.pitch import Contour, harmonicity_db, pitch_contour
from cryloop_platform.config.defaults import PITCH_CEILING_HZ, PITCH_FLOOR_HZ
from cryloop_platform.evaluation import frames as framing
from cryloop_platform.io.audio import RATE

_HYPERPHONATION_HZ = 1000
_RANGE_PERCENTILES = (5, 95)  # the very extremes are mostly errors of an octave
_LEAST_VOICED = 3  # frames, for any measure of pitch
_LEAST_FOR_MELODY = 9  # voiced frames: three in each third
_MELODY_STEP_ST = 1  # a smaller change between thirds counts as none


class Measures(TypedDict):
    """The measures of one clip, each None where the clip has none. `MEASURES` explains them."""

    duration_s: float
    pitch_median_hz: float | None
    pitch_mean_hz: float | None
    pitch_sd_hz: float | None
    pitch_low_hz: float | None
    pitch_high_hz: float | None
    pitch_range_st: float | None
    hyperphonation_percent: float | None
    voiced_percent: float
    melody: str | None
    pitch_start_hz: float | None
    pitch_middle_hz: float | None
    pitch_end_hz: float | None
    hnr_db: float | None
    jitter_percent: float | None
    shimmer_percent: float | None
    level_db: float | None
    units: int
    unit_s: float | None
    pauses: int
    pause_s: float | None


class Measure(NamedTuple):
    """How a measure is shown to people."""

    title: str
    unit: str
    meaning: str


MEASURES = {
    "duration_s": Measure("Duration", "s", "The length of the clip."),
    "pitch_median_hz": Measure("Median pitch", "Hz", "The median F0 of the voiced frames."),
    "pitch_mean_hz": Measure("Mean pitch", "Hz", "The mean F0 of the voiced frames."),
    "pitch_sd_hz": Measure("Pitch deviation", "Hz", "The standard deviation of F0."),
    "pitch_low_hz": Measure("Low pitch", "Hz", "The 5th percentile of F0."),
    "pitch_high_hz": Measure("High pitch", "Hz", "The 95th percentile of F0."),
    "pitch_range_st": Measure("Pitch range", "semitones", "From the low pitch to the high."),
    "hyperphonation_percent": Measure("Hyperphonation", "%", "Voiced frames above 1,000 Hz."),
    "voiced_percent": Measure("Voiced", "%", "The part of the clip that has a pitch."),
    "melody": Measure("Melody", "", "The shape of the longest unit's pitch contour."),
    "pitch_start_hz": Measure("Pitch at the start", "Hz", "Of the longest unit's first third."),
    "pitch_middle_hz": Measure("Pitch in the middle", "Hz", "Of the longest unit's second third."),
    "pitch_end_hz": Measure("Pitch at the end", "Hz", "Of the longest unit's last third."),
    "hnr_db": Measure("Harmonicity", "dB", "The mean harmonics-to-noise ratio."),
    "jitter_percent": Measure("Jitter", "%", "How much a period differs from the next."),
    "shimmer_percent": Measure("Shimmer", "%", "How much a cycle's amplitude differs."),
    "level_db": Measure("Level", "dB", "The RMS level, below the recorder's full scale."),
    "units": Measure("Cry units", "", "The number of loud stretches."),
    "unit_s": Measure("Unit duration", "s", "Their mean length."),
    "pauses": Measure("Pauses", "", "The number of gaps between units."),
    "pause_s": Measure("Pause duration", "s", "Their mean length."),
}


def measure_wave(
    wave: np.ndarray, floor_hz: float = PITCH_FLOOR_HZ, ceiling_hz: float = PITCH_CEILING_HZ
) -> Measures:
    """Returns the measures of a wave at 16 kHz, whose pitch is searched for in this range."""
    wave = wave.astype(float) - wave.mean(dtype=float)
    contour = pitch_contour(wave, floor_hz, ceiling_hz)
    voiced = contour.pitch_hz[np.isfinite(contour.pitch_hz)]
    units = _units(wave, is_voiced=len(voiced) >= _LEAST_VOICED)
    lengths, pauses = units[:, 1] - units[:, 0], units[1:, 0] - units[:-1, 1]
    power = np.square(wave).mean()
    values: dict[str, float | str | None] = dict.fromkeys(MEASURES)
    values |= {
        "duration_s": len(wave) / RATE,
        "voiced_percent": 100 * len(voiced) / max(len(contour.pitch_hz), 1),
        "level_db": 10 * np.log10(power) if power else None,
        "units": len(units),
        "unit_s": lengths.mean() if len(units) else None,
        "pauses": len(pauses),
        "pause_s": pauses.mean() if len(pauses) else None,
    }
    if len(voiced) >= _LEAST_VOICED:
        values |= _pitch(voiced)
        values |= _melody(contour, *units[lengths.argmax()])
        values |= _voice_quality(wave, contour, floor_hz)
    return {name: _rounded(value) for name, value in values.items()}  # type: ignore[return-value]


def _rounded(value: float | str | None) -> float | str | None:
    return round(float(value), 3) if isinstance(value, float) else value


def _units(wave: np.ndarray, is_voiced: bool) -> np.ndarray:
    """Returns the start and end (units, 2) in seconds. A steady voice is one unit."""
    is_loud = framing.loud_units(framing.levels_db(wave))
    regions = framing.regions_of(np.where(is_loud, 0, 1), 0, 1)
    spans = [(region.start, region.stop) for region in regions]
    if is_voiced and not spans:
        spans = [(0, len(wave))]
    return np.reshape(spans, (-1, 2)) / RATE


def _pitch(voiced_hz: np.ndarray) -> dict[str, float]:
    low, high = np.percentile(voiced_hz, _RANGE_PERCENTILES)
    return {
        "pitch_median_hz": np.median(voiced_hz),
        "pitch_mean_hz": voiced_hz.mean(),
        "pitch_sd_hz": voiced_hz.std(ddof=1),
        "pitch_low_hz": low,
        "pitch_high_hz": high,
        "pitch_range_st": 12 * np.log2(high / low),
        "hyperphonation_percent": 100 * (voiced_hz > _HYPERPHONATION_HZ).mean(),
    }


def _melody(contour: Contour, start_s: float, end_s: float) -> dict[str, float | str]:
    """Returns the median pitch in each third of a unit's voiced frames, and the shape they make."""
    times_s, pitch_hz = contour
    voiced = pitch_hz[(start_s <= times_s) & (times_s <= end_s) & np.isfinite(pitch_hz)]
    if len(voiced) < _LEAST_FOR_MELODY:
        return {}
    thirds = [np.median(third) for third in np.array_split(voiced, 3)]
    first, second = np.diff(12 * np.log2(thirds))
    if min(first, -second) > _MELODY_STEP_ST:
        shape = "rising-falling"
    elif min(-first, second) > _MELODY_STEP_ST:
        shape = "falling-rising"
    elif abs(first + second) > _MELODY_STEP_ST:
        shape = "rising" if first + second > 0 else "falling"
    else:
        shape = "flat"
    names = ("pitch_start_hz", "pitch_middle_hz", "pitch_end_hz")
    return {"melody": shape, **dict(zip(names, thirds, strict=True))}


def _voice_quality(wave: np.ndarray, contour: Contour, floor_hz: float) -> dict[str, float | None]:
    stretches = [
        cycles.pulses(wave, contour.times_s[first:last], contour.pitch_hz[first:last])
        for first, last, _ in framing.runs(np.isnan(contour.pitch_hz).astype(int), 1)
    ]
    jitter, shimmer = cycles.jitter_and_shimmer(wave, stretches)
    return {
        "hnr_db": harmonicity_db(wave, floor_hz),
        "jitter_percent": jitter,
        "shimmer_percent": shimmer,
    }
