"""The repair of projects in which the first format stored answers under the name "Deleted"."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cryloop import Project
from cryloop_labeling.consensus import settle
from cryloop_platform.store.records import Answer
from tests.support.sql import sql

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def stored_by_first_format(folder, revisions, emails):
    """Opens a project with these revisions: (task number, origin, annotator, editor, class)."""
    shutil.copy(FORMAT_1 / "cryloop.yaml", folder)
    with closing(sqlite3.connect(folder / "cryloop.db")) as db, db:
        db.executescript((FORMAT_1 / "cryloop.sql").read_text())
        db.execute("DELETE FROM answers")
        db.executemany(
            """INSERT INTO answers SELECT NULL, key, ?2, ?3, ?4, 'class', ?5, NULL, 0, 4, ''
            FROM tasks WHERE id = ?1""",
            revisions,
        )
        facts = {"emails at home": emails, "set_aside": ["Deleted"]}
        db.executemany(
            "INSERT INTO facts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in facts.items()]
        )
    return Project(folder)


def votes(project):
    settled = settle(project.store)
    said = [settled.opinions(task) for task in settled.tasks]
    return [{who: answer.class_id for who, answer in one.items()} for one in said if one]


def test_repeated_answers_count_once_for_whoever_gave_them(tmp_path):
    revisions = [
        (1, "a", "anna", "anna", 0),
        (1, "b", "ben", "ben", 1),
        (2, "c", "anna", "anna", 0),
        (1, "a", "Deleted", "Deleted", 0),
        (2, "c", "Deleted", "Deleted", 2),  # corrected after the last pull before her removal
        (3, "d", "Deleted", "Deleted", 1),  # given after that pull
    ]
    project = stored_by_first_format(tmp_path, revisions, {"2": "Deleted", "3": "ben"})
    assert votes(project) == [{"anna": 0, "ben": 1}, {"anna": 2}, {"anna": 1}]
    assert len(project.store.answers.all()) == 5 and project.status()["disputed"] == 1
    assert project.store.facts.emails_at("home") == {"3": "ben"}
    assert project.store.facts.set_aside == []
    with pytest.raises(sqlite3.IntegrityError):
        sql(project).rows("UPDATE answers SET class = 0")


def test_two_removed_people_stay_apart_and_a_pull_names_the_rest(tmp_path):
    revisions = [
        (1, "a", "anna", "anna", 0),
        (1, "b", "ben", "ben", 1),
        (2, "c", "anna", "anna", 0),
        (2, "c", "anna", "lead", 1),
        (1, "a", "Deleted", "Deleted", 0),
        (2, "c", "Deleted", "lead", 1),
        (1, "b", "Deleted", "Deleted", 1),
        (3, "d", "Deleted", "Deleted", 2),
    ]
    project = stored_by_first_format(tmp_path, revisions, {"2": "Deleted", "3": "Deleted"})
    assert votes(project) == [{"anna": 0, "ben": 1}, {"anna": 0, "lead": 1}, {"Deleted": 2}]
    project.store.answers.record([Answer(project.store.tasks.all()[2].key, "d", "ben", "class", 2)])
    assert votes(project)[2] == {"ben": 2}
