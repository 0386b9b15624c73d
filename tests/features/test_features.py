"""Signals whose answers are known."""

import numpy as np
import pytest
import torch
from scipy import signal
from torchaudio import transforms

from cryloop_platform.features import augment, gfcc, harmonic
from cryloop_platform.features.spectral import IMAGES, MelPower, decibels
from tests.support.audio import tone

NOISE = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)


def test_gammatone_filters_are_even_on_the_erb_scale_and_find_a_tone():
    centres = gfcc.centre_frequencies()
    assert centres[[0, -1]] == pytest.approx([50, 8000])
    assert np.ptp(np.diff(21.4 * np.log10(1 + 0.00437 * centres))) < 1e-9
    for band in (6, 15, 28):
        assert gfcc.band_levels(tone(16_000, hz=centres[band])).mean(0).argmax() == band


def test_gain_moves_only_the_first_coefficient_and_white_noise_is_flat():
    quiet, loud = gfcc.gfcc(NOISE), gfcc.gfcc(10 * NOISE)
    assert loud - quiet == pytest.approx([np.sqrt(32)] + [0] * 12, abs=1e-4)
    assert np.abs(quiet[1:]).max() < 0.1


def test_the_harmonic_ratio_is_the_periodic_share_of_the_power():
    pure = tone(16_000, 2, hz=437)
    assert np.median(harmonic.harmonic_ratios(pure)) == pytest.approx(1, abs=0.002)
    assert harmonic.harmonic(NOISE)[0] < 0.2
    half_noise = pure + NOISE * pure.std() / NOISE.std()
    # A half, and the luck of a peak.
    assert harmonic.harmonic(half_noise)[1] == pytest.approx(0.55, abs=0.06)
    assert harmonic.harmonic(np.zeros(640)).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "shape", "row"),
    [("spectrogram", (129, 357), 16), ("mel", (128, 157), 42), ("mfcc", (128, 157), None)],
)
def test_images_have_the_papers_sizes(name, shape, row):
    windows = torch.tensor(np.array([tone(16_000, 5, 1000), np.zeros(80_000)]), dtype=torch.float32)
    images = IMAGES[name]()(windows)
    assert images.shape == (2, 1, *shape) and images.isfinite().all()
    assert torch.allclose(images[:1], IMAGES[name]()(windows[:1]), atol=1e-3)
    if row:
        assert (images[0].min(), images[0].max(), images[0, 0].mean(1).argmax()) == (0, 1, row)
    else:
        assert images[1, 0, 1:].abs().max() < 1e-3  # a flat spectrum has only its first coefficient


def test_the_mel_bands_are_torchaudios():
    plain = transforms.MelSpectrogram(
        16_000, 2048, hop_length=512, norm="slaney", mel_scale="slaney"
    )
    windows = torch.tensor(np.array([NOISE, NOISE / 100 + tone(16_000, 2)]), dtype=torch.float32)
    assert torch.allclose(decibels(MelPower()(windows)), decibels(plain(windows)), atol=0.02)


def test_pitch_moves_by_semitones_and_keeps_the_length():
    shifted = [
        augment.pitch(tone(16_000, hz=800).astype(np.float32), np.random.default_rng(seed))
        for seed in range(30)
    ]
    assert {len(wave) for wave in shifted} == {16_000}
    peaks_hz = [np.abs(np.fft.rfft(wave)).argmax() for wave in shifted]
    assert {round(12 * np.log2(hz / 800)) for hz in peaks_hz} == {-2, -1, 1, 2}


@pytest.mark.parametrize(("colour", "slope"), [("white", 0), ("pink", -1), ("brown", -2)])
def test_noise_has_its_colour(colour, slope):
    added = augment.CHANGES[colour](NOISE, np.random.default_rng(0)) - NOISE
    hz, power = signal.welch(added, 16_000, nperseg=1024)
    assert np.polyfit(np.log(hz[5:-5]), np.log(power[5:-5]), 1)[0] == pytest.approx(slope, abs=0.1)
    assert 10 <= 20 * np.log10(NOISE.std() / added.std()) <= 30


def test_an_onset_quietens_the_start_and_keeps_the_rest():
    changed = augment.onset(NOISE, np.random.default_rng(0))
    start = np.argmax(changed == NOISE)
    assert 0 < start <= 0.6 * len(NOISE) and np.array_equal(changed[start:], NOISE[start:])
    assert 0 < changed[:start].std() < 0.06 * NOISE.std()


def test_each_change_has_its_chance_and_works_on_40_ms():
    rng = np.random.default_rng(0)
    was_changed = [augment.augmented(NOISE, ["gain"], 0.2, rng) is not NOISE for _ in range(2000)]
    assert np.mean(was_changed) == pytest.approx(0.2, abs=0.03)
    changed = augment.augmented(NOISE[:640], list(augment.CHANGES), 1, rng)
    assert changed.shape == (640,) and np.isfinite(changed).all()
