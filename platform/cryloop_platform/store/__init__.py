"""A project's SQLite file, and the only SQL that touches it."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.store import migrations
from cryloop_platform.store.answers import Answers
from cryloop_platform.store.classes import Classes
from cryloop_platform.store.clips import Clips
from cryloop_platform.store.database import Database
from cryloop_platform.store.facts import Facts
from cryloop_platform.store.forgotten import Forgotten
from cryloop_platform.store.infants import Infants
from cryloop_platform.store.labels import Labels
from cryloop_platform.store.recordings import Recordings
from cryloop_platform.store.rounds import Rounds
from cryloop_platform.store.tasks import Tasks

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
)


class Store:
    """One connection, for one thread, with a part for each kind of thing that is stored.

    Other processes may have the same file open. An older format is migrated on opening.
    """

    def __init__(self, path: Path) -> None:
        self._db = db = _open(path)
        self.facts = Facts(db)
        self.classes = Classes(db)
        self.infants = Infants(db)
        self.recordings = Recordings(db)
        self.clips = Clips(db)
        self.labels = Labels(db)
        self.tasks = Tasks(db)
        self.answers = Answers(db)
        self.rounds = Rounds(db)
        self.forgotten = Forgotten(db, self.facts)

    def transaction(self) -> AbstractContextManager[None]:
        """Commits all that the block writes, or none of it. An inner one joins the outer."""
        return self._db.transaction()

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy of the store, even while others write."""
        self._db.copy_to(path)

    def close(self) -> None:
        self._db.close()


def _open(path: Path) -> Database:
    db = Database(path)
    try:
        version = db.value("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{path} is damaged ({error}). Bring back a backup with `cryloop restore`."
        ) from error
    if version > len(migrations.MIGRATIONS):
        raise UserError(
            f"{path} was written by a newer cryloop (format {version}). Upgrade cryloop to open it."
        )
    for pragma in _PRAGMAS:
        db.run(f"PRAGMA {pragma}")
    if version < len(migrations.MIGRATIONS):
        migrations.migrate(db)
    return db
