"""Every reader gives the same samples for the same span, and damage costs only its own part."""

import numpy as np
import pytest

from cryloop_platform.io import audio
from cryloop_platform.io.audio import RATE
from tests.support.containers import beep, copied, hiss, loud_span_s, recorded

UNTIMED = [
    ("a.wav", "pcm_s16le", 44_100),
    ("a.wav", "pcm_u8", 8000),
    ("a.wav", "pcm_mulaw", 8000),
    ("a.wav", "adpcm_ima_wav", 8000),
    ("a.w64", "pcm_s24le", 22_050),
    ("a.aiff", "pcm_s16be", 11_025),
    ("a.au", "pcm_s16be", 8000),
    ("a.caf", "pcm_s16le", 22_050),
    ("a.caf", "adpcm_ima_qt", 8000),
    ("a.flac", "flac", 44_100),
    ("a.mp3", "libmp3lame", 22_050),
    ("a.aac", "aac", 16_000),
]
TIMED = [
    ("a.oga", "flac", 22_050),
    ("a.ogg", "libopus", 8000),
    ("a.m4a", "aac", 16_000),
    ("a.m4a", "alac", 8000),
    ("a.3gp", "aac", 8000),
    ("a.mov", "pcm_s16le", 22_050),
    ("a.mkv", "pcm_s16le", 44_100),
    ("a.mkv", "flac", 8000),
    ("a.webm", "libopus", 8000),
    ("a.wma", "wmav2", 22_050),
    ("a.avi", "pcm_s16le", 8000),
]


def assert_one_timeline(path):
    whole = audio.load(path)
    assert audio.inspect(path).samples == len(whole)
    assert np.array_equal(np.concatenate(list(audio.blocks(path, 0.2))), whole)
    for start in (100, 35_001, len(whole) * 2 // 3, len(whole) - 3000):
        (wave,) = audio.read_spans(path, [(start, start + 8000)])
        np.testing.assert_allclose(wave, whole[start : start + 8000], atol=1e-5)
    return whole


@pytest.mark.parametrize(("name", "codec", "rate"), UNTIMED + TIMED)
def test_a_span_is_that_part_of_the_whole_in_every_container(tmp_path, name, codec, rate):
    path = recorded(tmp_path / name, hiss(6, rate, 2), rate, codec)
    assert len(assert_one_timeline(path)) / RATE == pytest.approx(6, abs=0.3)
    assert audio.inspect(path).remarks == ()


@pytest.mark.parametrize(("name", "codec", "rate"), TIMED[:-1])
def test_sound_that_starts_late_starts_the_timeline(tmp_path, name, codec, rate):
    path = recorded(tmp_path / name, beep(6, rate, 4), rate, codec, start_s=1.5)
    assert loud_span_s(assert_one_timeline(path)) == pytest.approx((4, 5), abs=0.15)
    assert audio.inspect(path).remarks == ()


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.mkv", "pcm_u8"), ("a.mkv", "flac"), ("a.webm", "libopus")],
)
def test_a_gap_in_the_times_is_silence(tmp_path, name, codec):
    path = recorded(tmp_path / name, beep(6, RATE, 4), RATE, codec, gap=(2, 2))
    whole = assert_one_timeline(path)
    assert loud_span_s(whole) == pytest.approx((6, 7), abs=0.05)
    assert not whole[round(2.5 * RATE) : round(3.5 * RATE)].any()
    assert "s of sound is missing" in audio.inspect(path).remarks[0]


def test_a_flac_trimmed_by_copying_starts_at_its_first_sample(tmp_path):
    source = recorded(tmp_path / "a.flac", beep(12, 44_100, 8), 44_100, "flac")
    path = copied(source, tmp_path / "b.flac", lambda time: time >= 4)
    assert loud_span_s(assert_one_timeline(path)) == pytest.approx((4, 5), abs=0.15)


@pytest.mark.parametrize("lengths", [(6, 6), (6, 6, 6), (3, 12), (12, 3)])
def test_flacs_joined_end_to_end_have_one_timeline(tmp_path, lengths):
    parts = [
        recorded(tmp_path / "part.flac", hiss(seconds, RATE) / place, RATE, "flac").read_bytes()
        for place, seconds in enumerate(lengths, 1)
    ]
    (path := tmp_path / "a.flac").write_bytes(b"".join(parts))
    assert len(assert_one_timeline(path)) / RATE == pytest.approx(sum(lengths), abs=0.3)


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac")])
def test_an_ordinary_lossless_file_is_entered_in_the_middle(tmp_path, monkeypatch, name, codec):
    path = recorded(tmp_path / name, hiss(20, RATE), RATE, codec)
    whole = audio.load(path)
    monkeypatch.delattr(audio, "_from_start")
    (wave,) = audio.read_spans(path, [(15 * RATE, 16 * RATE)])
    assert np.array_equal(wave, whole[15 * RATE : 16 * RATE])


@pytest.mark.parametrize(("rate", "channels"), [(48_000, 1), (44_100, 2)])
def test_an_mp3_may_change_its_rate_or_channels(tmp_path, rate, channels):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    first = recorded(tmp_path / "1.mp3", hiss(3, 44_100) / 100, 44_100, "libmp3lame", **bare)
    sound = beep(3, rate, 1).repeat(channels, axis=0)
    second = recorded(tmp_path / "2.mp3", sound, rate, "libmp3lame", **bare)
    (path := tmp_path / "a.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    assert loud_span_s(assert_one_timeline(path)) == pytest.approx((4, 5), abs=0.15)


@pytest.mark.parametrize("filler", [b"\0", b"\x55"])
@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.oga", "flac")],
)
def test_damage_in_the_middle_leaves_the_rest_at_its_time(tmp_path, name, codec, filler):
    path = recorded(tmp_path / name, beep(12, RATE, 10), RATE, codec)
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + filler * 4000 + content[middle + 4000 :])
    assert loud_span_s(assert_one_timeline(path)) == pytest.approx((10, 11), abs=0.15)
    assert "of sound is missing" in " ".join(audio.inspect(path).remarks)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", "pcm_s16le"), ("a.aiff", "pcm_s16be"), ("a.flac", "flac"), ("a.mp3", "libmp3lame")],
)
def test_a_half_copied_file_gives_its_half_and_a_remark(tmp_path, name, codec):
    path = recorded(tmp_path / name, hiss(10, RATE), RATE, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    assert len(assert_one_timeline(path)) / RATE == pytest.approx(5, abs=0.4)
    assert "cut short" in audio.inspect(path).remarks[-1]


@pytest.mark.parametrize(
    ("name", "codec", "rate", "options"),
    [
        ("a.ogg", "libopus", 48_000, {}),
        ("a.wma", "wmav2", RATE, {}),
        ("a.avi", "pcm_s16le", RATE, {}),
        ("a.aac", "aac", RATE, {}),
        *[("a.mp3", "libmp3lame", rate, {"write_xing": "0"}) for rate in (8000, 22_050, 44_100)],
    ],
)
def test_a_file_with_no_stated_length_shows_a_cut_by_its_sizes(
    tmp_path, name, codec, rate, options
):
    path = recorded(tmp_path / name, hiss(3, rate), rate, codec, **options)
    assert not audio.inspect(path).remarks
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in audio.inspect(path).remarks[-1]


@pytest.mark.parametrize(
    ("start", "frame"), [(b"#!AMR\n", b"\x3c" + bytes(31)), (b"#!AMR-WB\n", b"\x44" + bytes(60))]
)
def test_an_amr_file_shows_a_cut_inside_a_frame(tmp_path, start, frame):
    (path := tmp_path / "a.amr").write_bytes(start + frame * 50)
    assert not audio.inspect(path).remarks
    path.write_bytes(start + frame * 50 + frame[:9])
    assert "cut short" in audio.inspect(path).remarks[-1]


def test_padding_and_a_second_tag_cost_no_sound(tmp_path):
    part = recorded(tmp_path / "part.mp3", hiss(3, 44_100), 44_100, "libmp3lame").read_bytes()
    for content, seconds in ((part + bytes(600), 3), (part + part, 6)):
        (path := tmp_path / "a.mp3").write_bytes(content)
        assert audio.inspect(path).samples / RATE == pytest.approx(seconds, abs=0.15)
        assert "damaged frames" in audio.inspect(path).remarks[0]


def test_samples_that_are_not_numbers_count_as_silence(tmp_path):
    sound = beep(4, RATE, 2)
    sound[0, 100:200] = np.nan
    path = recorded(tmp_path / "a.wav", sound, RATE, "pcm_f32le")
    assert np.array_equal(assert_one_timeline(path), np.nan_to_num(sound[0]).astype(np.float32))
    assert "not numbers" in audio.inspect(path).remarks[0]


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, rate):
    left = beep(14, rate, 11.3)[0]
    path = recorded(tmp_path / "a.wav", [left, -left], rate, "pcm_s16le")
    assert loud_span_s(assert_one_timeline(path)) == pytest.approx((11.3, 12.3), abs=0.01)
    assert "cancel" in audio.inspect(path).remarks[0]
