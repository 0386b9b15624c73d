"""Named rounds: comparing them, exporting them, and running their settings again."""

import json
import shutil

import numpy as np
import pytest

from cryloop import Project
from cryloop.models.protocol import scored_on
from cryloop.models.serialization import load_model
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import paired_difference
from tests.support.infants import splits

FOREST = ["--set", "model.kind=forest", "--set", "model.features=[mfcc]"]


def test_named_rounds_are_listed_compared_exported_and_run_again(labelled_project, cli, tmp_path):
    project = labelled_project
    here = ["-p", project.folder]
    head = cli("train", "--name", "head", "--self-train", 2, "--set", "seed=7", "--json", *here)
    forest = cli("train", "--name", "forest 1", "--self-train", 0, *FOREST, "--json", *here)

    listed = cli("rounds", "--json", *here)["rounds"]
    assert [(one["name"], one["model"], one["method"]) for one in listed] == [
        ("head", "head", "default"),
        ("forest 1", "forest", "none"),
    ]
    assert "default, 2 times" in cli("rounds", *here)
    page = (project.folder / project.report()["report"]).read_text()
    assert "2 forest 1" in page and "forest, self-training: none" in page

    compared = cli("compare", "head", 2, "--json", *here)
    scores = [record["score"]["balanced_accuracy"] for record in (head, forest)]
    assert compared["difference"] == pytest.approx(scores[0] - scores[1])
    labelled = project.labelled()
    test = labelled[labelled.corpus.is_test]
    models = [load_model(project.round_folder(record)) for record in (head, forest)]
    paired = paired_difference(*(scored_on(model, test, len(project.classes)) for model in models))
    assert compared["interval"] == pytest.approx(paired["interval"])
    assert "do not tell them apart" in cli("compare", "head:0", "head", *here)
    assert "the very same" in cli("compare", "head", "head", *here)
    assert project.compare("head", 1)["interval"] == [0, 0]

    for number, generation in enumerate(head["generations"]):
        first = project.compare(f"head:{number}", "head")["first"]
        assert first["generation"] == number
        assert first["score"]["calibration"]["error"] == pytest.approx(
            generation["score"]["calibration"]["error"], abs=1e-3
        )

    out = tmp_path / "model"
    exported = cli("export", "model", "--round", "head", "--out", out, "--json", *here)
    assert (exported["round"], exported["score"]) == (1, head["score"])
    assert json.loads((out / "model.json").read_text())["settings"]["model"]["kind"] == "head"

    # The project's own settings have changed since.
    config = project.folder / "cryloop.yaml"
    config.write_text(config.read_text().replace('# kind: "head"', 'kind: "svm"'))
    again = cli("train", "--like", "head", "--json", *here)
    assert (again["settings"], len(again["generations"])) == (head["settings"], 3)
    states = [load_model(project.round_folder(record)).state() for record in (head, again)]
    assert all(np.array_equal(states[0][name], states[1][name]) for name in states[0])
    changed = cli("train", "--like", 1, "--set", "pseudo.method=none", "--json", *here)
    assert (changed["seed"], changed["settings"]["pseudo"]["method"]) == (7, "none")


def test_a_bad_name_or_reference_is_refused_with_its_fix(labelled_project, tmp_path):
    project = labelled_project
    project.train(name="first")
    for name in ("", "7", "a:1", "../up", "<b>", "a\nb", " a", "x" * 61):
        with pytest.raises(UserError, match="A name has up to"):
            project.train(name=name)
    with pytest.raises(UserError, match="already names round 1"):
        project.train(name="first")
    assert len(project.store.rounds.all()) == 1
    refusals = {"frist": "Did you mean 'first'", "9": "no round 9", "first:2": "are 0 to 1"}
    for reference, message in refusals.items():
        with pytest.raises(UserError, match=message):
            project.compare(reference, 1)
    shutil.rmtree(project.folder / "rounds/0001/generation-0")
    with pytest.raises(UserError, match="Only the last generation"):
        project.compare("first:0", "first")

    project.forget(next(name for name, split in splits(project).items() if split == "train"))
    with pytest.raises(UserError, match="forgotten"):
        project.export_model(tmp_path / "model", round="first")
    assert not list(project.folder.rglob("weights.safetensors"))
    project.train(like="first", name="first")  # the name is free once its model has gone
    assert Project(project.folder).compare("first", "first:0")["first"]["round"] == 2


def test_a_training_with_no_pool_claims_no_self_training(project, manifest, cli):
    project.ingest(manifest)
    told = cli("train", "--self-train", 2, "-p", project.folder)
    assert told.count("nothing to self-train on") == 1 and "Self-training" not in told
