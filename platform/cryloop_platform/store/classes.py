"""The project's classes, with every name that each has had."""

from collections.abc import Sequence

from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database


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

    def _name(self, class_id: int, name: str) -> None:
        self._db.run(
            "INSERT INTO classes VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name",
            class_id,
            name,
        )
        self._db.run(
            "INSERT OR IGNORE INTO class_names VALUES (?, ?)", normalize_key(name), class_id
        )
