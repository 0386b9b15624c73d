"""The connection that the store's parts share. Only this package uses it."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from cryloop_platform.store import locks
from cryloop_platform.store.failures import explain

_BUSY_TIMEOUT_S = 120  # how long a command waits for another's write
_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;  -- so that no copy of the data lands in the temporary folder
    PRAGMA cache_spill = OFF;  -- so that a long transaction keeps readers out only as it commits
"""


class _Connected(threading.local):
    def __init__(self) -> None:
        self.databases: weakref.WeakSet[Database] = weakref.WeakSet()


_this_thread = _Connected()


class Database:
    """Runs SQL with `?` placeholders. Outside a transaction, each statement commits by itself.

    It connects when first used, and again if it is used after `close`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = ExitStack()
        # A connection that is merely dropped keeps its lock until the next garbage collection.
        weakref.finalize(self, self._lock.close)
        self._is_in_use = False

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Gives the connection, and turns a failure of the file into a `StoreFailure`."""
        try:
            if self._connection is None:
                _this_thread.databases.add(self)
                if self._is_in_use:
                    self._lock.enter_context(locks.hold_shared(self.path))
                self._connection = sqlite3.connect(self.path, _BUSY_TIMEOUT_S, isolation_level=None)
                self._connection.executescript(_PRAGMAS)
            yield self._connection
        except sqlite3.DatabaseError as error:
            if failure := explain(error, self.path):
                raise failure from error
            raise

    def take_into_use(self) -> None:
        """Keeps the file from being replaced whenever this is connected, from now on."""
        self.close()
        self._is_in_use = True

    def close(self) -> None:
        """Lets go of the file."""
        if self._connection:
            self._connection.close()
        self._connection = None
        self._lock.close()

    def move_to_memory(self) -> None:
        """Goes on with a copy in memory, which is read without a write to the disk."""
        self.close()
        self._connection = sqlite3.connect(":memory:", isolation_level=None)
        address = f"{self.path.absolute().as_uri()}?immutable=1"
        with self._connected() as memory, closing(sqlite3.connect(address, uri=True)) as file:
            file.backup(memory)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits all that the block writes, or none of it. An inner one joins the outer."""
        with self._connected() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield

    def run(self, statement: str, *values: object) -> None:
        """Runs a statement whose result is not needed."""
        self.rows(statement, *values)

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        """Runs a statement for each row of values, as one transaction. Returns the rows changed."""
        with self.transaction(), self._connected() as connection:
            return connection.executemany(statement, rows).rowcount

    def stream(self, query: str, *values: object) -> Iterator[Any]:
        """Yields a query's rows, for a large result. Nobody can commit until the last is read."""
        with self._connected() as connection:
            yield from connection.execute(query, values)

    def rows(self, query: str, *values: object) -> list[Any]:
        """Returns a query's rows."""
        with self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        """Returns the first value of each row."""
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """Returns the first value of the first row, or None if there is no row."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def snapshot(self) -> bytes:
        """Returns a consistent copy of the file, even while others write."""
        with self._connected() as connection, closing(sqlite3.connect(":memory:")) as copy:
            connection.backup(copy)
            return copy.serialize()


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Lets the block replace a store's file, or raises a `UserError` if another has it open.

    This thread's own connections are closed, and go to the new file when they are next used.
    """
    for db in list(_this_thread.databases):
        if db.path.resolve() == path.resolve():
            db.close()
    with locks.exclusive(path):
        yield
