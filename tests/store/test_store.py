import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cryloop import Project, UserError, evaluate
from cryloop.models.serialization import read_arrays
from cryloop.workspace import embed
from cryloop_platform.data import corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.store import migrations
from cryloop_platform.store.records import Answer, Task
from tests.support.annotators import simulated_team
from tests.support.audio import noise
from tests.support.projects import write_manifest
from tests.support.sql import sql

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def everything(project):
    store = project.store
    return (
        store.answers.all(),
        store.tasks.all(),
        store.rounds.all(),
        store.labels.current(),
        store.infants.all(),
    )


def test_answers_and_splits_are_never_overwritten(project):
    project.store.tasks.save([task := Task(project.corpus().subject(0), "train", 1)])
    for class_id in (0, 1, 1, 0):
        project.store.answers.record([Answer(task.key, "7", "anna", "class", class_id)])
    assert [answer.class_id for answer in project.store.answers.all()] == [0, 1, 0]
    for statement in ("UPDATE answers SET class = 2", "UPDATE infants SET split = 'train'"):
        with pytest.raises(sqlite3.IntegrityError):
            sql(project).rows(statement)


@pytest.fixture
def first_format(tmp_path):
    """A small project as the first release stored it. Never write this fixture again: add one for a new format."""
    (tmp_path / "cryloop.yaml").write_text((FORMAT_1 / "cryloop.yaml").read_text())
    with sqlite3.connect(tmp_path / "cryloop.db") as db:
        db.executescript((FORMAT_1 / "cryloop.sql").read_text())
    return tmp_path


def test_a_project_in_the_first_format_opens_whole(first_format):
    project = Project(first_format)
    status = project.status()
    assert (
        status["recordings"],
        status["infants"],
        status["test_infants"],
        status["rounds"],
        status["queued"],
    ) == (
        12,
        4,
        1,
        2,
        4,
    )
    assert (
        sum(status["labels"].values())
        == project.export_labels(first_format / "labels.csv")["labels"]
        == 5
    )
    assert [len(part) for part in everything(project)] == [4, 8, 2, 1, 4]
    assert Path(project.report()["report"]).exists()


def test_a_migration_keeps_everything_and_a_failed_one_changes_nothing(first_format, monkeypatch):
    before = everything(Project(first_format))
    released = list(migrations.MIGRATIONS)
    (broken := first_format / "broken.sql").write_text("DELETE FROM answers;\nTHIS FAILS;\n")
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, broken])
    with pytest.raises(sqlite3.OperationalError):
        Project(first_format)
    later = first_format / "later.py"
    later.write_text("def migrate(db):\n    db.run('CREATE TABLE later (a)')\n")
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, later])
    migrated = Project(first_format)
    assert everything(migrated) == before
    assert sql(migrated).rows("SELECT * FROM later") == []
    assert sql(migrated).value("PRAGMA user_version") == len(released) + 1


def test_a_newer_project_is_refused_untouched(first_format):
    sqlite3.connect(first_format / "cryloop.db").execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in first_format.iterdir()}
    with pytest.raises(UserError, match="newer cryloop"):
        Project(first_format)
    assert {path: path.read_bytes() for path in first_format.iterdir()} == before


def test_a_backup_restores_elsewhere_and_over_a_damaged_store(project, manifest, tmp_path, cli):
    team = simulated_team(project, manifest)
    for _ in range(3):
        project.round(team)
    before = everything(project)
    backup = cli("backup", "-p", project.folder, "--json")["backup"]
    cli("restore", backup, "-p", tmp_path / "elsewhere")
    assert everything(restored := Project(tmp_path / "elsewhere")) == before
    assert restored.round(team)["labels"] == 24 and restored.report()

    project.store.close()
    (project.folder / "cryloop.db").write_bytes(b"damaged" * 1000)
    assert "cryloop restore" in cli("status", "-p", project.folder, fails=True)
    assert "no whole cryloop backup" in cli("restore", manifest, "-p", project.folder, fails=True)
    assert everything(Project.restore(backup, project.folder)) == before
    assert (
        next(project.folder.glob("backups/replaced-*/cryloop.db"))
        .read_bytes()
        .startswith(b"damaged")
    )


def test_a_forgotten_infant_is_gone_and_stays_gone(project, manifest, tmp_path, cli):
    team = simulated_team(project, manifest)
    for _ in range(3):
        project.round(team)
    backup = project.backup()["backup"]
    labels = project.export_labels(tmp_path / "labels.csv")["out"]
    infant = next(
        task.subject.infant for task in project.store.tasks.all() if task.purpose == "train"
    )
    name = sql(project).value("SELECT name FROM infants WHERE id = ?", infant)
    own = project.corpus()[project.corpus().infants == infant]
    cache = own.vector_cache(vectoriser(project.settings.encoder))
    traces = [
        name.encode(),
        own.recording(0).hash.encode(),
        own.keys[0].tobytes(),
        cache.read(own.keys)[0][0].tobytes(),
    ]
    assert name.encode() in zipfile.ZipFile(backup).read("cryloop.db")

    result = cli("forget", name.upper(), "-p", project.folder, "--json")
    assert (result["clips"], result["models_marked"], len(result["source_files"])) == (4, [2, 3], 4)
    assert set(result["backups_and_exports"]) == {backup, labels} and result["tasks"] > 0
    files = [path for path in project.folder.rglob("*") if path.is_file() and path.suffix != ".zip"]
    assert [path for path in files for trace in traces if trace in path.read_bytes()] == []
    assert cache.read(project.corpus().keys[~project.corpus().is_test])[1].all()
    with pytest.raises(UserError, match="forgotten"):
        project.export_model(tmp_path / "model")

    again = project.ingest(
        own.recording(0).path.parent, infant_from="file"
    )  # even under another name
    assert (
        again["added"] == project.ingest(manifest)["added"] == 0
        and "forgotten" in again["skipped"][0]["reason"]
    )
    record = project.round(team)
    assert not np.isin(
        own.keys, read_arrays(project.round_folder(record) / "pool.safetensors")["keys"]
    ).any()
    project.store.close()
    for place in (project.folder, tmp_path / "elsewhere"):
        restored = Project.restore(backup, place)
        assert restored.status()["infants"] == 39 and restored.ingest(manifest)["added"] == 0
        assert all(
            record.get("heard_forgotten")
            for record in restored.store.rounds.all()
            if record["has_model"]
        )


def test_forgetting_reaches_old_clips_collected_audio_and_embedding_under_way(
    project, manifest, tmp_path, monkeypatch
):
    night = noise(project.folder / "collected/night.wav", 30)
    encoder = vectoriser(project.settings.encoder)
    project.ingest(write_manifest(tmp_path / "night.csv", [(night, "zoe")], "path,infant"))
    project.embed()
    project = Project(project.folder, overrides=["clips.window_s=1", "clips.hop_s=1"])
    project.ingest(tmp_path / "night.csv")
    evaluate(manifest, folds=2, out=tmp_path / "study", project=project.folder)
    monkeypatch.setattr(corpus, "_SAVE_EVERY", 4)
    next(embedding := embed.fill(project))
    result = project.reopen().forget("zoe")
    assert (
        sum(embedding) == 0
        and not night.exists()
        and result["backups_and_exports"] == [str(tmp_path / "study")]
    )
    assert set(project.corpus().vector_cache(encoder)._entries()["key"]) == {
        0,
        *project.corpus().keys,
    }
