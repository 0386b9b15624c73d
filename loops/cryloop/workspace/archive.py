"""A backup's file: a zip of the store, the settings and the ledger."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cryloop.workspace.core import CONFIG, STORE
from cryloop_platform.errors import UserError
from cryloop_platform.store import Store
from cryloop_platform.store.failures import StoreFailure
from cryloop_platform.store.ledger import Entries
from cryloop_platform.system.files import atomic_write

START = rb"PK.{28}" + STORE.encode()  # a zip names its first file there
SCRATCH = ".partial-backup-"  # starts the name of the folder that a backup is unpacked in
_BROKEN = (KeyError, EOFError, zlib.error, zipfile.BadZipFile)


class BrokenBackup(UserError):
    """A file that is no backup, or a damaged one."""


def write_backup(path: Path, store: Store, config: Path) -> None:
    """Writes a store with its ledger and its settings file."""
    with atomic_write(path) as partial:
        partial.touch(0o600)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.comment = store.facts.id.encode()
            archive.writestr(STORE, store.snapshot())
            archive.writestr(CONFIG, config.read_bytes())
            for name, text in store.ledger.entries().files().items():
                archive.writestr(name, text)


@contextmanager
def unpacked(backup: Path, parent: Path) -> Iterator[tuple[Path, Store]]:
    """Gives a scratch folder in `parent` that holds a backup's files, and the store there."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=parent) as name:
        scratch = Path(name)
        try:
            with zipfile.ZipFile(backup) as archive:
                archive.extractall(scratch, [STORE, CONFIG])
                Entries.read(zipfile.Path(archive)).write(scratch)
            store = Store(scratch / STORE)
        except (*_BROKEN, StoreFailure) as error:
            if isinstance(error, StoreFailure) and not error.is_damage:
                raise
            cause = "its store is damaged" if isinstance(error, StoreFailure) else error
            raise BrokenBackup(f"{backup} is no whole cryloop backup: {cause}.") from error
        with closing(store):
            yield scratch, store


def backups_in(folder: Path) -> list[Path]:
    """Returns the files in a folder that begin as a backup does, whatever they are called."""
    found = []
    for path in filter(Path.is_file, folder.glob("*")):
        with suppress(OSError), path.open("rb") as file:
            if re.match(START, file.read(256), re.DOTALL):
                found.append(path)
    return found


def ledger_of(backup: Path, project: str) -> Entries:
    """Returns a backup's ledger, or an empty one if the file is no backup of this project."""
    try:
        with zipfile.ZipFile(backup) as archive:
            is_ours = archive.comment == project.encode()
            return Entries.read(zipfile.Path(archive)) if is_ours else Entries()
    except (*_BROKEN, OSError):
        return Entries()
