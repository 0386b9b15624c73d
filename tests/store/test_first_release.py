"""What the first release stored must open whole, restore, and predict as it did."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from cryloop import Project, predict
from cryloop.models.serialization import load_model
from cryloop_platform.system.files import file_hash
from tests.support import first_release
from tests.support.annotators import Silent
from tests.support.audio import add_tag

# Vectors are rounded to float16, and processors differ in the digits before that.
TOLERANCE = 2e-3
COUNTS = (
    "recordings",
    "clips",
    "infants",
    "test_infants",
    "labels",
    "test_labels",
    "queued",
    "disputed",
    "deleted_in_label_studio",
    "rounds",
)


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Enters the unpacked study, and returns what the first release said of it."""
    monkeypatch.chdir(first_release.unpack(tmp_path))
    return json.loads(Path("expected.json").read_text())


def labels_in(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return [
            (Path(row["path"]).name, row["infant"], row["split"], row["label"], float(row["end"]))
            for row in csv.DictReader(file)
        ]


def assert_whole(project, expected):
    store, status = project.store, project.status()
    assert {name: status[name] for name in COUNTS} == {
        name: expected["status"][name] for name in COUNTS
    }
    assert {infant.name: infant.split for infant in store.infants.all()} == expected["splits"]
    assert store.infants.named("infant004").metadata == {"age_days": "5"}
    assert [
        [answer.task, answer.origin, answer.annotator, answer.verdict, answer.class_id]
        for answer in store.answers.all()
    ] == expected["answers"]
    assert [[task.key, task.purpose, *task.subject] for task in store.tasks.all()] == expected[
        "tasks"
    ]
    assert project.corpus().keys.tolist() == expected["clip_keys"]
    project.export_labels("labels-now.csv")
    assert labels_in("labels-now.csv") == labels_in("labels.csv")


def test_the_audio_is_made_again_byte_for_byte(expected):
    recordings = Project("ward").store.recordings.all().values()
    assert len(recordings) == 92
    assert all(file_hash(recording.path) == recording.hash for recording in recordings)


def test_the_project_opens_whole_and_ingesting_again_changes_nothing(expected):
    project = Project("ward")
    assert_whole(project, expected)
    again = project.ingest("manifest.csv", infants="infants.csv")
    assert again["added"] == 0
    assert {Path(skipped["path"]).parent.name for skipped in again["skipped"]} == {"infant023"}
    assert_whole(project, expected)


def test_the_backup_restores_on_another_machine(expected):
    restored = Project.restore("backup.zip", "restored")
    assert restored.ingest("manifest.csv", infants="infants.csv")["added"] == 0
    assert_whole(restored, expected)


def test_each_round_predicts_as_it_did(expected):
    corpus = Project("ward").corpus()
    assert len(expected["round_probabilities"]) == 5
    for number, probabilities in expected["round_probabilities"].items():
        model = load_model(Path("ward/rounds", number.zfill(4)))
        np.testing.assert_allclose(model.predict_proba(corpus), probabilities, atol=TOLERANCE)


@pytest.mark.parametrize("exported_again", [False, True])
def test_the_exported_model_predicts_as_it_did(expected, exported_again):
    model = Project("ward").export_model("again")["out"] if exported_again else "model"
    predictions = predict(model, "audio")["predictions"]
    for now, then in zip(predictions, expected["predictions"], strict=True):
        assert Path(now["path"]).parts[-2:] == Path(then.pop("path")).parts[-2:]
        assert {name: now[name] for name in then} == pytest.approx(then, abs=TOLERANCE)


def test_the_loop_goes_on_from_the_stored_rounds(expected):
    project = Project("ward")
    project.round(annotator := Silent())
    project.train()
    assert len(annotator.lacking) >= expected["status"]["queued"]
    assert project.status()["rounds"] > expected["status"]["rounds"]
    assert Path(project.report()["report"]).exists()


def test_a_file_that_is_tagged_after_the_upgrade_stays_its_recording(expected):
    project = Project("ward")
    add_tag(Path("audio/infant001/0.wav"))
    result = project.ingest("manifest.csv")
    assert result["added"] == result["withdrawn"]["recordings"] == 0
