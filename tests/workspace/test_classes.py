"""Adding and removing classes."""

import pytest

from cryloop import Project
from cryloop.demo import synthetic
from cryloop.rounds.history import history
from cryloop_platform.store.records import Answer, Task
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest


@pytest.mark.parametrize("level", ["clip", "region"])
def test_removing_a_class_keeps_what_the_others_mean(tmp_path, cli, level):
    project = Project.init(tmp_path / "p", ["cry", "junk", "babble"], level)
    remove = ("classes", "remove", "JUNK", "-p", project.folder)
    rows = [(noise(tmp_path / "a.wav"), "anna", label, 0, 1) for label in ("junk", "babble")]
    header = "path,infant,label,start,end"
    project.ingest(write_manifest(tmp_path / "m.csv", rows[:1], header))
    assert "m.csv gives the label 'junk'" in cli(*remove, fails=True)
    project.ingest(write_manifest(tmp_path / "m.csv", rows[1:], header))
    assert "The classes are cry, babble." in cli(*remove)
    assert exported(Project(project.folder)) == [("a.wav", "anna", "babble", 0, 1)]


def test_a_class_stays_while_an_answer_gives_it(tmp_path, cli):
    project = Project.init(tmp_path / "p", ["cry", "junk", "babble"])
    remove = ("classes", "remove", "junk", "-p", project.folder)
    project.ingest(noise(tmp_path / "a.wav"), infant_from="file")
    project.store.tasks.save([task := Task(project.corpus().subject(0), "train", 1)])
    project.store.answers.record([Answer(task.key, "1", "eve", "class", 1)])
    assert "Answers by eve" in cli(*remove, fails=True)
    project.store.answers.record([Answer(task.key, "1", "eve", "class", 2)])
    cli(*remove)
    assert Project(project.folder).status()["labels"] == {"cry": 0, "babble": 1}
    assert "too few" in cli("classes", "remove", "cry", "-p", project.folder, fails=True)


def test_a_model_that_knew_a_removed_class_is_scored_by_name(tmp_path, manifest, quick, cli):
    project = Project.init(tmp_path / "p", ["junk", *synthetic.CLASSES], overrides=quick)
    project.ingest(manifest)
    assert project.train(0)["score"]["balanced_accuracy"] is None
    cli("classes", "remove", "junk", "-p", project.folder)
    project.reload()
    (record,) = history(project)
    assert record["score"]["balanced_accuracy"] > 0.5
    told = cli("export", "model", "--out", tmp_path / "model", "-p", project.folder, fails=True)
    assert "cryloop train" in told


def test_a_former_name_is_free_only_while_nothing_can_mean_it(tmp_path, cli):
    project = Project.init(tmp_path / "p", ["cry", "babble"])
    cli("classes", "rename", "cry", "wail", "-p", project.folder)
    assert "wail, babble, cry." in cli("classes", "add", "cry", "-p", project.folder)

    project.ingest(noise(tmp_path / "a.wav"), infant_from="file")
    project.store.tasks.save([Task(project.corpus().subject(0), "train", 1)])
    cli("classes", "rename", "babble", "coo", "-p", project.folder)
    assert "former name of 'coo'" in cli(
        "classes", "add", "babble", "-p", project.folder, fails=True
    )
