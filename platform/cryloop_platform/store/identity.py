"""Changes of who was recorded, and the rounds that such a change taints."""

from typing import NamedTuple

from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Recording

_ABOUT_INFANTS = ("imported", "tasks")  # tables whose rows name an infant and perhaps a recording


class Standing(NamedTuple):
    """What decides whether an infant's split can still change."""

    split: str | None
    is_drawn: bool  # by lot, and not stated by a source
    has_recordings: bool
    first_round: int | None  # the first that used any of its recordings


class Identity:
    """Moves rows between infants. Which split they then need is for the caller to decide."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def former_names(self) -> list[tuple[str, int]]:
        """Returns each id that was merged or renamed away, with its infant."""
        return self._db.rows("SELECT name, infant FROM former_names ORDER BY folded")

    def add_former_name(self, name: str, infant: int) -> None:
        """Makes `name` another way to call an infant."""
        statement = "INSERT OR REPLACE INTO former_names VALUES (?, ?, ?)"
        self._db.run(statement, normalize_key(name), name, infant)

    def rename(self, infant: int, name: str) -> None:
        """Gives an infant another name, and keeps the old one as a former name."""
        folded = normalize_key(name)
        with self._db.transaction():
            old = self._db.value("SELECT name FROM infants WHERE id = ?", infant)
            self.add_former_name(old, infant)
            self._db.run("DELETE FROM former_names WHERE folded = ?", folded)
            self._db.run(
                "UPDATE infants SET name = ?, folded = ? WHERE id = ?", name, folded, infant
            )

    def absorb(self, infant: int, into: int) -> None:
        """Gives all that is an infant's to another, and deletes the first."""
        with self._db.transaction():
            for table in ("recordings", "former_names", "duplicates", *_ABOUT_INFANTS):
                self._db.run(f"UPDATE {table} SET infant = ? WHERE infant = ?", into, infant)
            self._db.run("DELETE FROM infants WHERE id = ?", infant)

    def move(self, recording: Recording, infant: int) -> None:
        """Gives a recording, with its labels and tasks, to another infant."""
        with self._db.transaction():
            self._db.run("UPDATE recordings SET infant = ? WHERE id = ?", infant, recording.id)
            self._db.run("UPDATE sounds SET is_searched = 0 WHERE recording = ?", recording.id)
            for table in _ABOUT_INFANTS:
                self._db.run(
                    f"UPDATE {table} SET infant = ? WHERE infant = ? AND recording = ?",
                    infant,
                    recording.infant,
                    recording.hash,
                )

    def is_described(self, infant: int) -> bool:
        """Returns whether a source still says something about an infant."""
        query = "SELECT 1 FROM imported WHERE infant = ? AND NOT is_withdrawn LIMIT 1"
        return bool(self._db.value(query, infant))

    def contents(self) -> list[tuple[int, str, int]]:
        """Returns each recording's infant, path and number of clips, in the order of the paths."""
        return self._db.rows(
            """SELECT infant, path, count(*) FROM recordings r JOIN clips ON recording = r.id
            GROUP BY r.id ORDER BY path"""
        )

    def standing(self, infant: int) -> Standing:
        """Returns an infant's split, and how far it has been used."""
        split, is_drawn, recordings, first_round = self._db.rows(
            """SELECT split, is_split_drawn, count(r.id), min(first_round) FROM infants i
            LEFT JOIN recordings r ON r.infant = i.id WHERE i.id = ?""",
            infant,
        )[0]
        return Standing(split, bool(is_drawn), recordings > 0, first_round)

    def move_to_training(self, infant: int) -> None:
        """Puts an infant into training whose recordings lay in both splits."""
        self._db.run(
            "UPDATE infants SET split = 'train', is_split_drawn = 0, was_tested = 1 WHERE id = ?",
            infant,
        )

    def moved_to_training(self) -> set[int]:
        """Returns the infants that `move_to_training` has moved."""
        return set(self._db.column("SELECT id FROM infants WHERE was_tested"))

    def first_round(self, recording: int) -> int | None:
        """Returns the first round that used a recording, if any has."""
        return self._db.value("SELECT first_round FROM recordings WHERE id = ?", recording)

    def begin_round(self, number: int) -> None:
        """Notes that this round uses every recording that the project now has."""
        with self._db.transaction():
            self._db.run("UPDATE recordings SET first_round = ? WHERE first_round IS NULL", number)
            self._db.run("DELETE FROM tainted_rounds WHERE number >= ?", number)

    def abandon_round(self) -> None:
        """Takes back `begin_round` for a round that was refused before it had learnt anything."""
        self._db.run(
            """UPDATE recordings SET first_round = NULL
            WHERE first_round > (SELECT coalesce(max(number), 0) FROM rounds)"""
        )

    def taint_from(self, first: int) -> None:
        """Marks the rounds from `first` on, and the one that may be under way."""
        under_way = self._db.value("SELECT coalesce(max(number), 0) + 1 FROM rounds")
        self._db.run_many(
            "INSERT OR IGNORE INTO tainted_rounds VALUES (?)",
            [(number,) for number in range(first, under_way + 1)],
        )

    def tainted_rounds(self) -> list[int]:
        """Returns the finished rounds that were scored on what they had also trained on."""
        query = "SELECT number FROM tainted_rounds JOIN rounds USING (number) ORDER BY number"
        return self._db.column(query)
