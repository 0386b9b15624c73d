"""Which annotation file labels which recording."""

import pytest

from cryloop import Project
from cryloop_platform.io import annotations
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest


@pytest.fixture
def ward(tmp_path):
    for name in ("A/1.wav", "B/1.wav", "C/1.wav", "C/2.wav"):
        noise(tmp_path / "audio" / name)
    return Project.init(tmp_path / "ward", ["cry", "not_cry"])


def annotate(path, label="cry"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"0.2\t0.6\t{label}\n")


def ingest(project, folder=None):
    home = project.folder.parent
    return project.ingest(
        home / "audio", infant_from="folder", annotations=folder and home / folder
    )


@pytest.mark.parametrize(
    ("name", "labelled"),
    [
        ("A/1.txt", [("1.wav", "A")]),
        ("b/second pass/1.txt", [("1.wav", "B")]),
        ("2.txt", [("2.wav", "C")]),
        ("A/2.txt", []),
        ("1.txt", []),
    ],
)
def test_a_file_labels_its_own_recording_and_no_namesake(tmp_path, ward, name, labelled):
    annotate(tmp_path / "marks" / name)
    result = ingest(ward, "marks")
    assert [row[:2] for row in exported(ward)] == labelled
    told = " ".join(text for row in result["skipped"] + result["remarks"] for text in row.values())
    assert (name in told) == (not labelled)


def test_earlier_folders_of_annotations_go_on_counting(tmp_path, ward):
    annotate(tmp_path / "first/A/1.txt")
    annotate(tmp_path / "first/B/1.txt")
    annotate(tmp_path / "second/B/1.txt", "not_cry")
    for folder in ("first", "second", None):
        ingest(ward, folder)
    assert [row[1:3] for row in exported(ward)] == [("A", "cry"), ("B", "not_cry")]
    (tmp_path / "first/A/1.txt").unlink()
    assert ingest(ward)["withdrawn"]["labels"] == 1


def test_a_file_with_no_marks_gives_unlabelled_clips(tmp_path, ward):
    annotations.write(tmp_path / "audio/A/1.TextGrid", [], 1)
    result = ingest(ward)
    assert (result["clips"], result["labels"]) == (4, 0)
    assert "marks nothing" in result["remarks"][0]["reason"]


def test_an_edit_counts_whichever_source_the_file_is_next_read_through(tmp_path, ward):
    annotate(marks := tmp_path / "audio/A/1.txt")
    ingest(ward)
    manifest = write_manifest(tmp_path / "m.csv", [("audio/A/1.wav", "A", "")])
    marks.write_text("0.25\t0.75\tnot_cry\n")
    ward.ingest(manifest)
    assert exported(ward) == [("1.wav", "A", "not_cry", 0.25, 0.75)]
    marks.unlink()
    ingest(ward)
    assert exported(ward) == [] and ward.status()["clips"] == 4
