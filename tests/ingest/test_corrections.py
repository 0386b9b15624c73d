"""A source owns what it says: corrections, conflicts, exclusions and moves."""

import shutil

import pytest

from cryloop import Project, UserError
from cryloop.live.background_ingest import remembered
from cryloop.report import messages
from cryloop.workspace.ingest import Source, ingest
from cryloop.workspace.team import name_gold
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest
from tests.support.sql import sql

WITH_SPANS = "path,infant,label,start,end"
BEFORE = [
    ("0.wav", "A", "cry", 0.2, 0.6),
    ("1.wav", "A", "cry", "", ""),
    ("2.wav", "A", "cry", "", ""),
]
AFTER = [("0.wav", "A", "not_cry", 0.2, 0.62), ("1.wav", "A", "", "", "")]


@pytest.fixture
def ward(tmp_path):
    for number in range(4):
        noise(tmp_path / f"{number}.wav")
    return Project.init(tmp_path / "ward", ["cry", "not_cry"])


def labels(project):
    return [(name, label) for name, _, label, *_ in exported(project)]


def test_an_edited_manifest_replaces_what_it_said_and_says_so(tmp_path, ward, cli):
    ward.ingest(path := write_manifest(tmp_path / "m.csv", BEFORE, WITH_SPANS))
    write_manifest(path, AFTER, WITH_SPANS)
    told = cli("ingest", path, "-p", ward.folder)
    assert "Added 0 recordings, 1 clip and 1 label." in told
    assert "Withdrew 1 recording, 2 clips and 3 labels." in told
    assert "0.wav, 0.2 to 0.6 s: 'cry' withdrawn" in told
    assert exported(ward) == [("0.wav", "A", "not_cry", 0.2, 0.62)]
    assert (ward.status()["recordings"], ward.status()["clips"]) == (2, 2)

    write_manifest(path, [("0.wav", "A", "cry", 0.2, 0.62)], WITH_SPANS)
    assert "'not_cry' changed to 'cry'" in cli("ingest", path, "-p", ward.folder)


def test_an_edited_annotation_file_replaces_what_it_said(tmp_path, ward):
    marks = noise(tmp_path / "in/A/take.wav").with_suffix(".txt")
    for text in ("0.2\t0.6\tcry\n0.7\t0.9\tcry\n", "0.2\t0.62\tnot_cry\n"):
        marks.write_text(text)
        ward.ingest(tmp_path / "in", infant_from="folder")
    assert exported(ward) == [("take.wav", "A", "not_cry", 0.2, 0.62)]


def test_a_mended_diagnosis_brings_the_infant_back(tmp_path, ward):
    project = Project.init(tmp_path / "p", preset="sepsis-rds-cohort")
    for diagnosis, infants, change in (("sepsiss", 1, "left out"), ("sepsis", 2, "back in")):
        rows = [("0.wav", "A", diagnosis, 10, 39), ("1.wav", "B", "healthy", 10, 39)]
        header = "path,infant,label,age_days,gestation_weeks"
        result = project.ingest(write_manifest(tmp_path / "m.csv", rows, header))
        assert project.status()["infants"] == infants and change in result["changes"][0]["reason"]


def test_an_excluded_label_leaves_out_its_clip_alone_whoever_else_lists_it(tmp_path, ward):
    project = Project(ward.folder, overrides=["cohort.exclude=[noise]"])
    project.ingest(write_manifest(tmp_path / "all.csv", [(f"{n}.wav", "A", "") for n in range(3)]))
    project.ingest(
        write_manifest(tmp_path / "m.csv", [("0.wav", "A", "noise"), ("1.wav", "A", "cry")])
    )
    assert (project.status()["clips"], labels(project)) == (2, [("1.wav", "cry")])


def test_sources_whose_paths_end_alike_are_two_and_their_conflict_is_named(tmp_path, ward, cli):
    paths = [tmp_path / site / "data/manifest.csv" for site in ("siteA", "siteB")]
    for path, label in zip(paths, ("cry", "not_cry"), strict=True):
        path.parent.mkdir(parents=True)
        result = ward.ingest(write_manifest(path, [(tmp_path / "0.wav", "A", label)]))
    (conflict,) = result["skipped"]
    told = messages.ingested(result)
    assert f"Conflict at {conflict['path']}" in told and "Skipped" not in told
    assert all(str(path) in conflict["reason"] for path in paths)
    assert labels(ward) == [("0.wav", "cry")]
    assert [s["path"] for s in cli("sources", "-p", ward.folder, "--json")["sources"]] == [
        str(path) for path in paths
    ]
    assert "changed to 'not_cry'" in cli("sources", "withdraw", paths[0], "-p", ward.folder)
    assert labels(ward) == [("0.wav", "not_cry")]


@pytest.mark.parametrize("level", ["clip", "infant"])
def test_a_table_against_a_manifest_is_named(tmp_path, ward, level):
    project = Project.init(tmp_path / "p", ward.classes, level)
    project.ingest(write_manifest(tmp_path / "m.csv", [("0.wav", "A", "cry")]))
    table = write_manifest(tmp_path / "t.csv", [("A", "not_cry")], "infant,diagnosis")
    (conflict,) = project.ingest(infants=table)["skipped"]
    assert "t.csv" in conflict["reason"] and "m.csv" in conflict["reason"]
    assert labels(project) == [("0.wav", "cry")]


def test_reviews_that_overlap_and_disagree_are_named(tmp_path, ward):
    project = Project.init(tmp_path / "p", ward.classes, "region")
    project.ingest(write_manifest(tmp_path / "a.csv", BEFORE[:1], WITH_SPANS))
    header = f"{WITH_SPANS},reviewed_start,reviewed_end"
    for row, conflicts in (((*BEFORE[0], 0, 0.7), 0), ((*AFTER[0], 0, 0.7), 1)):
        result = project.ingest(write_manifest(tmp_path / "b.csv", [row], header))
        assert len(result["skipped"]) == conflicts
        assert exported(project) == [BEFORE[0]]


@pytest.mark.parametrize("bad_row", [("1.wav", "C", "crying", ""), ("1.wav", "A", "", "test")])
def test_a_refused_ingest_leaves_nothing_behind(tmp_path, ward, bad_row):
    header = "path,infant,label,split"
    ward.ingest(write_manifest(tmp_path / "m.csv", [("0.wav", "A", "cry", "train")], header))
    before = list(sql(ward)._connection.iterdump())
    table = write_manifest(tmp_path / "t.csv", [("B", "cry", 3)], "infant,diagnosis,age")
    manifest = write_manifest(tmp_path / "m.csv", [("2.wav", "B", "", ""), bad_row], header)
    with pytest.raises(UserError, match="row 3"):
        ward.ingest(manifest, infants=table)
    assert list(sql(ward)._connection.iterdump()) == before


def test_a_manifest_that_was_renamed_and_edited_is_the_same_source(tmp_path, ward):
    ward.ingest(old := write_manifest(tmp_path / "m.csv", BEFORE, WITH_SPANS))
    old.unlink()
    result = ward.ingest(write_manifest(tmp_path / "final.csv", AFTER, WITH_SPANS))
    assert str(old) in result["remarks"][0]["reason"] and not result["skipped"]
    assert labels(ward) == [("0.wav", "not_cry")] and len(ward.store.sources.all()) == 1


@pytest.mark.parametrize("name", ["a.csv", "renamed.csv"])
def test_a_moved_manifest_takes_over_from_itself_and_not_from_its_neighbour(tmp_path, ward, name):
    (old := tmp_path / "old").mkdir()
    for file, given in (("a.csv", ("cry", "")), ("b.csv", ("", "not_cry"))):
        rows = [(tmp_path / f"{n}.wav", "A", label) for n, label in enumerate(given)]
        ward.ingest(write_manifest(old / file, rows))
    new = old.rename(tmp_path / "new")
    (new / "b.csv").unlink()
    assert ward.ingest((new / "a.csv").rename(new / name))["changes"] == []
    assert [source.path.name for source in ward.store.sources.all()] == [name, "b.csv"]


def test_a_deleted_manifest_keeps_its_labels(tmp_path, ward):
    ward.ingest(old := write_manifest(tmp_path / "m.csv", BEFORE, WITH_SPANS))
    old.unlink()
    ward.ingest(write_manifest(tmp_path / "all.csv", [(f"{n}.wav", "A", "") for n in range(3)]))
    ward.ingest(write_manifest(tmp_path / "more.csv", [("3.wav", "A", "cry")]))
    assert len(labels(ward)) == 4


def test_a_file_moved_to_another_labels_folder_changes_its_label(tmp_path, ward):
    noise(tmp_path / "in/not_cry/b.wav")
    path = noise(tmp_path / "in/cry/a.wav")
    options = {"infant_from": r"^(\w)", "label_from": "folder"}
    ward.ingest(tmp_path / "in", **options)
    path.rename(tmp_path / "in/not_cry/a.wav")
    result = ward.ingest((tmp_path / "in").rename(tmp_path / "sorted"), **options)
    assert (result["moved"], result["changed"]) == (2, 1)
    assert labels(ward) == [("a.wav", "not_cry"), ("b.wav", "not_cry")]


def test_a_manifest_that_now_names_a_copy_uses_the_copy(tmp_path, ward):
    shutil.copy(tmp_path / "0.wav", tmp_path / "copy.wav")
    for name in ("0.wav", "copy.wav"):
        result = ward.ingest(write_manifest(tmp_path / "m.csv", [(name, "A", "cry")]))
    assert not result["skipped"] and labels(ward) == [("copy.wav", "cry")]


def test_run_reads_a_source_as_its_last_ingest_did(tmp_path, ward):
    noise(tmp_path / "in/cry/anna_1.wav")
    remembered(ward, Source(tmp_path / "in", "file"))
    ward.ingest(tmp_path / "in", infant_from="^([a-z]+)_", label_from="folder")
    for source in (remembered(ward, None), Source(tmp_path / "in", "^([a-z]+)_")):
        ingest(ward, source.as_last_read(ward.store))
        assert exported(ward) == [("anna_1.wav", "anna", "cry", 0, 1)]


def test_a_gold_manifest_owns_its_labels_and_overrules_others(tmp_path, ward):
    rows = [("0.wav", "A", "cry"), ("1.wav", "A", "cry")]
    ward.ingest(write_manifest(tmp_path / "m.csv", rows), split="train")
    for name in ("0.wav", "1.wav"):
        name_gold(ward, write_manifest(tmp_path / "gold.csv", [(name, "not_cry")], "path,label"))
    assert labels(ward) == [("0.wav", "cry"), ("1.wav", "not_cry")]


def test_a_source_that_only_adds_withdraws_nothing(tmp_path, ward):
    for name in ("0.wav", "1.wav"):
        path = write_manifest(tmp_path / "m.csv", [(name, "A", "")])
        ingest(ward, Source(path, adds_only=True))
    assert ward.status()["clips"] == 2


def test_a_label_that_an_ingested_export_keeps_standing_is_named(tmp_path, ward):
    rows = [("0.wav", "A", "cry"), ("1.wav", "A", "cry")]
    ward.ingest(path := write_manifest(tmp_path / "m.csv", rows))
    ward.ingest(export := ward.export_labels(tmp_path / "labels.csv")["out"])
    (remark,) = ward.ingest(write_manifest(path, rows[:1]))["remarks"]
    assert remark["path"].endswith("1.wav")
    assert remark["reason"] == f"'cry' still counts, because {export} gives it too"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("cohort.merge={fuss: cry}", "cohort.merge={fuss: not_cry}", [("0.wav", "not_cry")]),
        ("cohort.merge={fuss: cry}", "cohort.exclude=[fuss]", []),
        ("cohort.exclude=['*']", "cohort.merge={fuss: cry}", [("0.wav", "cry")]),
    ],
)
@pytest.mark.parametrize("is_diagnosis", [False, True])
def test_labels_from_other_cohort_settings_are_not_used(
    tmp_path, ward, before, after, expected, is_diagnosis
):
    label = "" if is_diagnosis else "fuss"
    manifest = write_manifest(tmp_path / "m.csv", [("0.wav", "A", label)])
    table = write_manifest(tmp_path / "t.csv", [("A", "fuss")], "infant,diagnosis")
    options = {"infants": table} if is_diagnosis else {}
    Project(ward.folder, overrides=[before]).ingest(manifest, **options)
    labels(ward)  # a setting that held for the ingest alone is no change

    changed = Project(ward.folder, overrides=[after])
    for command in (labels, Project.train):
        with pytest.raises(UserError, match=r"'fuss' .* Ingest it again"):
            command(changed)
    changed.ingest(manifest, **options)
    assert labels(changed) == expected
