"""The record that each round leaves."""

import json

from cryloop_platform.store.database import Database
from cryloop_platform.store.results import RoundRecord


class Rounds:
    """A record is stored as JSON, under its round's number."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[RoundRecord]:
        """Returns every round's record, oldest first. A tainted round comes without scores."""
        query = """SELECT record, number IN (SELECT number FROM tainted_rounds)
            FROM rounds ORDER BY number"""
        records = []
        for text, is_tainted in self._db.rows(query):
            record: RoundRecord = json.loads(text)
            if is_tainted:
                record |= {"is_tainted": True, "score": None, "generations": []}
            records.append(record)
        return records

    def save(self, record: RoundRecord) -> None:
        """Adds a round's record, or replaces it."""
        self._db.run(
            "INSERT OR REPLACE INTO rounds VALUES (?, ?)", record["round"], json.dumps(record)
        )
