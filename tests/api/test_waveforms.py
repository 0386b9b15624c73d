"""`embed` takes waveforms, and gives what it gives for their files."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import cryloop
from cryloop import UserError
from cryloop_platform.io import audio


@pytest.fixture
def embed(tiny_encoders):
    encoder = tiny_encoders["whisper"]
    return functools.partial(
        cryloop.embed, encoder=encoder, layer=1, pooling="mean", precision="float32"
    )


def noise(*shape):
    return np.random.default_rng(0).integers(-9000, 9000, shape).astype(np.int16)


@pytest.mark.slow
def test_a_waveform_gives_the_vector_of_its_file(embed, tmp_path):
    import torch

    stereo, long = noise(44_100, 2), noise(12 * 8000)
    wavfile.write(tmp_path / "stereo.wav", 44_100, stereo)
    wavfile.write(tmp_path / "long.wav", 8000, long)
    expected = embed([tmp_path / "stereo.wav", tmp_path / "long.wav"])
    assert not np.allclose(*expected, atol=1e-2)
    tensor = torch.tensor(stereo.T / 2**15, requires_grad=True)
    for given, rate, rows in [
        ([(stereo, 44_100), long], 8000, [0, 1]),
        ([tmp_path / "long.wav", tensor], 44_100, [1, 0]),
        ((tensor, 44_100), None, [0]),
        (stereo, 44_100, [0]),
        (long / 2**15, 8000, [1]),
        (np.stack([long] * 3), 8000, [1, 1, 1]),
    ]:
        np.testing.assert_allclose(embed(given, sample_rate=rate), expected[rows], atol=1e-4)

    spans = pd.DataFrame({"path": tmp_path / "long.wav", "start": [2, 0], "end": [3, 1]})
    wave = audio.load(tmp_path / "long.wav")
    cut_out = embed([wave[32_000:48_000], wave[:16_000]], sample_rate=16_000)
    np.testing.assert_allclose(embed(spans), cut_out, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "rate", "message"),
    [
        ([np.zeros(8000)], None, "needs its rate"),
        ([np.zeros(8000)], 16, "sample_rate must be"),
        ([np.zeros(8000), np.zeros(100)], 8000, "Waveform 1 has 100 samples"),
        ([np.full(8000, np.nan)], 8000, "NaN"),
        ([noise(8000).astype(float)], 8000, "full scale"),
        ([noise(8000).astype(np.int64)], 8000, "int16 or int32"),
        ([np.zeros((80, 300))], 8000, "not mono or stereo"),
        ({"array": np.zeros(8000)}, 8000, "not a dict"),
        (None, None, "paths or waveforms"),
    ],
)
@pytest.mark.slow  # for importing torch
def test_what_is_no_waveform_is_refused(given, rate, message):
    with pytest.raises(UserError, match=message):
        cryloop.embed(given, sample_rate=rate)
