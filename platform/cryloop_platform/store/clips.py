"""The spans of recordings that are embedded and classified."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Subject
from cryloop_platform.store.sounds import LEAKED_RECORDINGS

CLIP = np.dtype(
    [
        ("key", "<i8"),
        ("recording", "<i8"),
        ("start", "<i8"),
        ("stop", "<i8"),
        ("infant", "<i8"),
        ("is_test", "?"),
    ]
)


class StoredClip(NamedTuple):
    """A clip of a known recording."""

    start: int
    stop: int
    metadata: str = "{}"  # the manifest's other columns, as JSON
    is_cut: bool = True  # made by the window settings, not given as a span


class Clips:
    """A clip's key is a hash of its recording and its times, which are samples at 16 kHz."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def count(self) -> int:
        """Returns the number of clips, those of excluded infants included."""
        return self._db.value("SELECT count(*) FROM clips")

    def included(self) -> np.ndarray:
        """Returns a `CLIP` row for each clip of an infant who is not excluded, in key order.

        A test recording is left out if a training infant has the same sound.
        """
        query = f"""SELECT key, recording, start, stop, infant, split = 'test' FROM clips
            JOIN recordings r ON r.id = recording JOIN infants i ON i.id = infant
            WHERE excluded IS NULL AND r.id NOT IN ({LEAKED_RECORDINGS}) ORDER BY key"""
        return np.fromiter(self._db.stream(query), CLIP)

    def keys(self, without_infant: int | None = None) -> np.ndarray:
        """Returns the keys of all clips, or of all but one infant's."""
        query = "SELECT key FROM clips JOIN recordings r ON r.id = recording WHERE infant IS NOT ?"
        return np.array(self._db.column(query, without_infant), np.int64)

    def of(self, recording: int) -> dict[int, StoredClip]:
        """Returns a recording's clips by key."""
        query = "SELECT key, start, stop, metadata, is_cut FROM clips WHERE recording = ?"
        return {key: StoredClip(*clip) for key, *clip in self._db.rows(query, recording)}

    def answered(self) -> list[Subject]:
        """Returns the spans that annotators labelled, clips or not, that no source excludes."""
        rows = self._db.rows(
            """SELECT DISTINCT infant, recording, start, stop FROM tasks t
            WHERE recording IS NOT NULL
                AND key IN (SELECT task FROM answers WHERE verdict IN ('class', 'regions'))
                AND NOT EXISTS (
                    SELECT 1 FROM imported i INDEXED BY imported_exclusions
                    WHERE excluded IS NOT NULL AND NOT is_withdrawn AND i.recording = t.recording
                        AND t.start + t.stop BETWEEN 2 * i.start AND 2 * i.stop
                )"""
        )
        return [Subject(*row) for row in rows]

    def subject(self, key: int | str) -> Subject | None:
        """Returns the span that a key stands for, if it is a clip's."""
        query = """SELECT infant, hash, start, stop FROM clips
            JOIN recordings r ON r.id = recording WHERE key = ?"""
        rows = self._db.rows(query, key)
        return Subject(*rows[0]) if rows else None

    def metadata(self) -> dict[int, dict[str, str]]:
        """Returns the manifest's other columns by key, for the clips that have any."""
        rows = self._db.rows("SELECT key, metadata FROM clips WHERE metadata != '{}'")
        return {key: json.loads(text) for key, text in rows}

    def any_of(self, recording: int) -> bool:
        """Returns whether a recording has a clip."""
        return bool(self._db.value("SELECT 1 FROM clips WHERE recording = ? LIMIT 1", recording))

    def any_shorter_than(self, samples: float) -> bool:
        """Returns whether a clip is shorter than both this and its recording."""
        query = """SELECT 1 FROM clips JOIN recordings r ON r.id = recording
            WHERE stop - start < min(?, samples) LIMIT 1"""
        return bool(self._db.value(query, samples))

    def save(self, recording: int, clips: Mapping[int, StoredClip]) -> None:
        """Adds or replaces clips of a recording, by key."""
        self._db.run_many(
            """INSERT OR REPLACE INTO clips (key, recording, start, stop, metadata, is_cut)
            VALUES (?, ?, ?, ?, ?, ?)""",
            [(key, recording, *clip) for key, clip in clips.items()],
        )

    def remove(self, keys: Iterable[int]) -> None:
        """Removes clips. Labels and tasks point at spans, so they stay."""
        self._db.run_many("DELETE FROM clips WHERE key = ?", [(key,) for key in keys])
