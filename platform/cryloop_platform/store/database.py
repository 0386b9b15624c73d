"""The connection that the store's parts share. Only this package uses it."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

_BUSY_TIMEOUT_S = 120  # how long a write waits for another process's write


class Database:
    """Runs SQL with `?` placeholders. Outside a transaction, each statement commits by itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits all that the block writes, or none of it. An inner one joins the outer."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def run(self, statement: str, *values: object) -> None:
        """Runs a statement whose result is not needed."""
        self.rows(statement, *values)

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        """Runs a statement for each row of values, as one transaction. Returns the rows changed."""
        with self.transaction():
            return self._connection.executemany(statement, rows).rowcount

    def stream(self, query: str, *values: object) -> Iterator[Any]:
        """Returns a query's rows one by one, for results too large to hold as tuples."""
        return self._connection.execute(query, values)

    def rows(self, query: str, *values: object) -> list[Any]:
        """Returns a query's rows."""
        return list(self.stream(query, *values))

    def column(self, query: str, *values: object) -> list[Any]:
        """Returns the first value of each row."""
        return [row[0] for row in self.stream(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """Returns the first value of the first row, or None if there is no row."""
        column = self.column(query, *values)
        return column[0] if column else None

    def copy_to(self, path: Path) -> None:
        """Writes a consistent copy, even while others write."""
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)
