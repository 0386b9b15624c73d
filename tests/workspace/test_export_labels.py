"""Exports read back as what they were, replace their own stale files, and never a person's."""

import pytest

from cryloop import Project, UserError
from cryloop_platform.io import annotations
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.records import Answer, Region, Task
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest


def project_of(tmp_path, level, name="p"):
    """Returns a project with one recording of 30 s, which is six windows."""
    project = Project.init(tmp_path / name, ["cry", "babble"], level)
    if not (tmp_path / "in").exists():
        noise(tmp_path / "in/anna/take.wav", 30)
    return project


def ingest(project, *overrides, **options):
    project = Project(project.folder, overrides=overrides)
    return project.ingest(project.folder.parent / "in", infant_from="folder", **options)


def answer(project, start_s, said):
    """Answers the window from `start_s` with a class id, or with (start, end, class id) regions."""
    subject = project.corpus().subject(0)._replace(start=start_s * RATE, stop=(start_s + 5) * RATE)
    project.store.tasks.save([task := Task(subject, "train", 1)])
    if isinstance(said, int):
        new = Answer(task.key, "1", "eve", "class", said)
    else:
        regions = tuple(Region(start * RATE, end * RATE, c) for start, end, c in said)
        new = Answer(task.key, "1", "eve", "regions", None, regions)
    project.store.answers.record([*project.store.answers.all(), new])


def spans(project):
    return [row[2:] for row in exported(project)]


@pytest.mark.parametrize("window_s", [2, 7, 10])
@pytest.mark.parametrize("level", ["clip", "region"])
def test_an_answer_outlives_a_change_of_windows(tmp_path, level, window_s):
    ingest(project := project_of(tmp_path, level))
    for start in (0, 5, 10, 15):
        class_id = start % 2
        answer(project, start, class_id if level == "clip" else [(start + 1, start + 2, class_id)])
    before = spans(project)
    ingest(project, f"clips.window_s={window_s}", f"clips.hop_s={window_s}")
    assert spans(project) == before and len(before) == 4
    assert project.status()["labels"] == {"cry": 2, "babble": 2}
    assert project.labelled().counts(2).sum() == 4


@pytest.mark.parametrize("format", ["csv", *annotations.FORMATS])
def test_what_nobody_reviewed_reads_back_as_unreviewed(tmp_path, format):
    ingest(project := project_of(tmp_path, "region"))
    answer(project, 5, [(6, 7, 0)])
    answer(project, 20, [])
    project.export_labels(out := tmp_path / f"out.{format}", format)
    for level, pool in (("region", 4), ("clip", 0)):
        later = project_of(tmp_path, level, level)
        result = later.ingest(out) if format == "csv" else ingest(later, annotations=out)
        assert not result["skipped"]
        assert (later.labelled().y < 0).sum() == pool and later.status()["labels"]["cry"] == 1
    assert spans(Project(tmp_path / "region")) == spans(project)


def test_an_answer_overrules_an_annotation_file_where_it_was_given(tmp_path):
    ingest(project := project_of(tmp_path, "region"))
    answer(project, 5, [(7, 8, 1)])
    (tmp_path / "in/anna/take.txt").write_text("4\t6\tcry\n7\t9\tcry\n12\t13\tcry\n")
    ingest(project)
    assert spans(project) == [("cry", 4, 5), ("babble", 7, 8), ("cry", 12, 13)]
    assert project.status()["labels"] == {"cry": 2, "babble": 1}


def test_an_answer_overrules_a_long_recordings_label_where_it_was_given(tmp_path):
    project = project_of(tmp_path, "clip")
    project.ingest(write_manifest(tmp_path / "m.csv", [("in/anna/take.wav", "anna", "cry")]))
    answer(project, 5, 1)
    assert spans(project) == [("cry", 0, 5), ("babble", 5, 10), ("cry", 10, 30)]


def test_a_table_that_a_person_typed_or_edited_is_never_replaced(tmp_path):
    ingest(project := project_of(tmp_path, "clip"))
    answer(project, 0, 0)
    typed = b"path,start,end,label,infant,split\r\nin/anna/take.wav,1,2,cry,anna,train\r\n"
    for _ in range(2):
        project.export_labels(out := tmp_path / "labels.csv")
    for path, content in ((tmp_path / "typed.csv", typed), (out, out.read_bytes() + typed)):
        path.write_bytes(content)
        with pytest.raises(UserError, match="someone else"):
            project.export_labels(path)
        assert path.read_bytes() == content


def test_an_export_replaces_or_removes_its_stale_files(tmp_path):
    project, out = project_of(tmp_path, "region"), tmp_path / "out"
    (marks := tmp_path / "in/anna/take.txt").write_text("1\t2\tcry\n")
    ingest(project)
    project.export_labels(out, "praat")
    (out / "copy.TextGrid").write_bytes((out / "take.TextGrid").read_bytes())

    annotations.write(marks, [], 30)
    ingest(project)
    project.export_labels(out, "praat")
    assert annotations.read(out / "take.TextGrid", 30, RATE) == []

    marks.with_suffix(".wav").rename(marks.with_name("renamed.wav"))
    ingest(project)
    assert project.export_labels(out, "praat")["removed"] == [str(out / "take.TextGrid")]
    assert [path.name for path in out.glob("*.TextGrid")] == ["copy.TextGrid"]


@pytest.mark.parametrize("level", ["clip", "infant"])
def test_an_export_says_what_it_leaves_out(tmp_path, cli, level):
    project = project_of(tmp_path, level)
    rows = [(noise(tmp_path / f"{n}.wav"), name, "cry") for n, name in enumerate("abc")]
    project.ingest(manifest := write_manifest(tmp_path / "m.csv", rows))
    rows[0][0].unlink()
    project.ingest(manifest)
    told = cli("export", "labels", "--out", tmp_path / "out.csv", "-p", project.folder)
    assert "Wrote 2 labels" in told and "Left out 1 label: the audio has gone" in told


@pytest.mark.parametrize("format", ["csv", *annotations.FORMATS])
@pytest.mark.parametrize("times", [("", ""), (0, 12)])
def test_a_label_on_a_whole_recording_reads_back_with_the_same_clips(tmp_path, times, format):
    seconds = times[1] or 12.3456  # ELAN rounds this to milliseconds
    noise(tmp_path / "in/anna/take.wav", seconds)
    first, second = (project_of(tmp_path, "clip", name) for name in "pq")
    rows = [("in/anna/take.wav", "anna", "cry", *times)]
    first.ingest(write_manifest(tmp_path / "m.csv", rows, "path,infant,label,start,end"))
    first.export_labels(out := tmp_path / "out.csv", format)
    result = second.ingest(out) if format == "csv" else ingest(second, annotations=out)
    assert not result["skipped"] and spans(second) == spans(first)
    assert second.corpus().keys.tolist() == first.corpus().keys.tolist()
    assert second.status()["labels"] == first.status()["labels"] == {"cry": 1, "babble": 0}
