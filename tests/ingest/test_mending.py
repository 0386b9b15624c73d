"""Mending who was recorded: by ingesting again, by merging and by renaming."""

import pytest

from cryloop import Project
from cryloop.rounds.history import history
from cryloop_labeling.consensus import settle
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import write_table
from cryloop_platform.store.records import Answer, Subject, Task
from tests.support.audio import add_tag, noise
from tests.support.infants import manifest_of, splits
from tests.support.projects import exported, write_manifest


@pytest.fixture
def ward(tmp_path):
    return Project.init(tmp_path / "ward", "cry,not_cry")


@pytest.fixture
def trained(tmp_path, quick):
    """Four labelled infants and a model. Anna and Ben trained; Cleo and Dan were tested."""
    project = Project.init(tmp_path / "ward", "cry,not_cry", overrides=quick)
    ingest_cohort(project, tmp_path)
    project.train(self_train=0)
    return project


def ingest_cohort(project, folder, **other_ids):
    rows = []
    for infant in ("anna", "ben", "cleo", "dan"):
        for label in ("cry", "not_cry"):
            file = f"{infant}_{label}"
            split = "" if other_ids else "train" if infant < "c" else "test"
            if not (path := folder / f"{file}.wav").exists():
                noise(path, 0.3)
            rows.append((path, other_ids.get(file, infant), label, split))
    write_table(folder / "m.csv", ("path", "infant", "label", "split"), rows)
    return project.ingest(folder / "m.csv")


def answer(project, subject):
    project.store.tasks.save([task := Task(subject, "train", 1)])
    project.store.answers.record([Answer(task.key, "1", "eve", "class", 0)])


def test_a_corrected_id_keeps_its_answers(tmp_path, ward):
    ward.ingest(manifest_of(tmp_path, {"a.wav": "ana"}))
    answer(ward, ward.corpus().subject(0))
    result = ward.ingest(manifest_of(tmp_path, {"a.wav": "anna"}))
    assert result["reassigned"] == [{"old": "ana", "new": "anna", "recordings": 1}]
    assert result["skipped"] == [] and list(splits(ward)) == ["anna"]
    assert exported(ward) == [("a.wav", "anna", "cry", 0, 0.3)]


def test_a_renamed_folder_renames_its_infant(tmp_path, ward):
    noise(tmp_path / "in/ana/a.wav", 0.3)
    ward.ingest(tmp_path / "in", infant_from="folder", split="test")
    (tmp_path / "in/ana").rename(tmp_path / "in/anna")
    ward.ingest(tmp_path / "in", infant_from="folder")
    assert splits(ward) == {"anna": "test"} and len(ward.corpus()) == 1


def test_an_answer_about_an_infant_follows_its_recordings_or_waits(tmp_path):
    project = Project.init(tmp_path / "ward", "sepsis,healthy", "infant")
    project.ingest(manifest_of(tmp_path, {"a.wav": "ana", "b.wav": "twins", "c.wav": "twins"}))
    for infant in project.store.infants.all():
        answer(project, Subject(infant.id))
    result = project.ingest(manifest_of(tmp_path, {"a.wav": "anna", "b.wav": "bo", "c.wav": "cy"}))
    assert [remark["path"] for remark in result["remarks"]] == ["infant twins"]
    project.merge_infants("twins", "bo")
    names = project.store.infants.names()
    assert {names[subject.infant] for subject in settle(project.store).labels} == {"anna", "bo"}


def test_one_file_under_two_ids_stays_with_the_first(tmp_path, ward):
    path = noise(tmp_path / "a.wav", 0.3)
    manifest = write_manifest(tmp_path / "m.csv", [(path, "anna"), (path, "ben")], "path,infant")
    for _ in range(2):
        result = ward.ingest(manifest)
        assert "under infant anna and not ben" in result["skipped"][0]["reason"]
        assert result["reassigned"] == []


def test_new_ids_inherit_the_splits_that_a_model_used(tmp_path, trained):
    other_ids = {"anna_cry": "eva", "cleo_cry": "fay", "cleo_not_cry": "fay"}
    assert ingest_cohort(trained, tmp_path, **other_ids)["models_marked"] == []
    expected = {"anna": "train", "ben": "train", "dan": "test", "eva": "train", "fay": "test"}
    assert splits(trained) == expected


@pytest.mark.parametrize("other_ids", [{"anna_cry": "cleo"}, {"cleo_cry": "anna"}])
def test_a_recording_that_crosses_the_splits_ends_in_training(tmp_path, trained, other_ids):
    assert ingest_cohort(trained, tmp_path, **other_ids)["models_marked"] == [1]
    assert splits(trained)[other_ids.popitem()[1]] == "train"


@pytest.mark.parametrize("pair", [("anna", "cleo"), ("cleo", "anna")])
def test_a_merge_across_the_splits_withdraws_the_scores(tmp_path, trained, cli, pair):
    assert trained.status()["score"]
    assert "round 1 are withdrawn" in cli("infants", "merge", *pair, "-p", trained.folder)
    assert splits(trained)[pair[1]] == "train" and len(exported(trained)) == 8

    status, (record,) = trained.status(), history(trained)
    assert status["models_marked"] == [1]
    assert status["score"] is record["score"] is record["score_then"] is None
    with pytest.raises(UserError, match="both splits"):
        trained.export_model(tmp_path / "model")

    again = ingest_cohort(trained, tmp_path)
    assert "though a row says test" in again["remarks"][0]["reason"]
    trained.train(self_train=0)
    assert trained.status()["score"] and trained.status()["models_marked"] == [1]


def test_a_merge_within_a_split_marks_no_model(trained):
    assert trained.merge_infants("cleo", "dan")["models_marked"] == []
    assert splits(trained)["dan"] == "test" and trained.status()["score"]


def test_a_merge_names_diagnoses_that_disagree(tmp_path, cli):
    project = Project.init(tmp_path / "ward", "sepsis,healthy", "infant")
    (table := tmp_path / "infants.csv").write_text("infant,diagnosis\nana,sepsis\nanna,healthy\n")
    project.ingest(manifest_of(tmp_path, {"a.wav": "ana", "b.wav": "anna"}), infants=table)
    assert "healthy and sepsis" in cli("infants", "merge", "ana", "anna", "-p", project.folder)
    assert project.status()["labels"] == {"sepsis": 0, "healthy": 0}
    table.write_text("infant,diagnosis\nana,sepsis\nanna,sepsis\n")
    project.ingest(infants=table)
    assert project.status()["labels"] == {"sepsis": 1, "healthy": 0}


def test_a_refused_round_binds_nobody(tmp_path, quick):
    project = Project.init(tmp_path / "ward", "cry,not_cry", overrides=quick)
    project.ingest(manifest_of(tmp_path, {"a.wav": "ana", "b.wav": ("ben", "test")}))
    with pytest.raises(UserError, match="labels"):
        project.train()
    project.ingest(manifest_of(tmp_path, {"a.wav": "ben", "b.wav": "ben"}))
    assert splits(project) == {"ben": "test"}


def test_ingesting_again_undoes_neither_a_merge_nor_a_renaming(tmp_path, ward, cli):
    manifest = manifest_of(tmp_path, {"a.wav": "ana", "b.wav": "anna", "c.wav": "ben"})
    ward.ingest(manifest)
    cli("infants", "-p", ward.folder, "merge", "ANA", "anna")
    cli("infants", "rename", "ben", "B2", "-p", ward.folder)
    result = ward.ingest(manifest)
    assert result["reassigned"] == result["skipped"] == []
    listed = cli("infants", "-p", ward.folder, "--json")["infants"]
    assert [(row["infant"], row["recordings"], row["former_ids"]) for row in listed] == [
        ("anna", 2, ["ana"]),
        ("B2", 1, ["ben"]),
    ]
    assert "formerly ben" in cli("infants", "-p", ward.folder)

    ward.forget("B2")
    assert ward.ingest(manifest_of(tmp_path, {"d.wav": "ben"}, "later.csv"))["added"] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("merge", "anna", "nobody"), "no infant 'nobody'"),
        (("merge", "anna", "Anna"), "one infant already"),
        (("rename", "anna", "ben"), "infants merge"),
        (("rename", "anna", " "), "cannot be empty"),
    ],
)
def test_a_mistaken_command_changes_nothing(tmp_path, ward, cli, words, message):
    ward.ingest(manifest_of(tmp_path, {"a.wav": "anna", "b.wav": "ben"}))
    before = ward.infants()
    assert message in cli("infants", *words, "-p", ward.folder, fails=True)
    assert ward.infants() == before


def test_a_file_with_a_new_tag_is_the_same_recording(tmp_path, ward):
    path = noise(tmp_path / "in/anna/a.wav", 0.3)
    ward.ingest(tmp_path / "in", infant_from="folder")
    answer(ward, ward.corpus().subject(0))
    keys = ward.corpus().keys.tolist()
    add_tag(path)

    result = ward.ingest(tmp_path / "in", infant_from="folder")
    assert result["added"] == 0 and result["skipped"] == []
    assert ward.corpus().keys.tolist() == keys and len(list(ward.corpus().waves())) == 1
    assert exported(ward) == [("a.wav", "anna", "cry", 0, 0.3)]


def test_ingesting_an_earlier_source_again_undoes_no_corrected_id(tmp_path, ward):
    ward.ingest(first := manifest_of(tmp_path, {"a.wav": "ana"}))
    ward.ingest(second := manifest_of(tmp_path, {"a.wav": "anna"}, "corrected.csv"))
    result = ward.ingest(first)
    assert list(splits(ward)) == ["anna"] and result["reassigned"] == []
    assert str(second) in result["remarks"][0]["reason"]
    second.unlink()
    ward.ingest(first)
    assert list(splits(ward)) == ["ana"]


def test_an_export_from_before_a_correction_does_not_undo_it(tmp_path, ward):
    path = noise(tmp_path / "a.wav", 0.3)
    ward.ingest(manifest := write_manifest(tmp_path / "m.csv", [(path, "ana", "cry")]))
    ward.ingest(export := ward.export_labels(tmp_path / "old.csv")["out"])
    ward.ingest(write_manifest(manifest, [(path, "anna", "cry")]))
    ward.ingest(export)
    assert list(splits(ward)) == ["anna"]


def test_a_diagnosis_that_stays_behind_with_the_old_id_is_named(tmp_path):
    project = Project.init(tmp_path / "ward", "sepsis,healthy", "infant")
    table = write_manifest(tmp_path / "t.csv", [("ana", "sepsis")], "infant,diagnosis")
    project.ingest(manifest_of(tmp_path, {"a.wav": "ana"}), infants=table)
    (remark,) = project.ingest(manifest_of(tmp_path, {"a.wav": "anna"}))["remarks"]
    assert remark["path"] == "infant ana" and "keeps its diagnosis" in remark["reason"]
    project.merge_infants("ana", "anna")
    assert project.status()["labels"] == {"sepsis": 1, "healthy": 0}
