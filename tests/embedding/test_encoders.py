import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from cryloop import UserError, embed
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.embedder import Embedder, padded
from cryloop_platform.embedding.encoders import load_encoder
from cryloop_platform.io import audio
from cryloop_platform.system.precision import machine
from tests.support.audio import noise_wave

WAVES = [noise_wave(samples) for samples in (640, 1001, 7777, 16_000, 16_001)]


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


@pytest.mark.parametrize("family", ["wav2vec2", "wav2vec2-large", "hubert", "wavlm"])
@pytest.mark.parametrize("layers", [1, 2])
@torch.no_grad()
def test_a_padded_batch_gives_what_transformers_gives_clip_by_clip(tiny_encoders, family, layers):
    plain = transformers.AutoModel.from_pretrained(tiny_encoders[family])
    ours = load_encoder(str(tiny_encoders[family]), layers)
    features, frames = ours.front(*padded(WAVES))
    states = ours.states(features, frames)
    assert len(states) == layers + 1
    for row, wave in enumerate(WAVES):
        values = transformers.Wav2Vec2FeatureExtractor()(
            wave, sampling_rate=16_000, return_tensors="pt"
        ).input_values
        output = plain(values, output_hidden_states=True)
        for state, expected in zip(
            states, [*output.hidden_states[:2], output.last_hidden_state], strict=False
        ):
            assert torch.allclose(state[row, : frames[row]].cpu(), expected[0], atol=2e-3)


@torch.no_grad()
def test_whisper_gives_what_transformers_gives_on_30_seconds(tiny_encoders):
    wave = np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32)
    wave[-400:] = 0  # transformers mirrors the end, and we follow it with silence
    plain = transformers.WhisperModel.from_pretrained(tiny_encoders["whisper"])
    ours = load_encoder(str(tiny_encoders["whisper"]), 1)
    mel = transformers.WhisperFeatureExtractor()(
        wave, sampling_rate=16_000, return_tensors="pt"
    ).input_features
    expected = plain.encoder(mel, output_hidden_states=True).hidden_states[1]
    assert torch.allclose(ours.states(*ours.front(*padded([wave])))[1].cpu(), expected, atol=2e-3)


@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "wav2vec2-large", "hubert", "wavlm"])
@pytest.mark.parametrize("form", ["float32", "bfloat16", "int8"])
def test_an_embedding_does_not_depend_on_its_batch(tiny_encoders, family, form):
    embedder = Embedder(
        EncoderSettings(name=str(tiny_encoders[family]), layers=[0, 2], precision=form)
    )
    together = dict(embedder.vectors(enumerate(WAVES)))
    for row, wave in enumerate(WAVES):
        ((_, alone),) = embedder.vectors([(0, wave)])
        assert np.allclose(alone, together[row], atol=2e-4 if form == "float32" else 0.06)


@pytest.mark.parametrize(
    "options", [{}, {"encoder": "facebook/wav2vec2-base-960h", "layer": 12, "pooling": "mean"}]
)
def test_the_fast_path_agrees_with_float32_on_real_weights(data, options):
    paths = (
        sorted((data / "cries/audio").iterdir())[:3]
        + sorted((data / "digits/audio").iterdir())[::500]
    )
    plain, auto, int8 = (
        np.asarray(embed(paths, precision=name, **options)) for name in ("float32", "auto", "int8")
    )
    assert cosines(plain, auto).mean() > 0.98
    assert cosines(plain, int8).mean() > 0.98
    assert (plain != int8).any()
    assert not machine().has_bfloat16 or cosines(plain, auto).min() > 0.98


def test_embed_names_what_is_not_the_path_of_a_file(tmp_path):
    with pytest.raises(UserError, match="item 1 is of type float"):
        embed(["a.wav", np.nan])
    with pytest.raises(UserError, match="needs its rate"):
        embed([np.zeros(100)])
    with pytest.raises(UserError, match="is a folder"):
        embed(tmp_path)


def test_embed_gives_one_row_a_file(tmp_path, manifest, tiny_encoders, real_weights):
    audio.write_wav(str(tmp_path / "long.wav"), np.tile(WAVES[3], 65))
    paths = [*sorted(manifest.parent.glob("audio/infant000/*")), tmp_path / "long.wav"]
    X = embed(paths)
    views = tuple(f"layer{n}" for n in range(6))
    assert X.shape == (5, 6144) and X[[0, 4]].views == X[1:].views == views
    assert (X[[4, 0]].half_differences == X.half_differences[[4, 0]]).all()
    plain = embed(paths, layer=2)
    assert type(plain) is np.ndarray and cosines(plain, X.named("layer2")).min() > 0.999
    assert embed(paths[0], tiny_encoders["hubert"], 1, "mean").shape == (1, 32)
    with pytest.raises(UserError, match="has no layer 9"):
        embed(paths, tiny_encoders["hubert"], 9)
    with pytest.raises(UserError, match=r"missing\.wav"):
        embed([tmp_path / "missing.wav"], tiny_encoders["hubert"], 1)


def test_missing_weights_are_an_error_and_never_random(tmp_path, tiny_encoders):
    folder = shutil.copytree(tiny_encoders["wavlm"], tmp_path / "damaged")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {name: value for name, value in weights.items() if "layers.1." not in name},
        folder / "model.safetensors",
    )
    with pytest.raises(UserError, match="lacks"):
        load_encoder(str(folder))
    for name in (tmp_path, tmp_path / "no" / "such"):
        with pytest.raises(UserError, match="Cannot load the weights"):
            load_encoder(str(name))


@torch.no_grad()
def test_a_batch_norm_before_the_positions_does_not_hear_the_padding(tiny_encoders, tmp_path):
    config = transformers.AutoConfig.from_pretrained(
        tiny_encoders["hubert"], conv_pos_batch_norm=True
    )
    plain = transformers.AutoModel.from_config(config).eval()
    norm = plain.encoder.pos_conv_embed.batch_norm
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        values.uniform_(0.5, 2)
    plain.save_pretrained(tmp_path)
    ours = load_encoder(str(tmp_path))
    features, frames = ours.front(*padded(WAVES))
    together = ours.states(features, frames)[-1].cpu()
    for row, wave in enumerate(WAVES):
        values = torch.from_numpy((wave - wave.mean()) / wave.std())[None]
        alone = plain(values).last_hidden_state[0]
        assert torch.allclose(together[row, : frames[row]], alone, atol=2e-3)


def test_a_checkpoint_with_only_a_bin_file_starts_no_conversion(
    tiny_encoders, tmp_path, monkeypatch
):
    folder, weights = tiny_encoders["hubert"], tmp_path / "pytorch_model.bin"
    torch.save(load_file(folder / "model.safetensors"), weights)
    threads = []

    def on_the_hub(name, filename, **options):
        return str(weights) if filename == weights.name else None

    loading = transformers.modeling_utils
    monkeypatch.setattr(loading, "cached_file", on_the_hub)
    monkeypatch.setattr(loading, "has_file", lambda *args, **options: False)
    monkeypatch.setattr(loading, "is_offline_mode", lambda: False)
    monkeypatch.setattr(loading, "Thread", lambda **thread: threads.append(thread) or Mock())

    def resolve():
        loading._get_resolved_checkpoint_files("made/up", None, None, None, None, False)

    resolve()
    assert not threads
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    resolve()
    assert len(threads) == 1  # so it is cryloop's switch that holds the thread back
