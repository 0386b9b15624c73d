import numpy as np
import pytest

from cryloop.measures.pitch import pitch_contour
from cryloop.measures.voice import MEASURES, Measures, measure_wave
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE, load
from tests.support.audio import noise_wave, tone
from tests.support.praat import praat_measures


def glide(*pitches_hz, seconds=0.6):
    """A voice with three harmonics, whose pitch passes through these values."""
    time = np.linspace(0, len(pitches_hz) - 1, round(seconds * RATE))
    phase = 2 * np.pi * np.cumsum(np.interp(time, range(len(pitches_hz)), pitches_hz)) / RATE
    return sum(0.2 / n * np.sin(n * phase) for n in (1, 2, 3))


def pulse_train(periods, amplitudes):
    """A short resonance at the start of each period, which need not be whole samples."""
    since = np.arange(round(periods.sum()))[:, None] - np.cumsum(periods)
    return (np.exp(-np.square(since / 4)) * np.cos(since * 0.6)) @ amplitudes


@pytest.mark.parametrize("hz", [250, 450, 1100, 1800])
def test_pitch_is_found_over_the_whole_range_of_a_newborn(hz):
    measures = measure_wave(glide(hz, hz))
    assert measures["pitch_median_hz"] == pytest.approx(hz, rel=0.002)
    assert measures["hyperphonation_percent"] == (100 if hz > 1000 else 0)
    assert measures["jitter_percent"] < 0.3
    assert measures["hnr_db"] > 25


@pytest.mark.parametrize(
    ("pitches", "melody"),
    [
        ((400, 402), "flat"),
        ((350, 500), "rising"),
        ((500, 350), "falling"),
        ((350, 520, 350), "rising-falling"),
        ((520, 350, 520), "falling-rising"),
    ],
)
def test_melody(pitches, melody):
    assert measure_wave(glide(*pitches))["melody"] == melody


def test_jitter_and_shimmer_are_those_that_were_put_in():
    rng = np.random.default_rng(0)
    periods, amplitudes = 37.3 * rng.normal(1, 0.01, 300), 0.5 * rng.normal(1, 0.05, 300)
    measures = measure_wave(pulse_train(periods, amplitudes))
    for name, values in (("jitter_percent", periods), ("shimmer_percent", amplitudes)):
        put_in = 100 * np.abs(np.diff(values)).mean() / values.mean()
        assert measures[name] == pytest.approx(put_in, rel=0.1)


def test_harmonicity_is_the_ratio_that_was_put_in():
    voice = glide(430, 430)
    noise = np.random.default_rng(0).normal(0, voice.std() / 10**0.5, len(voice))
    assert measure_wave(voice + noise)["hnr_db"] == pytest.approx(10, abs=1)


def test_units_pauses_and_level():
    cry, pause = glide(400, 400), np.zeros(round(0.3 * RATE))
    measures = measure_wave(np.concatenate([pause, cry, pause, cry, pause, cry, pause]))
    assert (measures["units"], measures["pauses"]) == (3, 2)
    assert (measures["unit_s"], measures["pause_s"]) == pytest.approx((0.6, 0.3), abs=0.021)
    assert measures["voiced_percent"] == pytest.approx(60, abs=3)
    assert measure_wave(tone(RATE))["level_db"] == pytest.approx(-9.03, abs=0.01)


def test_loud_noise_has_no_pitch():
    assert np.isnan(pitch_contour(noise_wave(RATE)).pitch_hz).all()


@pytest.mark.parametrize("wave", [np.zeros(RATE), np.full(RATE, 0.3), noise_wave(640)])
def test_what_a_sound_lacks_is_none_and_never_zero(wave):
    measures = measure_wave(wave)
    assert list(measures) == list(MEASURES) == list(Measures.__annotations__)
    assert measures["pitch_median_hz"] is measures["jitter_percent"] is measures["melody"] is None
    assert measures["voiced_percent"] == 0


def test_real_cries_agree_with_praat(data):
    rows = [row for row in read_source(data / "cries/manifest.csv")[0] if row.label == "cry"]
    waves = [load(row.path) for row in rows[3::16]]
    pairs = [(measure_wave(wave), praat_measures(wave)) for wave in waves]
    limits = {
        "pitch_median_hz": 5,
        "pitch_low_hz": 10,
        "pitch_high_hz": 10,
        "voiced_percent": 4,
        "hnr_db": 1.5,
        "jitter_percent": 0.2,
        "shimmer_percent": 0.6,
        "level_db": 0.1,
    }
    for name, limit in limits.items():
        assert np.median([abs(ours[name] - praat[name]) for ours, praat in pairs]) < limit, name
