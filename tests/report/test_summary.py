"""`status`, the report, W&B and the model card give the same figures, from present labels."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from cryloop import Project
from cryloop.models.serialization import load_model, pool_guesses
from cryloop.report import publish
from cryloop.report.progress import progress_of
from cryloop.rounds import history
from cryloop_platform.ingest.sources import read_source
from tests.support.annotators import simulated_team
from tests.support.infants import splits
from tests.support.projects import write_manifest

STEPS = ["ingest", "correct", "answer", "round", "forget test", "forget train"]


class Study:
    """A project, and the things that can happen to its labels."""

    def __init__(self, project, manifest, table):
        self.project, self.table = project, table
        self.team = simulated_team(project, manifest)
        self.rows = read_source(manifest)[0]
        self.said = {}  # the label of each row of the table

    def ingest(self, labels):
        self.said |= labels
        rows = [
            (row.path, row.infant, label) for row in self.rows if (label := self.said.get(row.path))
        ]
        self.project.ingest(write_manifest(self.table, rows))

    def take(self, step, rng):
        project = self.project
        some = [self.rows[at] for at in rng.choice(len(self.rows), 25)]
        if step == "ingest":
            self.ingest({row.path: row.label for row in some})
        elif step == "correct":
            self.ingest({row.path: str(rng.choice([*project.classes, ""])) for row in some})
        elif step == "round":
            project.round(self.team)
        elif step == "answer":
            project.store.answers.record(self.team.pull())
        else:
            names = [name for name, split in splits(project).items() if step.endswith(split)]
            project.forget(name := str(rng.choice(names)))
            self.rows = [row for row in self.rows if row.infant != name]


def sent_to_wandb(project):
    """The summary that W&B is given, less the figures that it is told to clear."""
    summary = publish.project_run(project, progress_of(project)).summary
    return {name: value for name, value in summary.items() if value is not None}


def assert_views_agree(project, out):
    status, labelled = project.status(), project.labelled()
    is_test, is_known = labelled.corpus.is_test, labelled.y >= 0
    counts = {
        "training_labels": (is_known & ~is_test).sum(),
        "test_labels": (is_known & is_test).sum(),
    }
    report, row = project.report(), sent_to_wandb(project)
    page = Path(report["report"]).read_text()
    for view in (status, report, row):
        assert {name: view[name] for name in counts} == counts
    assert f"Training labels<b>{counts['training_labels']}</b>" in page
    assert (report["score"], report["advice"]) == (status["score"], status["advice"])

    latest = project.store.rounds.all()[-1]
    if latest.get("heard_forgotten"):
        assert status["score"] is None and "test/balanced_accuracy" not in row
        return
    afresh = load_model(project.round_folder(latest)).score(labelled[is_test], project.classes)
    figure = status["score"]["balanced_accuracy"]
    assert figure == afresh["balanced_accuracy"] == row.get("test/balanced_accuracy")
    project.export_model(out)
    card, described = (out / "README.md").read_text(), json.loads((out / "model.json").read_text())
    assert described["score"] == status["score"]
    assert "{training_labels} training labels and {test_labels} test".format(**counts) in card
    if figure is not None:
        assert f"{figure:.3f} by {afresh['unit']}" in card
        assert re.search(rf"accuracy by {afresh['unit']}\s+<b>{figure:.3f}", page)


@pytest.mark.slow
def test_the_four_views_agree_whatever_happens(project, manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    start, split = Study(project, manifest, tmp_path / "labels.csv"), splits(project)
    first = {
        r.path: r.label
        for r in start.rows
        if r.path.stem < ("3" if split[r.infant] == "test" else "1")
    }
    start.ingest(first)
    project.round(start.team)
    project.store.close()

    @settings(max_examples=5, deadline=None, suppress_health_check=list(HealthCheck))
    @example(steps=STEPS, seed=0)
    @given(steps=st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), seed=st.integers(0, 99))
    def check(steps, seed):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        study = Study(Project(shutil.copytree(project.folder, folder / "p")), manifest, start.table)
        study.said, study.team.answers = dict(first), list(start.team.answers)
        rng = np.random.default_rng(seed)
        for step in steps:
            study.take(step, rng)
            assert_views_agree(study.project, folder / "model")

    check()


def test_status_loads_no_model_for_labels_that_the_round_foresaw(project, manifest, monkeypatch):
    team = simulated_team(project, manifest)
    for _ in range(2):
        project.round(team)
    monkeypatch.setattr(history, "load_model", lambda _: pytest.fail("loaded the model"))
    project.ingest(manifest)
    assert project.status()["score"]["scored"] == 40


def test_labels_count_before_there_is_a_round(project, manifest):
    project.ingest(manifest)
    result = project.report()
    assert (result["training_labels"], result["test_labels"]) == (120, 40)
    assert "Training labels<b>120</b>" in Path(result["report"]).read_text()


def test_labels_that_balancing_leaves_out_were_still_spent(labelled_project):
    everything = labelled_project.train(0)
    balanced = Project(labelled_project.folder, overrides=["cohort.balance=[infants]"]).train(0)
    assert len(set(everything["labels_by_class"].values())) > 1
    assert balanced["labels"] == everything["labels"] == balanced["training_infants"] == 30


def test_a_clip_that_several_rounds_pseudo_labelled_is_checked_once(labelled_project, manifest):
    project = labelled_project
    records = [project.train() for _ in range(3)]
    project.ingest(manifest)
    pool = pool_guesses(project.round_folder(records[-1]))
    guessed = pool["pseudo"] >= 0
    labelled = project.labelled()
    truth = labelled.y[np.searchsorted(labelled.corpus.keys, pool["keys"])]
    figures = progress_of(project).figures
    assert figures["pseudo_labels_checked"] == guessed.sum() > 0
    assert figures["pseudo_label_accuracy"] == (pool["pseudo"] == truth)[guessed].mean()
