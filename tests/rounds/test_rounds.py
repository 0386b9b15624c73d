import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from cryloop import Project, UserError
from cryloop.demo import synthetic
from cryloop.models.head import pool
from cryloop.models.head.model import HeadModel
from cryloop.models.serialization import pool_guesses, read_arrays
from cryloop.rounds import core, retention
from cryloop.rounds.history import history
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.embedding import neighbours
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from tests.support.annotators import Silent, simulated_team
from tests.support.processes import wandb_run
from tests.support.projects import write_manifest
from tests.support.sql import sql


def test_rounds_learn_and_a_fifth_goes_to_testing(project, manifest):
    team = simulated_team(project, manifest)
    records = [project.round(team) for _ in range(6)]
    assert [record["labels"] for record in records] == [0, 8, 16, 24, 32, 40]
    assert (records[-1]["test_labels"], records[0]["has_model"], records[-1]["has_model"]) == (
        10,
        False,
        True,
    )
    assert "under 5 test infants" in records[-1]["score"]["withheld"]
    assert (
        min(records[-1]["pseudo"]["accepted"].values()) > 0
        and sum(records[-1]["pseudo"]["confidence"]) == 80
    )
    assert records[-1]["last_answer"] == 50 and records[-1]["versions"]["torch"]
    tasks = project.store.tasks.all()
    splits = dict(sql(project).rows("SELECT id, split FROM infants"))
    assert len({task.subject for task in tasks}) == 60 and all(
        splits[task.subject.infant] == task.purpose for task in tasks
    )
    test = project.corpus()[project.corpus().is_test]
    assert {task.subject for task in tasks if task.purpose == "test"} == {
        test.subject(row) for row in range(12)
    }
    checked = history(project)[2]["pseudo_accuracy"]
    assert 0 < checked["right"] <= checked["checked"]
    assert project.export_labels(project.folder / "out.csv")["labels"] == 50  # and no pseudo-label


def test_a_round_with_nothing_new_only_pushes_again(project):
    first, second = Silent(), Silent()
    assert project.round(first)["queued"]["train"] == 8
    assert project.round(second) is None and second.lacking == first.lacking


def test_one_class_and_a_pool_that_runs_out(project):
    lone = Project(project.folder, overrides=["selection.batch=70"])
    team = SimulatedTeam(lone.store, lambda subject: 0)
    records = [lone.round(team) for _ in range(5)]
    assert not any(record["has_model"] for record in records[:4]) and records[4] is None
    assert lone.status()["pool"] == 0
    with pytest.raises(UserError, match="two classes"):
        lone.train()


@pytest.mark.parametrize(
    "flags",
    [[], ["model.kind=network", "training.epochs=2", "model.input_s=1", "pseudo.method=adaptive"]],
)
@pytest.mark.slow
def test_no_test_infant_reaches_training_pseudo_labels_a_transform_or_the_index(
    tmp_path, manifest, quick, flags, monkeypatch
):
    """Two projects differ in all audio and labels of their test infants.

    All that is learnt or picked must be equal.
    """
    searched, search = [], neighbours.faiss.knn
    monkeypatch.setattr(
        neighbours.faiss,
        "knn",
        lambda q, base, *rest: searched[-1].append(base.tobytes()) or search(q, base, *rest),
    )
    outcomes = []
    for world in range(2):
        rows, rng = [], np.random.default_rng(world)
        for n, row in enumerate(read_source(manifest)[0]):
            if row.infant < "infant012":
                audio.write_wav(
                    str(path := tmp_path / f"{world}-{n}.wav"),
                    synthetic.sound(kind := rng.choice(synthetic.CLASSES), rng),
                )
                rows.append((path, row.infant, kind if n % 4 else "", "test"))
            else:
                rows.append((row.path, row.infant, "" if n % 3 else row.label, "train"))
        project = Project.init(
            tmp_path / f"p{world}",
            synthetic.CLASSES,
            overrides=[*quick, "encoder.precision=float32", *flags],
        )
        project.ingest(write_manifest(tmp_path / "m.csv", rows, "path,infant,label,split"))
        searched.append([])
        record = project.round(Silent())
        folder = project.round_folder(record)
        pool = read_arrays(folder / "pool.safetensors")
        corpus = project.corpus()
        assert (pool["pseudo"] >= 0).any() and not np.isin(
            pool["keys"], corpus.keys[corpus.is_test]
        ).any()
        picks = {task.subject[1:] for task in project.store.tasks.all() if task.purpose == "train"}
        outcomes.append(
            (
                (folder / "weights.safetensors").read_bytes(),
                (folder / "pool.safetensors").read_bytes(),
                picks,
            )
        )
    assert outcomes[0] == outcomes[1]
    assert searched[0] == searched[1] and (flags or searched[0])


def test_earlier_rounds_are_scored_again_when_the_test_set_grows(project, manifest):
    team = simulated_team(project, manifest)
    for _ in range(3):
        project.round(team)
    project.ingest(manifest)
    shutil.rmtree(project.cache)  # so the scores must come from the saved models
    scores = [record["score"] for record in history(project)]
    assert scores[0] is None and [score["scored"] for score in scores[1:]] == [40, 40]
    assert scores[2]["interval"][0] < scores[2]["balanced_accuracy"] <= scores[2]["interval"][1]


def test_a_long_project_keeps_few_models_and_every_rounds_figures(
    labelled_project, manifest, monkeypatch
):
    milestones = [number for number in range(1, 1025) if retention.is_milestone(number, 8)]
    assert len(milestones) == 64 and milestones[:18] == [*range(1, 17), 18, 20]
    monkeypatch.setattr(retention, "KEPT_HEADS", (2, 1))
    project, team = labelled_project, simulated_team(labelled_project, manifest)
    records = [*(project.round(team) for _ in range(4)), project.train()]
    records += [project.round(team) for _ in range(3)]

    rounds, kept = history(project), [1, 2, 4, 5, 7, 8]
    assert [record["round"] for record in rounds if project.round_folder(record).is_dir()] == kept
    assert [record["round"] for record in rounds if record["score"]] == kept
    assert len(list(project.cache.glob("vectors/round-*/"))) == len(kept)
    assert [record["score_then"] for record in rounds] == [record["score"] for record in records]
    assert rounds[2]["pseudo_accuracy"]["checked"] > 0
    trained_on = sql(project).value("SELECT name FROM infants WHERE split = 'train'")
    assert project.forget(trained_on)["models_marked"] == kept


def test_on_a_sampled_pool_only_new_labels_move_the_guesses(labelled_project, monkeypatch):
    monkeypatch.setattr(HeadModel, "pool_limit", 80)
    for module in (core, pool):
        monkeypatch.setattr(module, "FIT_ROWS", 20)
    first, second = (labelled_project.train() for _ in range(2))
    heard = [
        set(pool_guesses(labelled_project.round_folder(record))["keys"].tolist())
        for record in (first, second)
    ]
    assert heard[0] != heard[1] and second["movement"] == 0


def test_a_sampled_pool_holds_the_queue_so_that_picks_keep_away_from_it(
    labelled_project, monkeypatch
):
    monkeypatch.setattr(HeadModel, "pool_limit", 40)
    labelled_project.round(Silent())
    queued = [subject_key(task.subject) for task in labelled_project.store.tasks.all()]
    sample = pool_guesses(labelled_project.round_folder(labelled_project.train()))
    assert (
        len(queued) == 10
        and np.isin(queued, sample["keys"]).all()
        and (sample["y"] < 0).sum() == 40
    )


@pytest.mark.slow
def test_the_curve_outlasts_a_restore_without_models(labelled_project, manifest, tmp_path):
    team = simulated_team(labelled_project, manifest)
    scores = [labelled_project.round(team)["score"]["balanced_accuracy"] for _ in range(2)]
    Project.restore(labelled_project.backup()["backup"], tmp_path / "elsewhere")
    restored = Project(tmp_path / "elsewhere", overrides=["wandb.mode=offline"])
    restored.train()
    logged = json.loads(
        wandb_run(restored.folder, "history", "--keys", "test/balanced_accuracy_then")
    )
    assert [row["test/balanced_accuracy_then"] for row in logged["rows"]][:2] == scores
    assert f">{scores[0]:.3f} by clip<" in Path(restored.report()["report"]).read_text()


def test_self_training_is_scored_beside_labels_alone(labelled_project, cli, real_weights):
    flags = [
        "--set",
        "pseudo.method=adaptive",
        "--set",
        "encoder.name=openai/whisper-base",
    ]  # for a real score
    record = cli("train", "--self-train", 2, "-p", labelled_project.folder, *flags, "--json")
    accepted = [
        sum(generation["pseudo"]["accepted"].values()) for generation in record["generations"]
    ]
    assert accepted[0] == 0 and min(accepted[1:]) > 20 and len(accepted) == 3
    assert all(
        generation["score"]["balanced_accuracy"] > 0.5 for generation in record["generations"]
    )
    assert (
        not labelled_project.store.tasks.all() and not (labelled_project.folder / "studio").exists()
    )


def test_pseudo_labels_are_shown_by_source(labelled_project, tmp_path, cli):
    other = synthetic.write_corpus(tmp_path / "other", infants=5, seed=1)
    labelled_project.ingest(other.parent / "audio", infant_from="file", split="train")
    assert "from other/audio: " in cli("train", "-p", labelled_project.folder)


def test_the_infant_level_asks_and_counts_infants(tmp_path, manifest, quick):
    project = Project.init(
        tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=[*quick, "selection.batch=5"]
    )
    project.ingest(manifest.parent / "audio", infant_from="folder")
    project.ingest(
        infants=write_manifest(
            tmp_path / "known.csv", [("infant000", "sepsis")], "infant,diagnosis"
        )
    )
    team = SimulatedTeam(project.store, lambda subject: subject.infant % 2)
    record = [project.round(team) for _ in range(3)][-1]
    subjects = [task.subject for task in project.store.tasks.all()]
    assert len({subject.infant for subject in subjects}) == 15 and not any(
        subject.recording for subject in subjects
    )
    assert (
        record["labels"] + record["test_labels"] == sum(project.status()["labels"].values()) == 11
    )
    assert (project.labelled().y >= 0).sum() == 44


@pytest.mark.slow
def test_audio_and_project_can_move(tmp_path, manifest, quick):
    home = shutil.copytree(manifest.parent, tmp_path / "old")
    project = Project.init(home / "ward", synthetic.CLASSES, overrides=quick)
    project.ingest(home / "manifest.csv")
    score = project.train()["score"]
    project.store.close()
    moved = Project(home.rename(tmp_path / "new") / "ward")
    shutil.rmtree(moved.cache)
    with pytest.raises(UserError, match="cryloop ingest"):
        moved.train()
    result = moved.ingest(tmp_path / "new/manifest.csv")
    assert [result[name] for name in ("added", "clips", "labels", "moved")] == [0, 0, 0, 160]
    assert result["skipped"] == result["changes"] == []
    assert moved.train()["score"] == score


@pytest.mark.slow
def test_a_file_that_was_half_copied_or_deleted_stalls_nothing_and_loses_no_label(
    tmp_path, manifest, quick
):
    source = shutil.copytree(manifest.parent / "audio", tmp_path / "in")
    project = Project.init(tmp_path / "p", synthetic.CLASSES, overrides=quick)
    whole = (growing := source / "infant000/0.wav").read_bytes()
    growing.write_bytes(whole[:30_000])
    project.ingest(source, infant_from="folder", split="train")
    team = SimulatedTeam(project.store, lambda subject: subject.infant % 2)
    project.round(team)
    answered = project.store.recordings.get(project.store.tasks.all()[0].subject.recording).path
    growing.write_bytes(whole)
    kept = answered.rename(tmp_path / "elsewhere.wav")
    result = project.ingest(source, infant_from="folder")
    assert result["added"] == 1 and {row["path"] for row in result["skipped"]} == {
        str(growing),
        str(answered),
    }
    shutil.rmtree(project.cache)
    assert project.round(team)["labels"] == 19 and project.status()["clips"] == 159
    kept.rename(answered)
    project.ingest(source, infant_from="folder")
    assert sum(project.status()["labels"].values()) == 20


def test_similar_finds_the_example_and_can_queue_its_neighbours(project, cli):
    corpus = project.corpus()
    example = corpus[~corpus.is_test].recording(3).path
    found = cli("similar", example, "-n", 5, "--queue", "-p", project.folder, "--json")
    assert found["clips"][0]["path"] == str(example) and found["clips"][0]["similarity"] > 0.99
    assert found["queued"] == len(project.store.tasks.all()) == 5
    assert project.similar(example, 5, queue=True)["queued"] == 0
    tested = corpus[corpus.is_test].recording(0).path
    assert str(tested) not in [clip["path"] for clip in project.similar(tested)["clips"]]
