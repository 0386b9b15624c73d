"""The record that each round leaves."""

import json

from cryloop_platform.store.database import Database
from cryloop_platform.store.results import RoundRecord


class Rounds:
    """A record is stored as JSON, under its round's number."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[RoundRecord]:
        """Returns every round's record, oldest first."""
        return list(map(json.loads, self._db.column("SELECT record FROM rounds ORDER BY number")))

    def save(self, record: RoundRecord) -> None:
        """Adds a round's record, or replaces it."""
        self._db.run(
            "INSERT OR REPLACE INTO rounds VALUES (?, ?)", record["round"], json.dumps(record)
        )
