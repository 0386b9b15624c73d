"""SQLite's errors, put as their true cause and what to do about it."""

import sqlite3
from pathlib import Path

_AGAIN = "Then run the same command again; nothing is lost."
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = {
    sqlite3.SQLITE_FULL: "the disk is full. Make room.",
    sqlite3.SQLITE_READONLY: "it is read-only. Mend the mount or the permissions.",
    sqlite3.SQLITE_CANTOPEN: "its folder is read-only, not yours, or on a full disk. Mend that.",
    sqlite3.SQLITE_IOERR: "the system refused. Check that the disk has room and is connected.",
}


class StoreFailure(sqlite3.DatabaseError):
    """The store's file or disk failed. It is no `UserError`: ingest would skip a file and go on."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.is_damage = code in _DAMAGE
        self.is_unwritable = code in _UNWRITABLE


def explain(error: sqlite3.DatabaseError, path: Path) -> StoreFailure | None:
    """Returns the failure that an error stands for, or None if it is a fault in the SQL."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the rest of the code adds detail
    if code in _DAMAGE:
        message = f"{path} is damaged ({error}). Bring back a backup with `cryloop restore`."
    elif code in _UNWRITABLE:
        message = f"Cannot write to {path}: {_UNWRITABLE[code]} {_AGAIN}"
    elif code == sqlite3.SQLITE_BUSY:
        message = f"Another program is holding {path}. Stop it, or let it finish. {_AGAIN}"
    else:
        return None
    return StoreFailure(message, code)
