"""`predict` and `segment` on manifests with spans, and on files that are not quite in order."""

import csv

import numpy as np
import pytest

from cryloop import UserError, predict
from cryloop.serving.segment import segment
from cryloop_platform.io import audio
from tests.support import first_release
from tests.support.audio import noise
from tests.support.containers import beep, hiss, recorded


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return first_release.unpack(tmp_path_factory.mktemp("study")) / "model"


@pytest.fixture
def odd(tmp_path):
    """A sound file, one that changes its rate, a half-copied one, and one that is no audio."""
    folder = noise(tmp_path / "in/good.wav").parent
    parts = [
        recorded(tmp_path / "a.mp3", hiss(1, rate), rate, "libmp3lame").read_bytes()
        for rate in (44_100, 48_000)
    ]
    (folder / "joined.mp3").write_bytes(b"".join(parts))
    (folder / "half.wav").write_bytes((folder / "good.wav").read_bytes()[:16_000])
    (folder / "junk.wav").write_bytes(b"junk" * 100)
    return folder


def names(rows):
    return {row["path"].rsplit("/", 1)[-1] for row in rows}


def test_one_file_never_stops_predict_or_segment(model, odd, tmp_path):
    predicted, segmented = predict(model, odd), segment(odd, tmp_path / "units.csv")
    assert names(predicted["predictions"]) == {"good.wav", "joined.mp3", "half.wav"}
    assert segmented["recordings"] == 3
    for result in (predicted, segmented):
        assert names(result["skipped"]) == {"junk.wav"}
        assert names(result["remarks"]) == {"half.wav", "joined.mp3"}


def test_a_unit_after_a_gap_is_where_a_player_shows_it(tmp_path):
    path = recorded(tmp_path / "call.mp4", beep(6, 16_000, 4), 16_000, "aac", gap=(2, 2))
    segment(path, tmp_path / "units.csv")
    (unit,) = csv.DictReader((tmp_path / "units.csv").read_text().splitlines())
    assert (float(unit["start"]), float(unit["end"])) == pytest.approx((6, 7), abs=0.1)


def test_predict_classifies_the_spans_of_a_manifest(model, tmp_path):
    wave = beep(14, 16_000, 11)[0]
    audio.write_wav(str(tmp_path / "night.wav"), wave)
    audio.write_wav(str(tmp_path / "part.wav"), wave[11 * 16_000 : 12 * 16_000])
    (manifest := tmp_path / "m.csv").write_text(
        "Ton,onset,offset\nnight.wav,11,12\nnight.wav,0:02,0:02.5\nnight.wav,13,20\npart.wav,,\n"
    )
    result = predict(model, manifest, out=tmp_path / "out.csv", columns={"path": "Ton"})
    early, late, part = result["predictions"]
    assert [(row["start"], row["end"]) for row in (early, late)] == [(2, 2.5), (11, 12)]
    assert np.isclose(late["p_cry"], part["p_cry"], atol=1e-4) and late["p_cry"] != early["p_cry"]
    assert [row["reason"] for row in result["skipped"]] == [
        "the span ends at 20 s, and the audio at 14 s"
    ]


def test_predictions_that_a_person_corrected_are_not_replaced(model, tmp_path):
    path, out = noise(tmp_path / "a.wav"), tmp_path / "out.csv"
    for _ in range(2):
        predict(model, path, out=out)
    out.write_text(corrected := out.read_text() + "b.wav,0,1,cry\n")
    with pytest.raises(UserError, match="changed by someone else"):
        predict(model, path, out=out)
    assert out.read_text() == corrected
