"""A project's SQLite file."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.records import Answer, Label, Region, Subject, Task
from cryloop_platform.store.schema import MIGRATIONS


def _regions(text: str | None) -> tuple[Region, ...] | None:
    return None if text is None else tuple(Region(*region) for region in json.loads(text))


def _json(value: Any) -> str | None:
    return None if value is None else json.dumps(value)


class Store:
    """One connection, for one thread. Other processes may have the same file open."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(path, timeout=120, isolation_level=None)
        try:
            version = self._version()
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{path} is damaged ({error}). Bring back a backup with `cryloop restore`."
            ) from error
        if version > len(MIGRATIONS):
            raise UserError(
                f"{path} was written by a newer cryloop (format {version}). Upgrade cryloop to open it."
            )
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = ON",
        ):
            self.db.execute(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            self._migrate()

    def _version(self) -> int:
        return self.value("PRAGMA user_version")

    def _migrate(self) -> None:
        with self.transaction():
            for script in MIGRATIONS[self._version() :]:
                # executescript would commit first, and let a second process migrate too.
                statement = ""
                for line in script.splitlines(keepends=True):
                    statement += line
                    if sqlite3.complete_statement(statement):
                        self.db.execute(statement)
                        statement = ""
            self.db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.db.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    def fact(self, name: str, default: Any = None) -> Any:
        text = self.value("SELECT value FROM facts WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def set_fact(self, name: str, value: Any) -> None:
        self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def digest(self, text: str) -> str:
        """How a forgotten infant or recording is known again without being named."""
        return hashlib.sha256(f"{self.fact('salt')}{normalize_key(text)}".encode()).hexdigest()

    def classes(self) -> list[str]:
        """Names by class id. Ids count from 0 and are never reused, so they also index a model's outputs."""
        return [name for (name,) in self.rows("SELECT name FROM classes ORDER BY id")]

    def class_ids(self) -> dict[str, int]:
        """From the folded form of every present and former name."""
        return dict(self.rows("SELECT folded, class FROM class_names"))

    def add_classes(self, names: Sequence[str]) -> None:
        with self.transaction():
            for name in names:
                if normalize_key(name) not in self.class_ids():
                    self._name_class(len(self.classes()), name)

    def rename_class(self, old: str, new: str) -> None:
        with self.transaction():
            ids = self.class_ids()
            if normalize_key(old) not in ids:
                raise unknown("class", old, self.classes())
            if ids.get(normalize_key(new), ids[normalize_key(old)]) != ids[normalize_key(old)]:
                raise UserError(
                    f"{new!r} is, or was, the name of another class. Choose a new name."
                )
            self._name_class(ids[normalize_key(old)], new)

    def _name_class(self, class_id: int, name: str) -> None:
        self.rows(
            "INSERT INTO classes VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name",
            class_id,
            name,
        )
        self.rows("INSERT OR IGNORE INTO class_names VALUES (?, ?)", normalize_key(name), class_id)

    def imported(self) -> dict[Subject, Label]:
        """The latest imported label of each subject."""
        rows = self.rows(
            "SELECT infant, recording, start, stop, class, regions, source FROM imported ORDER BY id"
        )
        return {
            Subject(*row[:4]): Label(Subject(*row[:4]), row[4], _regions(row[5]), row[6])
            for row in rows
        }

    def add_imported(self, labels: Iterable[Label]) -> None:
        self.db.executemany(
            "INSERT INTO imported VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [
                (*label.subject, label.class_id, _json(label.regions), label.source)
                for label in labels
            ],
        )

    def tasks(self) -> list[Task]:
        rows = self.rows(
            "SELECT infant, recording, start, stop, purpose, round, wanted, is_doubted, proposal, key "
            "FROM tasks ORDER BY id"
        )
        return [
            Task(Subject(*row[:4]), row[4], row[5], row[6], bool(row[7]), _regions(row[8]), row[9])
            for row in rows
        ]

    def save_tasks(self, tasks: Iterable[Task]) -> None:
        """Adds new tasks. Of a stored one, only the call for more answers can change."""
        with self.transaction():
            self.db.executemany(
                "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET wanted = excluded.wanted, is_doubted = excluded.is_doubted",
                [
                    (
                        t.key,
                        t.round,
                        t.purpose,
                        *t.subject,
                        t.wanted,
                        t.is_doubted,
                        _json(t.proposal),
                    )
                    for t in tasks
                ],
            )

    def answers(self) -> list[Answer]:
        """Every revision, oldest first."""
        rows = self.rows(
            "SELECT task, origin, annotator, verdict, class, regions, was_proposed, editor, seconds, answered_at "
            "FROM answers ORDER BY id"
        )
        return [
            Answer(row[0], row[1], row[2], row[3], row[4], _regions(row[5]), bool(row[6]), *row[7:])
            for row in rows
        ]

    def last_answer(self) -> int:
        return self.value("SELECT coalesce(max(id), 0) FROM answers")

    def record_answers(self, present: Sequence[Answer]) -> int:
        """Takes all that annotators now show: appends what is new or edited, and flags what has gone."""
        with self.transaction():
            latest = {(answer.task, answer.origin): answer for answer in self.answers()}
            new = [
                answer for answer in present if latest.get((answer.task, answer.origin)) != answer
            ]
            self.db.executemany(
                "INSERT INTO answers SELECT NULL, key, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM tasks WHERE key = ?",
                [
                    (
                        a.origin,
                        a.annotator,
                        a.editor or a.annotator,
                        a.verdict,
                        a.class_id,
                        _json(a.regions),
                        a.was_proposed,
                        a.seconds,
                        a.answered_at,
                        a.task,
                    )
                    for a in new
                ],
            )
            gone = latest.keys() - {(answer.task, answer.origin) for answer in present}
            self.db.executemany("INSERT OR IGNORE INTO deletions VALUES (?, ?)", gone)
        return len(new)

    def rounds(self) -> list[dict[str, Any]]:
        return [
            json.loads(record)
            for (record,) in self.rows("SELECT record FROM rounds ORDER BY number")
        ]

    def save_round(self, record: dict[str, Any]) -> None:
        self.rows(
            "INSERT OR REPLACE INTO rounds VALUES (?, ?)", record["round"], json.dumps(record)
        )
