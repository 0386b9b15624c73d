"""A pandas DataFrame, read by the same rules as a table in a file."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any, overload

import numpy as np

from cryloop_platform.errors import UserError
from cryloop_platform.io.tables.sheets import Sheet
from cryloop_platform.system.arguments import DataFrame

# A project knows a source by its path. This one stands for all DataFrames that it was given.
IN_MEMORY = Path("/<DataFrame>")


class MemoryTable:
    """The cells of a DataFrame as text. An index with a name counts as a column."""

    def __init__(self, frame: Any) -> None:
        if frame.columns.nlevels > 1:
            raise UserError("The DataFrame's columns have several levels. Give each one name.")
        if not len(frame):
            raise UserError("The DataFrame has no rows.")
        if named := [n for n in frame.index.names if n is not None and n not in frame.columns]:
            frame = frame.reset_index(named)
        self.header = [str(name) for name in frame.columns]
        self.nested: set[str] = set()  # the headers of columns whose cells hold several values
        self._columns = [
            self._texts(name, frame.iloc[:, place]) for place, name in enumerate(self.header)
        ]

    def _texts(self, name: str, column: Any) -> list[str]:
        values = column.tolist()
        if any(isinstance(value, list | tuple | set | dict | np.ndarray) for value in values):
            self.nested.add(name.strip())
            return [""] * len(values)
        return [
            "" if is_missing else _text(value)
            for value, is_missing in zip(values, column.isna(), strict=True)
        ]

    def sheet(self) -> Sheet:
        """Returns the rows below the header, numbered from 0 as `iloc` numbers them."""
        rows: Iterator[tuple[str, ...]] = zip(*self._columns, strict=True)
        return Sheet(str(self), enumerate(rows))

    def resolve(self) -> Path:
        """Returns the path by which a project knows it."""
        return IN_MEMORY

    def __str__(self) -> str:
        return "The DataFrame"


Table = Path | MemoryTable


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    # One empty cell makes pandas read the id 7 as 7.0.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


@overload
def as_table(given: str | Path | DataFrame) -> Table: ...
@overload
def as_table(given: str | Path | DataFrame | None) -> Table | None: ...
def as_table(given: str | Path | DataFrame | None) -> Table | None:
    """Returns what a user gave for a manifest, as the readers take it."""
    if given is None:
        return None
    return MemoryTable(given) if isinstance(given, DataFrame) else Path(given)
