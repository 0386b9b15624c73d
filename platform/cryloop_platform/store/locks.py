"""The lock that keeps a store's file from being replaced while anyone has it open.

It is an empty SQLite file, because SQLite has shared and exclusive locks on every system, and
they end with their process.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cryloop_platform.errors import UserError

_LOCK = ".store.lock"
_OPEN_TIMEOUT_S = 120  # for a restore to end
_REPLACE_TIMEOUT_S = 2  # for a short command to end


def hold_shared(store: Path) -> ExitStack:
    """Holds the lock until the result is closed, which any thread may do."""
    held = ExitStack()
    # The lock cannot be made in a read-only folder, where nothing can replace the store either.
    with suppress(sqlite3.OperationalError):
        lock = sqlite3.connect(store.with_name(_LOCK), _OPEN_TIMEOUT_S, check_same_thread=False)
        held.enter_context(closing(lock))
        lock.executescript("BEGIN; SELECT * FROM sqlite_master")
    return held


@contextmanager
def exclusive(store: Path) -> Iterator[None]:
    """Keeps everyone from opening the store, or raises a `UserError` if someone has it open."""
    with closing(sqlite3.connect(store.with_name(_LOCK), timeout=_REPLACE_TIMEOUT_S)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise UserError(
                f"Another program has the project in {store.parent} open, such as `cryloop run` "
                "or a notebook. Stop it, then restore."
            ) from None
        yield
