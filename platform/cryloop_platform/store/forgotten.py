"""Erasing infants, and knowing them again afterwards without naming them."""

import hashlib
from collections.abc import Iterable

from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database
from cryloop_platform.store.facts import Facts


class Forgotten:
    """Salted hashes of the names and recordings of infants who were forgotten."""

    def __init__(self, db: Database, facts: Facts) -> None:
        self._db = db
        self._facts = facts

    def digest(self, text: str) -> str:
        """Returns the salted hash that stands for an infant's name or a recording's hash."""
        return hashlib.sha256(f"{self._facts.salt}{normalize_key(text)}".encode()).hexdigest()

    def holds(self, text: str) -> bool:
        """Returns whether this name or recording's hash is a forgotten infant's."""
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE digest = ?", self.digest(text)))

    def count(self) -> int:
        """Returns the number of digests, which grows whenever an infant is forgotten."""
        return self._db.value("SELECT count(*) FROM forgotten")

    def erase(self, infants: Iterable[int], digests: Iterable[str]) -> None:
        """Deletes infants with all that points at them, and keeps `digests` out from now on."""
        with self._db.transaction():
            self._db.run_many("DELETE FROM infants WHERE id = ?", [(i,) for i in infants])
            self._db.run_many(
                "INSERT OR IGNORE INTO forgotten VALUES (?)", [(digest,) for digest in digests]
            )

    def purge(self) -> None:
        """Empties the write-ahead log, which still holds what was erased."""
        self._db.run("PRAGMA wal_checkpoint(TRUNCATE)")
