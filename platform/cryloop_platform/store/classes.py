"""The project's classes, with every name that each has had."""

from collections.abc import Sequence

from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database
from cryloop_platform.store.records import dump_regions, load_regions

_REGION_COLUMNS = (("answers", "regions"), ("imported", "regions"), ("tasks", "proposal"))


class Classes:
    """Class ids count from 0 and survive renaming, so they also index a model's outputs."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def names(self) -> list[str]:
        """Returns the present names, in the order of their ids."""
        return self._db.column("SELECT name FROM classes ORDER BY id")

    def ids(self) -> dict[str, int]:
        """Returns the id for the `normalize_key` form of every present and former name."""
        return dict(self._db.rows("SELECT folded, class FROM class_names"))

    def add(self, names: Sequence[str]) -> None:
        """Adds a class for each name that no class has or had."""
        with self._db.transaction():
            for name in names:
                if normalize_key(name) not in self.ids():
                    self._name(len(self.names()), name)

    def rename(self, old: str, new: str) -> None:
        """Renames a class. Its old name still leads to it."""
        with self._db.transaction():
            ids = self.ids()
            class_id = ids.get(normalize_key(old))
            if class_id is None:
                raise unknown("class", old, self.names())
            if ids.get(normalize_key(new), class_id) != class_id:
                raise UserError(
                    f"{new!r} is, or was, the name of another class. Choose a new name."
                )
            self._name(class_id, new)

    def release(self, former_name: str) -> None:
        """Lets a former name no longer lead to its class."""
        self._db.run("DELETE FROM class_names WHERE folded = ?", normalize_key(former_name))

    def remove(self, class_id: int) -> None:
        """Removes a class that only history uses, and gives each later class the id before its own.

        Withdrawn labels and proposed regions lose the class. A revision of an answer that gave it
        becomes invalid.
        """
        db = self._db
        with db.transaction():
            trigger = db.value("SELECT sql FROM sqlite_master WHERE name = 'answers_are_kept'")
            db.run("DROP TRIGGER answers_are_kept")
            db.run("PRAGMA defer_foreign_keys = ON")
            db.run("UPDATE answers SET verdict = 'invalid' WHERE class = ?", class_id)
            db.run("DELETE FROM class_names WHERE class = ?", class_id)
            for table in ("answers", "imported", "class_names"):
                db.run(
                    f"""UPDATE {table} SET class = iif(class = ?1, NULL, class - 1)
                    WHERE class >= ?1""",
                    class_id,
                )
            for table, column in _REGION_COLUMNS:
                self._remove_from_regions(table, column, class_id)
            later = self.names()[class_id + 1 :]
            db.run("DELETE FROM classes WHERE id >= ?", class_id)
            db.run_many("INSERT INTO classes VALUES (?, ?)", enumerate(later, class_id))
            db.run(trigger)

    def _remove_from_regions(self, table: str, column: str, class_id: int) -> None:
        rows = self._db.rows(f"SELECT id, {column} FROM {table} WHERE {column} IS NOT NULL")
        for row, text in rows:
            regions = tuple(
                region._replace(class_id=region.class_id - 1)
                if region.class_id > class_id
                else region
                for region in load_regions(text) or ()
                if region.class_id != class_id
            )
            update = f"UPDATE {table} SET {column} = ? WHERE id = ?"
            self._db.run(update, dump_regions(regions), row)

    def _name(self, class_id: int, name: str) -> None:
        self._db.run(
            "INSERT INTO classes VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name",
            class_id,
            name,
        )
        self._db.run(
            "INSERT OR IGNORE INTO class_names VALUES (?, ?)", normalize_key(name), class_id
        )
