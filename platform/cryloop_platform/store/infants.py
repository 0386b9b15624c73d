"""Who was recorded."""

import json
from collections.abc import Mapping

from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Infant


class Infants:
    """Names are compared in their `normalize_key` form."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Infant]:
        """Returns every infant, in the order of their names."""
        return self._select("ORDER BY folded")

    def get(self, infant: int) -> Infant:
        """Returns the infant with this id, which must exist."""
        return self._select("WHERE id = ?", infant)[0]

    def named(self, name: str) -> Infant | None:
        """Returns the infant who has or had this name, if there is one."""
        found = self._select(
            "WHERE folded = ?1 OR id = (SELECT infant FROM former_names WHERE folded = ?1)",
            normalize_key(name),
        )
        return found[0] if found else None

    def names(self) -> dict[int, str]:
        """Returns each infant's name by id."""
        return dict(self._db.rows("SELECT id, name FROM infants"))

    def with_recordings(self) -> set[int]:
        """Returns the ids of the infants who have a recording."""
        return set(self._db.column("SELECT DISTINCT infant FROM recordings"))

    def with_clips(self) -> set[int]:
        """Returns the ids of the infants who have a clip, whether excluded or not."""
        query = """SELECT DISTINCT infant FROM recordings r
            WHERE EXISTS (SELECT 1 FROM clips WHERE recording = r.id)"""
        return set(self._db.column(query))

    def exists(self, infant: int) -> bool:
        """Returns whether an id is still an infant's."""
        return bool(self._db.value("SELECT 1 FROM infants WHERE id = ?", infant))

    def add(self, name: str) -> int:
        """Adds an infant with no split yet, and returns the id."""
        return self._db.value(
            "INSERT INTO infants (name, folded) VALUES (?, ?) RETURNING id",
            name,
            normalize_key(name),
        )

    def set_split(self, infant: int, split: str, is_drawn: bool = False) -> None:
        """Sets a split, stated or drawn by lot. The store refuses to test one who has trained."""
        statement = "UPDATE infants SET split = ?, is_split_drawn = ? WHERE id = ?"
        self._db.run(statement, split, is_drawn, infant)

    def set_excluded(self, infant: int, reason: str | None) -> None:
        """Leaves an infant out of the corpus, or with no reason takes them back in."""
        self._db.run("UPDATE infants SET excluded = ? WHERE id = ?", reason, infant)

    def set_metadata(self, infant: int, columns: Mapping[str, str]) -> None:
        """Replaces an infant's columns."""
        self._db.run("UPDATE infants SET metadata = ? WHERE id = ?", json.dumps(columns), infant)

    def _select(self, condition: str, *values: object) -> list[Infant]:
        query = f"SELECT id, name, split, metadata, excluded FROM infants {condition}"
        return [
            Infant(infant, name, split, json.loads(metadata), excluded)
            for infant, name, split, metadata, excluded in self._db.rows(query, *values)
        ]
