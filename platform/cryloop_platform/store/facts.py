"""Single values about the project, each stored as JSON under a name."""

import copy
import json
from typing import Any, Generic, TypeVar

from cryloop_platform.store.database import Database

T = TypeVar("T")


class Fact(Generic[T]):
    """An attribute of `Facts` that reads and writes the stored value of the same name."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, facts: "Facts", owner: type | None = None) -> T:
        return facts._read(self._name, copy.copy(self._default))

    def __set__(self, facts: "Facts", value: T) -> None:
        facts._write(self._name, value)


class Facts:
    """The project's facts, as attributes. Assign to change one: editing a list stores nothing.

    An attribute's name is its stored name, so renaming one needs a migration.
    """

    __slots__ = ("_db",)  # so that assigning to a misspelt fact fails

    id = Fact("")  # names the project to Label Studio and W&B
    salt = Fact("")  # of the digests that stand for forgotten infants
    level = Fact("")  # clip, infant or region
    home = Fact[str | None](None)  # the project's folder when it was last backed up
    exports = Fact[list[str]]([])  # where copies of the project's data went
    note = Fact[str | None](None)  # shown on the report and the model card
    is_synthetic = Fact(False)  # true of the demo
    source = Fact[dict[str, Any] | None](None)  # what `cryloop run` watches
    test_infants_owed = Fact(0.5)  # the fraction of a test infant carried to the next ingest
    adjudicator = Fact[str | None](None)  # the address of whoever settles disputes
    # Earlier values of `adjudicator`, oldest first, each with the last answer's id in its term.
    former_adjudicators = Fact[list[tuple[int, str | None]]]([])
    lead = Fact("")  # the address of the Label Studio account that cryloop works with
    set_aside = Fact[list[str]]([])  # annotators whose answers count for nothing
    tasks_to_delete = Fact[list[str]]([])  # of forgotten infants, and still in Label Studio
    # The addresses of their sound, where Label Studio serves it although the task has gone.
    excerpts_to_delete = Fact[list[str]]([])

    def __init__(self, db: Database) -> None:
        self._db = db

    def emails_at(self, server: str) -> dict[str, str]:
        """Returns the address of each user id that a Label Studio server has ever listed."""
        return self._read(f"emails at {server}", {})

    def set_emails_at(self, server: str, emails: dict[str, str]) -> None:
        """Replaces what `emails_at` returns for a server."""
        self._write(f"emails at {server}", emails)

    def _read(self, name: str, default: T) -> T:
        text = self._db.value("SELECT value FROM facts WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def _write(self, name: str, value: object) -> None:
        self._db.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))
