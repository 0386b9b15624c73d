"""Labels that came from files. Those that follow from answers are worked out, never stored."""

from collections.abc import Iterable

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Label, Subject, dump_regions, load_regions


class Labels:
    """A correction is appended, and the earlier label stays as history."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def current(self) -> dict[Subject, Label]:
        """Returns the latest imported label of each subject."""
        query = """SELECT infant, recording, start, stop, class, regions, source
            FROM imported ORDER BY id"""
        labels = (
            Label(Subject(*subject), class_id, load_regions(regions), source)
            for *subject, class_id, regions, source in self._db.rows(query)
        )
        return {label.subject: label for label in labels}

    def count(self) -> int:
        """Returns how many labels were ever imported, corrections included."""
        return self._db.value("SELECT count(*) FROM imported")

    def last_id(self) -> int | None:
        """Returns the newest label's id, which grows with each one added."""
        return self._db.value("SELECT max(id) FROM imported")

    def add(self, labels: Iterable[Label]) -> None:
        """Appends labels."""
        self._db.run_many(
            """INSERT INTO imported (infant, recording, start, stop, class, regions, source)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            [
                (*label.subject, label.class_id, dump_regions(label.regions), label.source)
                for label in labels
            ],
        )
