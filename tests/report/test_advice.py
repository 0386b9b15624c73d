"""The advice fits the state that a project is in."""

from cryloop import Project
from cryloop_labeling.simulated import SimulatedTeam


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
