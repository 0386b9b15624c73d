"""Audio files, each known by the hash of its content."""

from pathlib import Path

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Recording


class Recordings:
    """A recording with no clips is set aside: its labels wait until it is ingested again."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> dict[int, Recording]:
        """Returns every recording by id."""
        return {recording.id: recording for recording in self._select("")}

    def get(self, content: str) -> Recording:
        """Returns the recording with this hash, which must exist."""
        return self._select("WHERE hash = ?", content)[0]

    def find(self, content: str) -> Recording | None:
        """Returns the recording with this hash, if there is one."""
        found = self._select("WHERE hash = ?", content)
        return found[0] if found else None

    def of_infant(self, infant: int) -> list[Recording]:
        """Returns an infant's recordings."""
        return self._select("WHERE infant = ?", infant)

    def without_clips(self) -> list[Recording]:
        """Returns the recordings that are set aside."""
        return self._select("WHERE id NOT IN (SELECT recording FROM clips)")

    def sources(self) -> list[str]:
        """Returns the sources that recordings came from."""
        return self._db.column("SELECT DISTINCT source FROM recordings")

    def last_id(self) -> int | None:
        """Returns the newest recording's id, which grows with each one added."""
        return self._db.value("SELECT max(id) FROM recordings")

    def add(self, recording: Recording) -> int:
        """Adds a recording, and returns the id that it got."""
        return self._db.value(
            """INSERT INTO recordings
                (hash, infant, path, stamp, source, samples, codec, sample_rate)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            recording.hash,
            recording.infant,
            str(recording.path),
            recording.stamp,
            recording.source,
            recording.samples,
            recording.codec,
            recording.sample_rate,
        )

    def relocate(self, recording: int, path: Path, stamp: str) -> None:
        """Notes where a recording's file now is, and its `file_stamp` there."""
        self._db.run(
            "UPDATE recordings SET path = ?, stamp = ? WHERE id = ?", str(path), stamp, recording
        )

    def set_source(self, recording: int, source: int) -> None:
        """Notes the name of the source that a recording counts as coming from."""
        self._db.run(
            """UPDATE recordings SET source = s.name FROM sources s
            WHERE recordings.id = ? AND s.id = ? AND source != s.name""",
            recording,
            source,
        )

    def add_duplicate(self, recording: int, path: Path, infant: int) -> None:
        """Notes another file with a recording's content, and whom it was listed under."""
        statement = "INSERT OR REPLACE INTO duplicates VALUES (?, ?, ?)"
        self._db.run(statement, str(path), recording, infant)

    def duplicates_of(self, infant: int) -> list[Path]:
        """Returns the duplicates of an infant's recordings, and those listed under the infant."""
        query = """SELECT d.path FROM duplicates d JOIN recordings r ON r.id = recording
            WHERE ? IN (d.infant, r.infant)"""
        return list(map(Path, self._db.column(query, infant)))

    def _select(self, condition: str, *values: object) -> list[Recording]:
        query = f"""SELECT hash, path, stamp, source, samples, codec, sample_rate, infant, id
            FROM recordings {condition}"""
        return [
            Recording(content, Path(path), *rest)
            for content, path, *rest in self._db.rows(query, *values)
        ]
