"""The manifests, folders and tables that were ingested."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cryloop_platform.io.tables.frames import IN_MEMORY
from cryloop_platform.store.database import Database

# A manifest or a folder, a table of infants, or a manifest of gold labels.
SourceKind = Literal["recordings", "infants", "gold"]


class SourceRecord(NamedTuple):
    """A file or a folder that owns what it says about recordings and infants."""

    id: int
    kind: SourceKind
    path: Path
    name: str  # the end of the path, long enough to tell it from the other sources
    options: dict[str, Any]  # how it was last read

    @property
    def is_from_format_1(self) -> bool:
        """Whether only the end of the path is known, because the first format kept no more."""
        return not self.path.is_absolute()

    def is_gone(self) -> bool:
        """Returns whether the file or folder is known to be no longer there."""
        return not (self.is_from_format_1 or self.path == IN_MEMORY or self.path.exists())


class Sources:
    """A source is known by its whole path. Where two disagree, the one ingested first counts."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[SourceRecord]:
        """Returns every source, in the order in which they count."""
        return self._select("ORDER BY rank, id")

    def get(self, source: int) -> SourceRecord:
        """Returns the source with this id, which must exist."""
        return self._select("WHERE id = ?", source)[0]

    def find(self, kind: SourceKind, path: Path) -> SourceRecord | None:
        """Returns the source at a resolved path, if it was ingested."""
        found = self._select("WHERE kind = ? AND path = ?", kind, str(path))
        return found[0] if found else None

    def find_or_add(self, kind: SourceKind, path: Path) -> SourceRecord:
        """Returns the source at a resolved path. A new one ranks after all others."""
        with self._db.transaction():
            if found := self.find(kind, path):
                return found
            source = self._db.value(
                """INSERT INTO sources (kind, path, name, rank)
                SELECT ?, ?, ?, coalesce(max(rank), 0) + 1 FROM sources RETURNING id""",
                kind,
                str(path),
                self._free_name(path),
            )
            return self.get(source)

    def set_options(self, source: int, options: dict[str, Any]) -> None:
        """Notes how a source was read."""
        self._db.run("UPDATE sources SET options = ? WHERE id = ?", json.dumps(options), source)

    def inherit_rank(self, source: int, earlier: int) -> None:
        """Lets a source count from where its earlier name or place did."""
        self._db.run(
            """UPDATE sources SET rank = min(rank, (SELECT rank FROM sources WHERE id = ?))
            WHERE id = ?""",
            earlier,
            source,
        )

    def remove_if_unused(self, source: int) -> None:
        """Removes a source that has never said anything, since its path may name an infant."""
        self._db.run(
            """DELETE FROM sources WHERE id = ?
            AND NOT EXISTS (SELECT 1 FROM imported WHERE source = sources.id)""",
            source,
        )

    def _free_name(self, path: Path) -> str:
        taken = set(self._db.column("SELECT name FROM sources WHERE name != path"))
        for length in range(2, len(path.parts)):
            if (name := "/".join(path.parts[-length:])) not in taken:
                return name
        return path.as_posix()

    def _select(self, condition: str, *values: object) -> list[SourceRecord]:
        query = f"SELECT id, kind, path, name, options FROM sources {condition}"
        return [
            SourceRecord(source, kind, Path(path), name, json.loads(options))
            for source, kind, path, name, options in self._db.rows(query, *values)
        ]
