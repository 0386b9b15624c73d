"""Erasing infants, and knowing them again afterwards without naming them."""

import hashlib
import itertools
import json
import re
import secrets
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any

from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.database import Database
from cryloop_platform.store.facts import Facts

_WORD = re.compile(r"[^\W_]+")


class Forgotten:
    """Salted hashes of the names and recordings of infants who were forgotten."""

    def __init__(self, db: Database, facts: Facts) -> None:
        self._db = db
        self._facts = facts

    def digest(self, text: str) -> str:
        """Returns the salted hash that stands for an infant's name or a recording's hash."""
        return self.digests_by_text([text])[text]

    def digests_by_text(self, texts: Iterable[str]) -> dict[str, str]:
        """Returns the `digest` of each text."""
        salt = self._facts.salt
        return {
            text: hashlib.sha256(f"{salt}{normalize_key(text)}".encode()).hexdigest()
            for text in texts
        }

    def all(self) -> set[str]:
        """Returns every digest."""
        return set(self._db.column("SELECT digest FROM forgotten"))

    def holds(self, text: str) -> bool:
        """Returns whether this name or recording's hash is a forgotten infant's."""
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE digest = ?", self.digest(text)))

    def count(self) -> int:
        """Returns the number of digests, which grows whenever an infant is forgotten."""
        return self._db.value("SELECT count(*) FROM forgotten")

    def identifiers(self, infant: int) -> list[str]:
        """Returns all by which an infant could be known again: its ids, and its audio's hashes."""
        return self._db.column(
            """SELECT name FROM infants WHERE id = ?1
            UNION SELECT name FROM former_names WHERE infant = ?1
            UNION SELECT hash FROM recordings WHERE infant = ?1
            UNION SELECT audio_hash FROM sounds JOIN recordings ON id = recording
            WHERE infant = ?1""",
            infant,
        )

    def erase(self, digests: Set[str], spared: Set[str] = frozenset()) -> bool:
        """Erases the infants and recordings with these digests, and keeps them out from now on.

        Their tasks are noted for deletion in Label Studio. Returns whether there were any.

        Args:
            digests: of the ids and the recordings' hashes.
            spared: the hashes of recordings that are known to be other infants'. An older store
                may have them under a forgotten id, which was mended since.
        """
        with self._db.transaction():
            tasks = set(self._db.column("SELECT key FROM tasks"))
            names = "SELECT name, id FROM infants UNION SELECT name, infant FROM former_names"
            infants = self._matching(names, digests)
            for infant in infants:
                self._part_from(infant, spared)
            identifiers = [text for infant in infants for text in self.identifiers(infant)]
            digests = {*digests, *self.digests_by_text(identifiers).values()}
            self._db.run_many("INSERT OR IGNORE INTO forgotten VALUES (?)", zip(digests))
            self._db.run_many("DELETE FROM infants WHERE id = ?", zip(infants))
            had_strays = self._erase_strays(digests)
            tasks -= set(self._db.column("SELECT key FROM tasks"))
            self._facts.tasks_to_delete += sorted(tasks)
            self._erase_source_names()
            self._erase_noted_paths()
        self._db.run("VACUUM")  # moving rows between pages leaves copies that no delete reaches
        return bool(infants) or had_strays

    def mark_rounds(self, numbers: Iterable[int] | None = None) -> None:
        """Notes that the models of these rounds, or of all, heard a forgotten infant."""
        numbers = self._db.column("SELECT number FROM rounds") if numbers is None else numbers
        self._db.run_many(
            """UPDATE rounds SET record = json_set(record, '$.heard_forgotten', json('true'))
            WHERE number = ? AND json_extract(record, '$.has_model')""",
            zip(numbers),
        )

    def marked_rounds(self) -> set[int]:
        """Returns the rounds whose models heard a forgotten infant."""
        query = "SELECT number FROM rounds WHERE json_extract(record, '$.heard_forgotten')"
        return set(self._db.column(query))

    def _matching(self, query: str, digests: Set[str]) -> set[Any]:
        """Returns the second value of each row whose first has one of these digests."""
        rows = self._db.rows(query)
        digest_of = self.digests_by_text(text for text, _ in rows)
        return {value for text, value in rows if digest_of[text] in digests}

    def _part_from(self, infant: int, spared: Set[str]) -> None:
        """Gives an infant's `spared` recordings to a new id in the same split.

        Ingesting their source again tells whose they are.
        """
        own = self._db.column("SELECT hash FROM recordings WHERE infant = ?", infant)
        if not (moving := [content for content in own if content in spared]):
            return
        heir = self._db.value(
            """INSERT INTO infants (name, folded, split, is_split_drawn, was_tested)
            SELECT ?1, ?1, split, is_split_drawn, was_tested FROM infants WHERE id = ?2
            RETURNING id""",
            f"unnamed-{secrets.token_hex(4)}",
            infant,
        )
        for table, column in (
            ("recordings", "hash"),
            ("imported", "recording"),
            ("tasks", "recording"),
        ):
            self._db.run_many(
                f"UPDATE {table} SET infant = ? WHERE infant = ? AND {column} = ?",
                [(heir, infant, content) for content in moving],
            )

    def _erase_strays(self, digests: Set[str]) -> bool:
        """Erases forgotten audio under other ids, as a backup from before a mended id has it."""
        query = """SELECT hash, {0} FROM recordings
            UNION SELECT audio_hash, {0} FROM sounds JOIN recordings ON id = recording"""
        strays = self._matching(query.format("hash"), digests)
        owners = self._matching(query.format("infant"), digests)
        self._db.run_many("DELETE FROM tasks WHERE recording = ?", zip(strays))
        self._db.run_many("DELETE FROM imported WHERE recording = ?", zip(strays))
        self._db.run_many("DELETE FROM recordings WHERE hash = ?", zip(strays))
        self._db.run_many(
            "DELETE FROM infants WHERE id = ? AND id NOT IN (SELECT infant FROM recordings)",
            zip(owners),
        )
        return bool(strays)

    def _erase_source_names(self) -> None:
        """Takes the sources that have gone out of rounds' records: a folder often has a name."""
        present = set(self._db.column("SELECT DISTINCT source FROM recordings"))

        def without_gone(part: dict[str, Any]) -> dict[str, Any]:
            if "by_source" in part:
                part["by_source"] = {
                    source: counts
                    for source, counts in part["by_source"].items()
                    if source in present
                }
            return part

        records = [
            (json.dumps(json.loads(record, object_hook=without_gone)), number)
            for number, record in self._db.rows("SELECT number, record FROM rounds")
        ]
        self._db.run_many("UPDATE rounds SET record = ? WHERE number = ?", records)

    def _erase_noted_paths(self) -> None:
        """Drops the exports, watched source and annotation folders named for the infant."""
        facts = self._facts
        facts.exports = [path for path in facts.exports if not self._is_named_for_one(path)]
        if facts.source and self._is_named_for_one(facts.source["path"]):
            facts.source = None
        for source, text in self._db.rows("SELECT id, options FROM sources"):
            options = json.loads(text)
            if folders := options.get("folders"):
                options["folders"] = list(itertools.filterfalse(self._is_named_for_one, folders))
                statement = "UPDATE sources SET options = ? WHERE id = ?"
                self._db.run(statement, json.dumps(options), source)

    def _is_named_for_one(self, path: str) -> bool:
        """Returns whether words of a path are a forgotten name, and no part of others' paths."""
        for part in Path(path).parts:
            words = list(_WORD.finditer(part))
            for first, last in itertools.combinations_with_replacement(words, 2):
                name = part[first.start() : last.end()]
                if self.holds(name) and not self._is_in_a_path(name):
                    return True
        return False

    def _is_in_a_path(self, name: str) -> bool:
        word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        return any(map(word.search, self._db.column("SELECT path FROM recordings")))
