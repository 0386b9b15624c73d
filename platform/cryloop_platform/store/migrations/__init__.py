"""The store's format, as the steps that lead to it.

Migration n takes format n - 1 to n, and a released one is never edited. It is a `.sql` script,
or a `.py` module with a function `migrate(db: Database) -> None`. All that are due run in one
transaction. Foreign keys are checked at its end and do not cascade meanwhile, so that a
migration can rebuild a table without losing the rows that point at it.
"""

import runpy
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from cryloop_platform.store.database import Database

_FOLDER = Path(__file__).parent

MIGRATIONS = [
    _FOLDER / "v1_first_format.sql",
    _FOLDER / "v2_sources.sql",
    _FOLDER / "v3_removed_annotators.py",
    _FOLDER / "v4_identity.sql",
    _FOLDER / "v5_timelines.sql",
    _FOLDER / "v6_duplicates.sql",
]


def migrate(db: Database) -> None:
    """Brings a store to the present format, or changes nothing if a step fails."""
    db.run("PRAGMA foreign_keys = OFF")
    with db.transaction():
        # Read inside the transaction: another process may have just migrated.
        for migration in MIGRATIONS[db.value("PRAGMA user_version") :]:
            if migration.suffix == ".py":
                runpy.run_path(str(migration))["migrate"](db)
            else:
                for statement in _statements(migration.read_text("utf-8")):
                    db.run(statement)
        if orphans := db.rows("PRAGMA foreign_key_check"):
            raise sqlite3.IntegrityError(f"A migration left rows with no parent: {orphans[:3]}")
        db.run(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.run("PRAGMA foreign_keys = ON")


def _statements(script: str) -> Iterator[str]:
    """Splits a script, because `executescript` would commit the open transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
