"""What recordings sound like, and which of them hold the same sound."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cryloop_platform.store.database import Database

# Test recordings whose sound a training infant has too, directly or through further copies.
LEAKED_RECORDINGS = """
    WITH RECURSIVE
        links (one, other) AS (
            SELECT first, second FROM comparisons WHERE is_same
            UNION ALL SELECT second, first FROM comparisons WHERE is_same),
        heard (recording) AS (
            SELECT one FROM links JOIN recordings r ON r.id = one JOIN infants i ON i.id = infant
            WHERE split = 'train'
            UNION SELECT other FROM links JOIN heard ON one = recording)
    SELECT recording FROM heard JOIN recordings r ON r.id = recording
    JOIN infants i ON i.id = infant WHERE split = 'test'"""


class Sound(NamedTuple):
    """What is left of a recording once its tags and container are set aside."""

    audio_hash: str  # of the decoded samples
    fingerprint: bytes


class Sounds:
    """Recordings are named by their ids. One from an older format has no sound until it is read."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, sounds: Mapping[int, Sound]) -> None:
        """Notes the sound of each recording that still exists, and has none."""
        self._db.run_many(
            """INSERT OR IGNORE INTO sounds (recording, audio_hash, fingerprint)
            SELECT id, ?2, ?3 FROM recordings WHERE id = ?1""",
            [(recording, *sound) for recording, sound in sounds.items()],
        )

    def recording_hash(self, audio_hash: str) -> str | None:
        """Returns the hash of the recording that decodes to these samples, if there is one."""
        query = """SELECT hash FROM sounds JOIN recordings r ON r.id = recording
            WHERE audio_hash = ? ORDER BY recording LIMIT 1"""
        return self._db.value(query, audio_hash)

    def fingerprints(self) -> dict[int, bytes]:
        """Returns each recording's fingerprint, oldest first."""
        return dict(self._db.stream("SELECT recording, fingerprint FROM sounds ORDER BY recording"))

    def missing(self) -> list[int]:
        """Returns the recordings that have no sound yet."""
        query = "SELECT id FROM recordings WHERE id NOT IN (SELECT recording FROM sounds)"
        return self._db.column(query)

    def unsearched(self) -> list[int]:
        """Returns the recordings that are new, or under a new infant, since the last search."""
        return self._db.column("SELECT recording FROM sounds WHERE NOT is_searched")

    def compared(self) -> set[tuple[int, int]]:
        """Returns the pairs whose waveforms were compared, with the lower id first."""
        return set(self._db.rows("SELECT first, second FROM comparisons"))

    def save_search(
        self, searched: Iterable[int], comparisons: Iterable[tuple[int, int, bool]]
    ) -> None:
        """Notes a search, with its pairs and whether each is one sound.

        A pair is dropped if either recording was forgotten meanwhile.
        """
        self._db.run_many(
            """INSERT OR REPLACE INTO comparisons
            SELECT a.id, b.id, ?3 FROM recordings a, recordings b WHERE a.id = ?1 AND b.id = ?2""",
            comparisons,
        )
        self._db.run_many(
            "UPDATE sounds SET is_searched = 1 WHERE recording = ?", [(one,) for one in searched]
        )

    def repeats(self) -> list[tuple[int, int]]:
        """Returns the pairs of recordings that hold one sound under two infants."""
        return self._db.rows(
            """SELECT first, second FROM comparisons
            JOIN recordings a ON a.id = first JOIN recordings b ON b.id = second
            WHERE is_same AND a.infant != b.infant ORDER BY first, second"""
        )

    def leaked(self) -> set[int]:
        """Returns the test recordings that are left out because a training infant repeats them."""
        return set(self._db.column(LEAKED_RECORDINGS))
