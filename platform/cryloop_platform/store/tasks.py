"""The questions that were put to annotators."""

from collections.abc import Iterable

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Subject, Task, dump_regions, load_regions


class Tasks:
    """A task is known by its key, here and in Label Studio."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Task]:
        """Returns every task, oldest first."""
        rows = self._db.rows(
            """SELECT infant, recording, start, stop,
                purpose, round, wanted, is_doubted, proposal, key
            FROM tasks ORDER BY id"""
        )
        return [
            Task(Subject(*subject), purpose, number, wanted, bool(doubt), load_regions(spans), key)
            for *subject, purpose, number, wanted, doubt, spans, key in rows
        ]

    def keys(self) -> set[str]:
        """Returns every task's key."""
        return set(self._db.column("SELECT key FROM tasks"))

    def keys_of(self, infant: int) -> list[str]:
        """Returns the keys of the tasks about an infant or its recordings."""
        return self._db.column("SELECT key FROM tasks WHERE infant = ?", infant)

    def save(self, tasks: Iterable[Task]) -> None:
        """Adds new tasks. Of a stored one, only the call for more answers can change."""
        self._db.run_many(
            """INSERT INTO tasks
                (key, round, purpose, infant, recording, start, stop, wanted, is_doubted, proposal)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key)
            DO UPDATE SET wanted = excluded.wanted, is_doubted = excluded.is_doubted""",
            [
                (
                    task.key,
                    task.round,
                    task.purpose,
                    *task.subject,
                    task.wanted,
                    task.is_doubted,
                    dump_regions(task.proposal),
                )
                for task in tasks
            ],
        )
