"""A project's SQLite file, and the only SQL that touches it."""

from contextlib import AbstractContextManager
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.store import migrations
from cryloop_platform.store.answers import Answers
from cryloop_platform.store.classes import Classes
from cryloop_platform.store.clips import Clips
from cryloop_platform.store.database import Database
from cryloop_platform.store.facts import Facts
from cryloop_platform.store.failures import StoreFailure
from cryloop_platform.store.forgotten import Forgotten
from cryloop_platform.store.identity import Identity
from cryloop_platform.store.infants import Infants
from cryloop_platform.store.labels import Labels
from cryloop_platform.store.ledger import Ledger
from cryloop_platform.store.recordings import Recordings
from cryloop_platform.store.rounds import Rounds
from cryloop_platform.store.sounds import Sounds
from cryloop_platform.store.sources import Sources
from cryloop_platform.store.tasks import Tasks
from cryloop_platform.store.timelines import Timelines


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
        self.identity = Identity(db)
        self.sounds = Sounds(db)
        self.clips = Clips(db)
        self.sources = Sources(db)
        self.labels = Labels(db)
        self.tasks = Tasks(db)
        self.answers = Answers(db)
        self.timelines = Timelines(db)
        self.rounds = Rounds(db)
        self.forgotten = Forgotten(db, self.facts)
        self.ledger = Ledger(db, self.forgotten)

    def transaction(self) -> AbstractContextManager[None]:
        """Commits all that the block writes, or none of it. An inner one joins the outer."""
        return self._db.transaction()

    def snapshot(self) -> bytes:
        """Returns a consistent copy of the store's file, even while others write."""
        return self._db.snapshot()

    def close(self) -> None:
        """Lets go of the file, until the store is next used."""
        self._db.close()


def _open(path: Path) -> Database:
    db = Database(path)
    try:
        _check_format(db)
        db.take_into_use()
        _upgrade(db)
    except StoreFailure as failure:
        log = path.with_name(f"{path.name}-wal")  # where the first format kept its last writes
        if not failure.is_unwritable or (log.exists() and log.stat().st_size):
            raise
        # An older store on a read-only or full disk can still be read.
        db.move_to_memory()
        _check_format(db)
        _upgrade(db)
        db.run("PRAGMA query_only = ON")
    return db


def _check_format(db: Database) -> None:
    version = db.value("PRAGMA user_version")
    if version > len(migrations.MIGRATIONS):
        raise UserError(
            f"{db.path} was written by a newer cryloop (format {version}). "
            "Upgrade cryloop to open it."
        )


def _upgrade(db: Database) -> None:
    # A write-ahead log needs shared memory, which hosts on a network share lack, and it cannot be
    # read on a read-only or full disk. The rollback journal needs only file locks.
    db.run("PRAGMA journal_mode = DELETE")
    if db.value("PRAGMA user_version") < len(migrations.MIGRATIONS):
        migrations.migrate(db)
