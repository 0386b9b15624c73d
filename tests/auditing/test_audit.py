import csv
from dataclasses import replace

import numpy as np
import pytest

from cryloop import Project, UserError, audit
from cryloop.auditing import suspects
from cryloop.auditing.asking import ask_again
from cryloop.auditing.held_out import held_out_scores
from cryloop.demo.synthetic import CLASSES
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE, load, write_wav
from tests.support.annotators import Silent, simulated_team
from tests.support.audio import tone
from tests.support.projects import everything, training_rows, write_manifest

pytestmark = pytest.mark.slow
HEADER = "path,infant,label,split"


@pytest.fixture(scope="module")
def old(manifest, tmp_path_factory):
    """A manifest in which every tenth label is wrong, and the paths of those in each split."""
    rows, wrong = [], {"train": set(), "test": set()}
    for number, row in enumerate(read_source(manifest)[0]):
        split, label = "test" if row.infant < "infant008" else "train", row.label
        if number % 10 == 0:
            label = CLASSES[(CLASSES.index(label) + 1) % len(CLASSES)]
            wrong[split].add(str(row.path))
        rows.append((row.path, row.infant, label, split))
    return write_manifest(tmp_path_factory.mktemp("old") / "old.csv", rows, HEADER), wrong


@pytest.fixture
def ward(old, tmp_path, quick):
    project = Project.init(tmp_path / "ward", CLASSES, overrides=quick)
    project.ingest(old[0])
    return project


def paths(rows):
    return [row["path"] for row in rows]


def test_a_manifests_wrong_labels_come_first_and_bad_recordings_are_named(
    old, tmp_path, quick, cli
):
    source, wrong = old
    sound = load(read_source(source)[0][50].path)
    odd = {
        "silent": np.zeros(RATE),
        "clipped": 0.5 * (20 * sound[::-1]).clip(-1, 1),
        "outlying": tone(RATE, 2, 5000),
    }
    lines = source.read_text()
    for name, wave in odd.items():
        write_wav(str(tmp_path / f"{name}.wav"), wave)
        lines += f"{name}.wav,{name},,train\n"
    (listed := tmp_path / "all.csv").write_text(lines + "gone.wav,infant020,cry,train\n")
    settings = [word for setting in quick for word in ("--set", setting)]
    result = cli("audit", listed, "--out", tmp_path / "audit.csv", *settings, "--json")

    with (tmp_path / "audit.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["path", "start", "end", "infant", "label", "suggested", "score"]
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert len(wrong["train"] & set(paths(rows)[: len(wrong["train"])])) >= 6  # of 12; by lot, 1
    assert all(row["infant"] >= "infant008" and row["label"] != row["suggested"] for row in rows)
    assert (result["judged"], result["test_labels"], result["is_learnable"]) == (128, 32, True)
    assert paths(result["skipped"]) == [str(tmp_path / "gone.wav")]
    found = [(row["problem"], row["infant"]) for row in result["recordings"]]
    assert found[:3] == [(name, name) for name in odd]
    assert len(found[3:]) < 0.05 * 128  # the synthetic corpus has a tail of its own
    assert "silent.wav" in (tmp_path / "audit-recordings.csv").read_text()


def test_an_infants_labels_have_no_say_in_its_own_scores():
    rng = np.random.default_rng(0)
    features, infants = rng.normal(size=(200, 20)), np.arange(200) // 4
    y = np.arange(200) % 2
    swapped = np.where(infants == 7, 1 - y, y)
    before, after = (held_out_scores(features, own, infants, np.ones(200)) for own in (y, swapped))
    np.testing.assert_allclose(before[:, infants == 7], after[:, infants == 7], atol=1e-9)
    assert not np.allclose(before, after, atol=1e-3)


def test_test_infants_are_neither_heard_nor_judged_nor_queued(ward, monkeypatch):
    labelled, heard = ward.labelled(), []
    is_test = labelled.corpus.is_test
    embeddings = suspects.embeddings
    monkeypatch.setattr(
        suspects,
        "embeddings",
        lambda clips, encoder: heard.append(clips) or embeddings(clips, encoder),
    )
    doubts = suspects.doubt_labels(labelled, 3, ward.settings.encoder)
    assert heard and not any(clips.is_test.any() for clips in heard)
    assert (np.isnan(doubts.score) == is_test).all()
    assert ask_again(ward, labelled.corpus, np.flatnonzero(is_test)) == 0


def test_labels_that_mean_nothing_are_not_called_wrong(ward):
    training = training_rows(ward)
    y = np.random.default_rng(0).integers(2, size=len(training))
    is_lone = training.corpus.infants == training.corpus.infants[0]
    y[is_lone] = 2  # a class that no other infant could teach
    doubts = suspects.doubt_labels(replace(training, y=y), 3, ward.settings.encoder)
    assert not doubts.is_learnable
    assert np.nanmax(doubts.score) < 0.5
    assert (np.isnan(doubts.score) == is_lone).all()


def test_a_diagnosis_is_judged_once_on_all_of_its_clips(manifest, tmp_path, quick):
    rows = [(r.path, f"{r.label}{n % 8}", r.label) for n, r in enumerate(read_source(manifest)[0])]
    rows = [
        (p, infant, "babble" if infant == "cry3" else label, "train") for p, infant, label in rows
    ]
    project = Project.init(tmp_path / "ward", CLASSES, "infant", overrides=quick)
    project.ingest(write_manifest(tmp_path / "diagnoses.csv", rows, HEADER))
    result = audit(project=project.folder, queue=True, count=1)
    assert result["judged"] == 24
    infants = [row["infant"] for row in result["suspects"]]
    assert (infants[0], infants.count("cry3"), result["suspects"][0]["suggested"]) == (
        "cry3",
        1,
        "cry",
    )
    (task,) = project.settled().lacking()
    assert task.subject == (project.store.infants.named("cry3").id, None, None, None)


def test_queue_changes_no_label_until_someone_answers(ward, old, manifest, cli):
    before, labels = everything(ward), ward.labelled().y
    out = ward.folder / "audit.csv"
    first = cli("audit", "-p", ward.folder, "--out", out, "--json")["suspects"]
    assert everything(ward) == before
    assert "Queued 3 tasks" in cli("audit", "-p", ward.folder, "--queue", "-n", 3)
    assert ward.audit(queue=True, count=3)["queued"] == 0
    with pytest.raises(UserError, match=r"nowhere\.py"):  # the object's own settings count
        ward.with_settings({"encoder.name": "nowhere.py:encode"}).audit()
    assert (ward.labelled().y == labels).all()

    ward.round(waiting := Silent())
    assert [task.is_doubted for task in waiting.lacking] == [True] * 3
    team = simulated_team(ward, manifest)
    team.push(waiting.lacking)
    ward.round(team)
    assert (ward.labelled().y != labels).sum() == len(old[1]["train"] & set(paths(first[:3]))) > 0
    assert audit(project=ward.folder, queue=True, count=2)["queued"] == 2

    assert first[0]["infant"] in out.read_text()
    ward.forget(first[0]["infant"])
    assert first[0]["infant"] not in out.read_text()


def test_an_answered_task_is_put_to_one_more_person_once(project, manifest):
    team = simulated_team(project, manifest)
    project.round(team)
    project.round(team)
    training = training_rows(project)
    row = int(np.flatnonzero(training.y >= 0)[0])
    assert [ask_again(project, training.corpus, [row]) for _ in range(2)] == [1, 0]
    (task,) = (t for t in project.store.tasks.all() if t.subject == training.corpus.subject(row))
    assert project.settled().lacking()[task] == 1


def test_mistakes_are_refused(old, project):
    source, _ = old
    with pytest.raises(UserError, match="cryloop ingest"):
        audit(source, queue=True)
    with pytest.raises(UserError, match="so it stays"):
        audit(source, out=source)
    with pytest.raises(UserError, match=r"Name it audit\.csv"):
        project.audit(project.folder / "audit.xlsx")
    assert project.audit()["judged"] == 0
