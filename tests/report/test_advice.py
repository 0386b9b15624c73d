"""The advice fits the state that a project is in."""

import pytest

from cryloop import Project
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.ingest.sources import read_source
from tests.support.projects import write_manifest


def advice_of(project):
    status = project.status()
    assert "Keep labelling" not in status["advice"]["text"]
    return status["advice"]["state"], status["next"]


def test_an_empty_project_is_told_to_ingest(tmp_path):
    state, step = advice_of(Project.init(tmp_path / "p", ["cry", "other"]))
    assert state == "empty" and "cryloop ingest" in step


def test_with_nothing_left_to_label_nobody_is_told_to_label(project, manifest):
    project.ingest(manifest)
    assert advice_of(project) == ("untrained", "Train on the labels with `cryloop train`.")
    project.train(0)
    state, step = advice_of(project)
    assert state == "exhausted" and "export model" in step


@pytest.mark.parametrize("correction", ["babble", ""])
def test_a_model_of_labels_since_corrected_is_called_outdated(
    project, manifest, tmp_path, correction
):
    rows = [(row.path, row.infant, row.label) for row in read_source(manifest)[0]]
    project.ingest(write_manifest(tmp_path / "labels.csv", rows))
    project.train(0)
    project.store.classes.rename("background", "noise")
    assert not project.status()["model_is_outdated"]

    corrected = [(*row[:2], correction) if row[2] == "cry" else row for row in rows]
    project.ingest(write_manifest(tmp_path / "labels.csv", corrected))
    assert "Train again" in project.status()["next"]
    project.export_model(tmp_path / "model")
    assert "changed or withdrawn" in (tmp_path / "model/README.md").read_text()

    project.train(0)
    assert not project.status()["model_is_outdated"]
    project.export_model(tmp_path / "model")
    assert "changed or withdrawn" not in (tmp_path / "model/README.md").read_text()


def test_a_model_that_may_be_guessing_is_not_recommended(project, manifest, tmp_path):
    rows = [
        (row.path, row.infant, project.classes[int(row.path.stem) % 3])
        for row in read_source(manifest)[0]
    ]
    project.ingest(write_manifest(tmp_path / "labels.csv", rows))
    assert project.train(0)["score"]["interval"][0] < 1 / 3
    assert "Take the model" not in project.status()["next"]


def test_labels_of_one_class_call_for_other_recordings(project):
    project = Project(project.folder, overrides=["selection.batch=160"])
    team = SimulatedTeam(project.store, lambda subject: 0)
    for _ in range(2):
        project.round(team)
    state, step = advice_of(project)
    assert state == "empty" and "cryloop ingest" in step


def test_a_target_is_forecast_once_there_is_a_score(labelled_project, cli):
    project = labelled_project
    assert project.status(0.9)["outlook"]["verdict"] == "unknown"
    low, _ = project.train()["score"]["interval"]
    assert project.status(low - 0.01)["outlook"]["verdict"] == "reached"
    outlook = cli("status", "--target", low + 0.05, "--json", "-p", project.folder)["outlook"]
    assert outlook["verdict"] == "within_reach" and outlook["more_labels"][0] == 0
    assert "between 0 and 1" in cli("status", "--target", 90, "-p", project.folder, fails=True)
