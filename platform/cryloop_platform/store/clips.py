"""The spans of recordings that are embedded and classified."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Subject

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


class Clips:
    """A clip's key is a hash of its recording and its times, which are samples at 16 kHz."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def count(self) -> int:
        """Returns the number of clips, those of excluded infants included."""
        return self._db.value("SELECT count(*) FROM clips")

    def included(self) -> np.ndarray:
        """Returns a `CLIP` row for each clip of an infant who is not excluded, in key order."""
        query = """SELECT key, recording, start, stop, infant, split = 'test' FROM clips
            JOIN recordings r ON r.id = recording JOIN infants i ON i.id = infant
            WHERE excluded IS NULL ORDER BY key"""
        return np.fromiter(self._db.stream(query), CLIP)

    def keys(self, without_infant: int | None = None) -> np.ndarray:
        """Returns the keys of all clips, or of all but one infant's."""
        query = "SELECT key FROM clips JOIN recordings r ON r.id = recording WHERE infant IS NOT ?"
        return np.array(self._db.column(query, without_infant), np.int64)

    def cut_keys(self, recording: int) -> set[int]:
        """Returns the keys of the clips that the window settings made of a recording."""
        query = "SELECT key FROM clips WHERE recording = ? AND is_cut"
        return set(self._db.column(query, recording))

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

    def add(self, recording: int, spans: Mapping[int, tuple[int, int]], is_cut: bool) -> int:
        """Adds clips from their spans by key, and returns how many were new."""
        return self._db.run_many(
            """INSERT OR IGNORE INTO clips (key, recording, start, stop, metadata, is_cut)
            VALUES (?, ?, ?, ?, '{}', ?)""",
            [(key, recording, *span, is_cut) for key, span in spans.items()],
        )

    def update_metadata(self, keys: Iterable[int], columns: Mapping[str, str]) -> None:
        """Sets these columns on each clip, and keeps its others."""
        patch = json.dumps(columns)
        self._db.run_many(
            "UPDATE clips SET metadata = json_patch(metadata, ?) WHERE key = ?",
            [(patch, key) for key in keys],
        )

    def remove(self, keys: Iterable[int]) -> None:
        """Removes clips. Labels and tasks point at spans, so they stay."""
        self._db.run_many("DELETE FROM clips WHERE key = ?", [(key,) for key in keys])

    def remove_of(self, recordings: Iterable[int]) -> None:
        """Removes all clips of these recordings."""
        self._db.run_many(
            "DELETE FROM clips WHERE recording = ?", [(recording,) for recording in recordings]
        )
