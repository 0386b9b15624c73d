"""The folder that keeps the token and the history between runs, for any number of monitors."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock, Timeout

from cryloop.monitor import history
from cryloop.monitor.history import History
from cryloop.web.access import read_token
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import say, warn

_FIRST_RELEASE = Path("cryloop-monitor")  # its default, which depended on the working folder


@dataclass(frozen=True)
class Identity:
    """What a monitor keeps from one run to the next."""

    number: int
    name: str  # or "" if it has none
    token: str
    history: History


class _Known(NamedTuple):
    """A monitor that has used the folder."""

    number: int
    name: str
    source: str  # the key of what it last listened to
    port: int  # that it last asked for

    def is_named(self, name: str) -> bool:
        """Returns whether this is its name, whatever the case and the spaces."""
        return normalize_key(self.name) == normalize_key(name)


def default_folder() -> Path:
    """Returns the user's own state folder, after taking over one that the first release left."""
    folder = platformdirs.user_state_path("cryloop") / "monitor"
    old_token = _FIRST_RELEASE / "token"
    if not old_token.is_file():
        return folder
    if not (folder / "token").exists():
        shutil.copytree(_FIRST_RELEASE, private_folder(folder), dirs_exist_ok=True)
        say(f"The token and the history in {_FIRST_RELEASE} were copied to {folder}.")
    elif old_token.read_bytes() != (folder / "token").read_bytes():
        warn(f"{_FIRST_RELEASE} holds another token. To use it, add --state {_FIRST_RELEASE}.")
    return folder


def setting_up(folder: Path) -> FileLock:
    """Returns the lock under which monitors that start together take turns."""
    return FileLock(private_folder(folder) / ".setup.lock")


@contextmanager
def claim(folder: Path, name: str | None, source: str, port: int) -> Iterator[Identity]:
    """Yields a monitor's identity, which no other monitor can take until the block ends.

    Args:
        folder: The state folder.
        name: What the user calls it, if anything.
        source: The key of its source.
        port: The port that it asks for.
    """
    database = folder / "events.db"
    name = (name or "").strip().encode(errors="replace").decode()  # a terminal may not be UTF-8
    with ExitStack() as held:
        try:
            with setting_up(folder):
                history.prepare(database)
                known = _register(database, name, source, port)
                held.enter_context(_lock(folder, known.number))
                token = read_token(folder / "token")
                identity = Identity(
                    known.number, known.name, token, History(database, known.number)
                )
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot keep the history in {database}: {error}. Name another folder with --state."
            ) from error
        held.callback(identity.history.save)
        yield identity


def _register(database: Path, name: str, source: str, port: int) -> _Known:
    with closing(sqlite3.connect(database)) as db, db:
        known = [_Known(*row) for row in db.execute("SELECT * FROM monitors ORDER BY id")]
        stopped = [one for one in known if not _is_running(database.parent, one.number)]
        if name and any(one.is_named(name) for one in known if one not in stopped):
            raise UserError(f"A monitor named {name} is running. Give this one another --name.")
        if former := _former_self(stopped, name, source, port):
            monitor = _Known(former.number, name or former.name, source, port)
        else:
            monitor = _Known(known[-1].number + 1 if known else 1, name, source, port)
            if before := [one.name for one in stopped if one.source == source]:
                say(
                    f"{name} starts a new history. "
                    f"To go on with this source's earlier one, name it {' or '.join(before)}."
                )
        db.execute("INSERT OR REPLACE INTO monitors VALUES (?, ?, ?, ?)", monitor)
    return monitor


def _former_self(stopped: list[_Known], name: str, source: str, port: int) -> _Known | None:
    """Returns the stopped monitor whose history goes on: by name, or else by source or port."""
    if name and (namesakes := [one for one in stopped if one.is_named(name)]):
        return min(namesakes, key=lambda one: one.name != name)
    unnamed = [one for one in stopped if not one.name]
    by_source = [one for one in (unnamed if name else stopped) if one.source == source]
    by_port = [one for one in unnamed if one.port == port]
    return min(by_source or by_port, key=lambda one: one.port != port, default=None)


def _lock(folder: Path, number: int) -> FileLock:
    return FileLock(folder / f".monitor-{number}.lock", blocking=False)


def _is_running(folder: Path, number: int) -> bool:
    try:
        with _lock(folder, number):
            return False
    except Timeout:
        return True
