import sqlite3
from pathlib import Path

import pytest

from cryloop import Project, UserError
from cryloop_platform.store import migrations
from cryloop_platform.store.records import Answer, Task
from tests.support.projects import everything
from tests.support.sql import sql

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def test_answers_are_never_overwritten_and_trained_infants_never_tested(project):
    project.store.tasks.save([task := Task(project.corpus().subject(0), "train", 1)])
    for class_id in (0, 1, 1, 0):
        project.store.answers.record([Answer(task.key, "7", "anna", "class", class_id)])
    assert [answer.class_id for answer in project.store.answers.all()] == [0, 1, 0]
    project.store.identity.begin_round(1)
    for statement in ("UPDATE answers SET class = 2", "UPDATE infants SET split = 'test'"):
        with pytest.raises(sqlite3.IntegrityError):
            sql(project).rows(statement)


@pytest.fixture
def first_format(tmp_path):
    """A small project as the first release stored it. A new format gets a new fixture."""
    (tmp_path / "cryloop.yaml").write_text((FORMAT_1 / "cryloop.yaml").read_text())
    with sqlite3.connect(tmp_path / "cryloop.db") as db:
        db.executescript((FORMAT_1 / "cryloop.sql").read_text())
    return tmp_path


def test_a_project_in_the_first_format_opens_whole(first_format):
    project = Project(first_format)
    status = project.status()
    counts = {"recordings": 12, "infants": 4, "test_infants": 1, "rounds": 2, "queued": 4}
    assert {name: status[name] for name in counts} == counts
    assert sum(status["labels"].values()) == 5
    assert project.export_labels(first_format / "labels.csv")["labels"] == 5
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


def test_a_migration_can_rebuild_a_table_but_not_leave_orphans(first_format, monkeypatch):
    before = everything(Project(first_format))
    step = first_format / "step.sql"
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, step])
    step.write_text("DELETE FROM tasks;\n")
    with pytest.raises(sqlite3.IntegrityError, match="no parent"):
        Project(first_format)
    step.write_text(
        "CREATE TABLE kept AS SELECT * FROM tasks;\n"
        "DELETE FROM tasks;\n"
        "INSERT INTO tasks SELECT * FROM kept;\n"
    )
    assert everything(Project(first_format)) == before


def test_every_migration_is_listed_under_its_number():
    files = migrations.MIGRATIONS
    assert set(files) == set(files[0].parent.glob("v*"))
    assert [file.name.split("_")[0] for file in files] == [f"v{n + 1}" for n in range(len(files))]


def test_facts_keep_their_stored_names_and_a_misspelt_one_is_refused(project):
    project.store.facts.set_aside += ["anna"]
    assert sql(project).value("SELECT value FROM facts WHERE name = 'set_aside'") == '["anna"]'
    assert project.store.facts.tasks_to_delete == []
    with pytest.raises(AttributeError):
        project.store.facts.set_asid = []
