"""What must outlast a restore, kept in text files beside the store as well as in it.

A restore replaces the store with an earlier one. That must neither bring back an infant who was
forgotten since, nor erase another who once had that id by mistake, nor let one who was ingested
since draw another split. The files hold salted digests, and name nobody.
"""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from cryloop_platform.store.database import Database
from cryloop_platform.store.forgotten import Forgotten
from cryloop_platform.system.files import atomic_write

_FORGOTTEN = "forgotten.txt"
_SPLITS = "splits.txt"
_SPARED = "spared.txt"


@dataclass(frozen=True)
class Entries:
    """What a ledger says. `earlier | later` joins two, and the later one's splits count."""

    forgotten: set[str] = field(default_factory=set)
    splits: dict[str, str] = field(default_factory=dict)  # by the digest of an infant's name
    # The digests of recordings that are known to belong to none of the forgotten.
    spared: set[str] = field(default_factory=set)

    def __or__(self, later: "Entries") -> "Entries":
        forgotten = self.forgotten | later.forgotten
        splits = (self.splits | later.splits).items()
        # A ledger from before someone was forgotten may have spared their recordings.
        current = [own.spared for own in (self, later) if own.forgotten == forgotten]
        return Entries(
            forgotten,
            {key: split for key, split in splits if key not in forgotten},
            set().union(*current) - forgotten,
        )

    @classmethod
    def read(cls, place: Path | zipfile.Path) -> "Entries":
        """Reads the ledger in a folder or a backup. Where there is none, it is empty."""
        lines = [line.partition(" ") for line in _text(place / _SPLITS).splitlines()]
        return cls(
            forgotten=set(_text(place / _FORGOTTEN).split()),
            splits={digest: split for digest, _, split in lines if split in ("train", "test")},
            spared=set(_text(place / _SPARED).split()),
        )

    def files(self) -> dict[str, str]:
        """Returns the text of each file that `read` reads, by its name."""
        return {
            # First, so that no crash leaves an infant forgotten whose recordings are spared.
            _SPARED: "".join(f"{digest}\n" for digest in sorted(self.spared)),
            _FORGOTTEN: "".join(f"{digest}\n" for digest in sorted(self.forgotten)),
            _SPLITS: "".join(f"{key} {split}\n" for key, split in sorted(self.splits.items())),
        }

    def write(self, folder: Path) -> None:
        """Writes the files that differ from those in a folder."""
        for name, text in self.files().items():
            if text != _text(folder / name):
                with atomic_write(folder / name) as partial:
                    partial.touch(0o600)
                    partial.write_text(text, "utf-8")


def _text(path: Path | zipfile.Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


class Ledger:
    """The ledger beside one store."""

    def __init__(self, db: Database, forgotten: Forgotten) -> None:
        self._db = db
        self._forgotten = forgotten
        self._folder = db.path.parent

    def splits(self, names: Iterable[str]) -> dict[str, str]:
        """Returns the split that each of these infants once had, for those who had one."""
        known = Entries.read(self._folder).splits
        digests = self._forgotten.digests_by_text(names)
        return {name: known[digest] for name, digest in digests.items() if digest in known}

    def entries(self) -> Entries:
        """Returns what the files say, joined with what the store now says."""
        splits = dict(self._db.rows("SELECT name, split FROM infants WHERE split IS NOT NULL"))
        digests = self._forgotten.digests_by_text(splits)
        by_digest = {digests[name]: split for name, split in splits.items()}
        forgotten = self._forgotten.all()
        spared = self._recordings() if forgotten else set()
        return Entries.read(self._folder) | Entries(forgotten, by_digest, spared)

    def save(self, forgotten: Iterable[str] = ()) -> None:
        """Brings the files up to date with the store, and adds the digests in `forgotten`."""
        with self._db.transaction():  # one writer at a time
            entries = self.entries()
            if added := set(forgotten):
                entries |= Entries(entries.forgotten | added, spared=self._recordings())
            entries.write(self._folder)

    def spared_by(self, entries: Entries) -> set[str]:
        """Returns the hashes of the store's recordings that `entries` spare."""
        return {content for content, digest in self._digests().items() if digest in entries.spared}

    def _recordings(self) -> set[str]:
        return set(self._digests().values())

    def _digests(self) -> dict[str, str]:
        return self._forgotten.digests_by_text(self._db.column("SELECT hash FROM recordings"))
