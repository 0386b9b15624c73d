import shutil

import numpy as np
import pytest

from cryloop import Project, UserError, measure
from cryloop_platform.io.audio import RATE, write_wav
from cryloop_platform.io.tables import read_table
from tests.support.audio import tone
from tests.support.projects import write_manifest

HEADER = "path,infant,label,split"


def cries(path, hz, count=2):
    """Calls of 0.5 s, each after a pause of 0.3 s."""
    pause = np.zeros(round(0.3 * RATE))
    write_wav(str(path), np.concatenate([*[pause, tone(RATE, 0.5, hz)] * count, pause]))
    return path.name


@pytest.fixture
def ward(tmp_path):
    rows = [
        (cries(tmp_path / "a1.wav", 400), "anna", "healthy", "train"),
        (cries(tmp_path / "a2.wav", 420), "Anna", "healthy", "train"),
        (cries(tmp_path / "a3.wav", 500), "anna", "healthy", "train"),
        (cries(tmp_path / "b.wav", 1200), "=ben", "sick", "train"),
        (cries(tmp_path / "c.wav", 700), "cleo", "sick", "test"),
    ]
    return write_manifest(tmp_path / "ward.csv", rows, HEADER)


def column(rows, name):
    return [row[name] for row in rows]


def test_by_infant_and_by_label_without_the_test_infants(ward, cli):
    out = ward.parent / "infants.csv"
    result = cli("measure", ward, "--by", "infant", "--out", out, "--json")
    assert column(result["measures"], "count") == [3, 1, 1]
    pitches = column(result["measures"], "pitch_median_hz")
    assert pitches == pytest.approx([420, 1200, 700], abs=1)
    assert column(result["by_label"], "pitch_median_hz") == pitches[:2]
    assert [row.cells["infant"] for row in read_table(out, "infant")] == ["anna", "=ben", "cleo"]
    assert "'=ben" in out.read_text()
    assert "Test infants are left out" in cli("measure", ward)


def test_units_are_found_across_the_windows_of_a_long_file(tmp_path):
    cries(path := tmp_path / "night.wav", 450, count=15)
    assert len(measure(path)["measures"]) == 2
    units = measure(path, units=True)["measures"]
    assert column(units, "start") == pytest.approx(0.3 + 0.8 * np.arange(15), abs=0.021)
    assert column(units, "pause_s")[:-1] == pytest.approx([0.3] * 14, abs=0.021)
    assert units[-1]["pause_s"] is None
    assert set(column(units, "infant")) == {""}  # never guessed


def test_given_spans_are_the_units_and_what_is_left_is_said(ward):
    rows = [
        ("a1.wav", "anna", "second", 1.1, 1.6),
        ("a1.wav", "anna", "first", 0.3, 0.7),
        ("a1.wav", "anna", "late", 8, 9),
        ("gone.wav", "anna", "first", 0, 1),
    ]
    spans = write_manifest(ward.parent / "spans.csv", rows, "path,subject,label,start,end")
    result = measure(spans, units=True)
    assert [
        (r["infant"], r["label"], r["duration_s"], r["pause_s"]) for r in result["measures"]
    ] == [
        ("anna", "first", 0.4, 0.4),
        ("anna", "second", 0.5, None),
    ]
    assert len(result["skipped"]) == 2


def test_a_project_gives_the_same_figures_and_forget_reaches_them(ward):
    project = Project.init(ward.parent / "project", ["healthy", "sick"])
    project.ingest(ward)
    out = project.folder / "measures.csv"
    own = project.measure(out, units=True)["measures"]
    for name in ("start", "label", "split", "pitch_mean_hz"):
        assert column(own, name) == column(measure(ward, units=True)["measures"], name)
    project.forget("anna")
    assert {row.cells["infant"] for row in read_table(out, "path")} == {"=ben", "cleo"}


def test_a_region_project_measures_what_was_marked(tmp_path):
    (audio := tmp_path / "anna").mkdir()
    cries(audio / "a.wav", 400)
    (audio / "a.txt").write_text("0.3\t0.8\tEXP\n1.2\t1.5\tINSP\n")
    project = Project.init(tmp_path / "project", ["EXP", "INSP"], "region")
    project.ingest(
        write_manifest(tmp_path / "m.csv", [("anna/a.wav", "anna")], "path,infant"),
        annotations=audio,
    )
    rows = measure(project=project.folder)["measures"]
    assert [(row["label"], row["duration_s"]) for row in rows] == [("EXP", 0.5), ("INSP", 0.3)]


def test_mistakes_are_refused_and_no_file_is_lost(ward):
    shutil.copy(ward, kept := ward.parent / "kept.csv")
    for source, options, words in [
        (ward, {"pitch_floor": 900, "pitch_ceiling": 600}, "--pitch-floor"),
        (ward, {"by": "infants"}, "Did you mean 'infant'"),
        (ward, {"out": ward}, "so it stays"),
        (ward.parent / "a1.wav", {"by": "infant"}, "never guesses"),
        (None, {"project": ward.parent}, "no project"),
    ]:
        with pytest.raises(UserError, match=words):
            measure(source, **options)
    assert ward.read_text() == kept.read_text()
