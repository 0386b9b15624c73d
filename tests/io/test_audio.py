import socket
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as draw

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.windowing import clips_of_file, cut
from cryloop_platform.io import audio
from tests.support.audio import encode, tone


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_s16le", 44_100, 2),
        ("a.wav", "pcm_s24le", 96_000, 2),
        ("a.wav", "pcm_s32le", 48_000, 1),
        ("a.wav", "pcm_f32le", 16_000, 1),
        ("a.wav", "pcm_u8", 8000, 1),
        ("a.wav", "adpcm_ms", 22_050, 1),
        ("a.wav", "adpcm_ima_wav", 8000, 2),
        ("a.flac", "flac", 44_100, 2),
        ("a.mp3", "libmp3lame", 44_100, 2),
        ("a.ogg", "libopus", 48_000, 1),
        ("a.m4a", "aac", 44_100, 2),
        ("a.wma", "wmav2", 44_100, 2),
        ("a.3gp", "aac", 16_000, 1),
        ("a.caf", "adpcm_ima_qt", 8000, 1),
        ("a.aiff", "pcm_s16be", 44_100, 2),
        ("film.mp4", "aac", 48_000, 2),
    ],
)
def test_every_format_gives_mono_16_khz_of_the_right_length_pitch_and_level(
    tmp_path, name, codec, rate, channels
):
    path = encode(tmp_path / name, [tone(rate)] * channels, rate, codec, with_video="film" in name)
    wave = audio.load(path.rename(tmp_path / f"é #1 50% &:{name.upper()}"))
    assert abs(len(wave) - 16_000) <= (0 if codec.startswith(("pcm", "flac")) else 2100)
    assert np.abs(np.fft.rfft(wave[4000:12_000])).argmax() == 220
    assert wave[4000:12_000].std() == pytest.approx(0.354, rel=0.08)


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.wav", [tone(16_000)], 16_000, "pcm_s16le")
    clean = audio.load(path)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "bébé".encode("latin-1")))
    assert np.array_equal(audio.load(path), clean)


def test_channels_are_averaged(tmp_path):
    path = encode(tmp_path / "a.wav", [tone(16_000), np.zeros(16_000)], 16_000, "pcm_f32le")
    assert np.allclose(audio.load(path), tone(16_000) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame")]
)
def test_a_span_is_the_same_audio_however_it_is_reached(tmp_path, name, codec):
    path = encode(
        tmp_path / name,
        np.random.default_rng(0).uniform(-0.3, 0.3, (2, 44_100 * 35)),
        44_100,
        codec,
    )
    whole = audio.load(path)
    spans = [(333_333, 350_000), (340_001, 341_000), (530_000, 560_000)]
    for first in range(3):
        for (start, stop), wave in zip(
            spans[first:], audio.read_spans(path, spans[first:]), strict=True
        ):
            assert np.allclose(wave, whole[start:stop], atol=1e-5)


@pytest.mark.slow
def test_a_long_recording_is_never_held_whole(tmp_path):
    audio.write_wav(str(path := tmp_path / "night.wav"), tone(16_000, 1800))
    tracemalloc.start()
    assert sum(len(wave) for _, wave in clips_of_file(path, ClipSettings())) == 1800 * 16_000
    assert tracemalloc.get_traced_memory()[1] < 8 * 2**20  # the whole would be 110 MiB
    tracemalloc.stop()


@settings(derandomize=True, deadline=None)
@given(draw.integers(640, 2_000_000), draw.floats(0.04, 30), draw.floats(0.1, 1))
def test_windows_cover_a_recording_and_are_neither_too_short_nor_too_long(
    samples, window_s, hop_share
):
    spans = cut(0, samples, ClipSettings(window_s=window_s, hop_s=max(window_s * hop_share, 0.04)))
    starts, stops = np.array(spans).T
    assert starts[0] == 0 and stops[-1] == samples and (starts[1:] <= stops[:-1]).all()
    assert (stops - starts).min() >= 640 and (stops - starts).max() <= 30 * 16_000


@pytest.mark.parametrize("name", ["list.m3u8", "list.wav", "list.mp3"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
)
def test_a_file_cannot_make_cryloop_fetch_an_address(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (path := tmp_path / name).write_text(
            text.format(f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp3")
        )
        with pytest.raises(audio.UnreadableAudio):
            audio.inspect(path)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_audio_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    path = encode(tmp_path / "slow.wav", [np.zeros(73 * 3600)], 1, "pcm_u8")
    with pytest.raises(audio.UnreadableAudio, match="72 hours"):
        audio.inspect(path)
