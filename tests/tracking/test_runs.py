"""What a W&B server holds after cryloop's commands."""

import json
import socket
import sys

import pytest

from cryloop import Project, evaluate, simulate, tune
from cryloop.live import publisher
from cryloop.rounds.runner import run_round
from tests.support.annotators import simulated_team
from tests.support.infants import splits
from tests.support.tracking import settle
from tests.support.wandb_server import API_KEY

pytestmark = pytest.mark.slow
ONLINE = ["wandb.mode=online", "wandb.entity=lab", "wandb.project=ward-3"]
CNN = ["model.kind=network", "model.input_s=1", "training.epochs=2", "pseudo.method=fixmatch"]


def assert_nothing_private(server, tmp_path, *more):
    secrets = [str(tmp_path.parent), sys.prefix, ".wav", "infant0", API_KEY, *more]
    secrets += [socket.gethostname()] * (len(socket.gethostname()) > 5)
    sent = b"".join(server.received)
    assert [secret for secret in secrets if secret.encode() in sent] == []


def test_a_network_gets_a_run_of_its_own_and_each_row_names_its_model(
    labelled_project, wandb, tmp_path, monkeypatch
):
    monkeypatch.setenv("WANDB_NOTES", "nurse's notes")
    monkeypatch.setenv("WANDB_TAGS", "nurse")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config-defaults.yaml").write_text("who:\n  value: nurse\n")
    folder = labelled_project.folder
    labelled_project.train()
    record = Project(folder, overrides=ONLINE + CNN).train(name="cnn")
    settle()

    (project,) = wandb.of_type("project")
    assert project.column("model") == ["head", "light_cnn"]
    assert project.column("method") == ["default", "fixmatch"]
    assert "model" not in project.config
    score = labelled_project.status()["score"]
    assert project.summary["test/balanced_accuracy"] == score["balanced_accuracy"]
    assert project.summary["test/unit"] == score["unit"]
    assert "report/confusion" in project.rows[-1]
    assert (project.facts["entity"], project.facts["project"]) == ("lab", "ward-3")

    (run,) = wandb.of_type("train")
    assert (run.facts["displayName"], run.facts["groupName"]) == ("cnn", project.facts["groupName"])
    assert run.config["model"]["network"] == "light_cnn"
    epochs = [row for row in run.rows if "epoch" in row]
    assert [(row["generation"], row["epoch"]) for row in epochs] == [(0, 1), (0, 2), (1, 1), (1, 2)]
    curves = {"train/loss", "validation/loss", "validation/score", "learning_rate"}
    assert all(row.keys() >= curves | {"pseudo/accepted"} for row in epochs)
    assert run.column("test/balanced_accuracy") == [
        generation["score"]["balanced_accuracy"] for generation in record["generations"]
    ]
    assert not wandb.artifacts
    assert_nothing_private(wandb, tmp_path, "nurse")


def test_artifacts_are_logged_only_on_request(labelled_project, wandb, tmp_path, cli):
    labelled_project.train()
    Project(labelled_project.folder, overrides=ONLINE).export_model(tmp_path / "quiet")
    settle()
    assert not wandb.received

    asked = ["wandb.mode=offline", "wandb.artifacts=[model,data]"]
    project = Project(labelled_project.folder, overrides=asked)
    project.train(name="shared")
    project.export_model(tmp_path / "model")
    assert not wandb.received
    assert cli("sync", project.folder, "--set", "wandb.entity=ward", "--json") == {"runs": 3}
    assert {run.facts["entity"] for run in wandb.runs.values()} == {"ward"}
    kinds = {artifact["artifactTypeName"]: artifact for artifact in wandb.artifacts}
    assert json.loads(kinds["dataset"]["metadata"])["clips"] == 160
    assert json.loads(kinds["model"]["metadata"])["name"] == "shared"
    weights = (tmp_path / "model/weights.safetensors").read_bytes()
    assert wandb.uploads["weights.safetensors"] == weights
    assert_nothing_private(wandb, tmp_path)

    wandb.status = 401
    assert "wandb login" in cli("sync", "-p", project.folder, fails=True)
    assert "holds no W&B runs" in cli("sync", tmp_path / "model", fails=True)
    project.forget(next(name for name, split in splits(project).items() if split == "train"))
    assert not list((project.folder / "wandb").rglob("*export-*"))


def test_each_study_is_a_run_in_the_projects_group(project, manifest, wandb, tmp_path):
    common = {"out": tmp_path / "study", "project": project.folder}
    wandb.status = 403
    scores = evaluate(manifest, folds=2, repeats=1, overrides=ONLINE, **common)
    settle()
    wandb.status = 200  # so the next delivery from this folder takes that run along
    simulate(manifest, seeds=1, batch=10, budget=20, overrides=ONLINE, **common)
    search = [*ONLINE, "search.pseudo.method=[none, default]"]
    tuned = tune(manifest, folds=2, overrides=search, **common)
    settle()

    assert {run.facts["groupName"] for run in wandb.runs.values()} == {project.store.facts.id}
    (evaluation,), (simulation,), (tuning,) = map(wandb.of_type, ("evaluate", "simulate", "tune"))
    reached = scores["infant"]["balanced_accuracy"]
    assert evaluation.column("default/infant/balanced_accuracy") == [reached]
    assert (simulation.column("labels"), simulation.config["budget"]) == ([10, 20], 20)
    assert tuning.column("search/pseudo.method") == ["none", "default"]
    assert tuning.column("search/score") == [trial["search_score"] for trial in tuned["trials"]]
    assert_nothing_private(wandb, tmp_path)


def test_the_live_loop_goes_on_while_a_server_is_silent_and_catches_up(
    labelled_project, manifest, wandb, monkeypatch
):
    monkeypatch.setattr(publisher, "AGAIN_S", 0)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("cryloop_platform.tracking.run.Run.show", lambda *_: None)
    project = Project(labelled_project.folder, overrides=ONLINE)
    team = simulated_team(project, manifest)
    live = publisher.Publisher(project)
    wandb.is_silent = True
    run_round(project, team)
    live.poll()
    stuck = live._delivery
    assert wandb.was_called.wait(60)
    assert run_round(project, team)["round"] == 2
    live.is_behind = True
    live.poll()
    assert live._delivery is stuck and stuck.is_going

    stuck.stop()
    wandb.is_silent = False
    live.poll()
    settle()
    (run,) = wandb.runs.values()
    assert run.column("round") == [1, 2]


def test_the_summary_follows_an_ingest_and_a_withdrawal(labelled_project, manifest, wandb):
    labelled_project.train()
    project = Project(labelled_project.folder, overrides=ONLINE)
    project.ingest(manifest)
    settle()
    (run,) = wandb.runs.values()
    assert run.summary["training_labels"] == 120 and run.summary["test/balanced_accuracy"]
    project.forget(next(name for name, split in splits(project).items() if split == "train"))
    settle()
    assert run.summary["training_labels"] == 116
    assert run.summary.get("test/balanced_accuracy") is None
    assert run.column("round") == [1]
