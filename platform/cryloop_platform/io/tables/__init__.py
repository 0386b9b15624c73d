"""Tables as people save them (CSV, TSV, xlsx), and CSV that a spreadsheet opens safely."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import sheets
from cryloop_platform.io.tables.cells import normalize_key, number, seconds
from cryloop_platform.io.tables.columns import (
    Columns,
    Header,
    check_columns,
    check_header,
    understand,
)
from cryloop_platform.io.tables.frames import MemoryTable, Table
from cryloop_platform.io.tables.sheets import Sheet
from cryloop_platform.system.files import atomic_write

__all__ = [
    "Columns",
    "TableRow",
    "headers_of",
    "normalize_key",
    "number",
    "read_table",
    "write_table",
]

_HEADER_WITHIN = 50  # rows of titles and notes that may stand above the header
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_FILE_NAME = re.compile(r".+\.\w{2,4}")


@dataclass(frozen=True)
class TableRow:
    """One row below the header. All cells are text, under the names in `header`."""

    where: str  # file and row, for messages
    cells: dict[str, str]
    header: Header
    delimiter: str  # none in a workbook

    def span_s(self) -> tuple[float, float]:
        """Start and end in seconds, from the columns `start` and either `end` or `duration`."""
        if "end" in self.header.typed:
            return self._seconds("start"), self._seconds("end")
        return self._seconds("start"), self._seconds("start") + self._seconds("duration")

    def _seconds(self, column: str) -> float:
        if not self.cells.get(column):
            raise UserError(f"{self.where} needs both start and end, in seconds, or neither.")
        unit_s = self.header.units_s[column]
        return seconds(self.cells[column], self.where, unit_s, self.delimiter == ",")


@dataclass(frozen=True)
class _Table:
    sheet: Sheet  # with the rows below the header
    header: Header
    above: list[Sequence[str]]


def read_table(
    path: Table,
    required: str,
    columns: Columns | None = None,
    usual: Collection[str] | None = None,
    remarks: list[str] | None = None,
) -> list[TableRow]:
    """The rows of a text table, or of every visible sheet that has the column `required`.

    Args:
        path: the CSV, TSV or xlsx file, or a DataFrame.
        required: the column by which the header is found, such as `path`.
        columns: the user's own headers for cryloop's columns.
        usual: the columns that are also found under their usual names. Default: `required`.
        remarks: gets a phrase for each part of the file that was not read.
    """
    columns = columns or {}
    remarks = [] if remarks is None else remarks
    rows: list[TableRow] = []
    for table in _tables(path, required, columns, usual or [required], remarks):
        check_header(path, table.header, columns)
        rows += _body(table, required, remarks)
    return rows


def headers_of(path: Table, columns: Columns) -> set[str]:
    """Those of cryloop's columns in `columns` whose header stands near the top of a table."""
    if isinstance(path, MemoryTable):
        readings: Iterable[Sheet] = [Sheet("", iter([(0, path.header)]))]
    elif path.suffix.lower() in sheets.WORKBOOK_SUFFIXES:
        readings = sheets.visible_sheets(path, [])
    else:
        readings = sheets.text_readings(path)
    found = {normalize_key(cell) for sheet in readings for _, row in _top(sheet)[0] for cell in row}
    return {name for name, header in columns.items() if normalize_key(header) in found}


def _tables(
    path: Table, required: str, columns: Columns, usual: Collection[str], remarks: list[str]
) -> list[_Table]:
    check_columns(columns)
    if isinstance(path, MemoryTable):
        header = understand(path.header, usual, columns)
        _check_nested(path, header, remarks)
        tables = [_Table(path.sheet(), header, [])] if required in header.typed else []
    elif path.suffix.lower() in sheets.WORKBOOK_SUFFIXES:
        tables = []
        for sheet in sheets.visible_sheets(path, remarks):
            top, rest = _top(sheet)
            if table := _below_header(sheet, top, rest, required, columns, usual):
                tables.append(table)
            elif any(any(row) for _, row in top):
                remarks.append(f"{sheet.name} has no column {required!r}, and was not read")
    else:
        readings = [
            _below_header(sheet, *_top(sheet), required, columns, usual)
            for sheet in sheets.text_readings(path)
        ]
        tables = sorted(filter(None, readings), key=_recognised, reverse=True)[:1]
    if not tables:
        raise UserError(
            f"{path} has no column {columns.get(required) or required!r}. "
            f"A row must name the columns; if it uses another name, add --column {required}=HEADER."
        )
    return tables


def _check_nested(table: MemoryTable, header: Header, remarks: list[str]) -> None:
    for name in sorted(table.nested):
        if name in header.typed.values():
            raise UserError(
                f"{table} holds lists or dictionaries in the column {name!r}. "
                "A clip has one file, one infant and one label."
            )
        remarks.append(f"the column {name!r} holds lists or dictionaries, and was not read")


def _recognised(table: _Table) -> tuple[int, int]:
    """The right delimiter gives the most columns that cryloop knows, then the most columns."""
    return len(table.header.typed), len(table.header.cells)


_Rows = Iterator[tuple[int, Sequence[str]]]


def _top(sheet: Sheet) -> tuple[list[tuple[int, Sequence[str]]], _Rows]:
    """The rows that may be the header, and the rest. An error waits until its row is reached."""

    def failing(error: UserError) -> _Rows:
        yield from ()
        raise error

    top: list[tuple[int, Sequence[str]]] = []
    try:
        for row in itertools.islice(sheet.rows, _HEADER_WITHIN):
            top.append(row)
    except UserError as error:
        if not sheet.delimiter:
            raise
        return top, failing(error)  # it may be due to trying the wrong delimiter
    return top, sheet.rows


def _below_header(
    sheet: Sheet,
    top: list[tuple[int, Sequence[str]]],
    rest: _Rows,
    required: str,
    columns: Columns,
    usual: Collection[str],
) -> _Table | None:
    """The header is the first row that names `required` and another column that cryloop knows.

    Failing that, it is the widest row that names `required`, since a title may say just "File".
    """
    best = None
    for place, (_, cells) in enumerate(top):
        header = understand(cells, usual, columns)
        if required not in header.typed:
            continue
        below = sheet._replace(rows=itertools.chain(top[place + 1 :], rest))
        table = _Table(below, header, [row for _, row in top[:place]])
        if len(header.typed) > 1:
            return table
        if best is None or _filled(cells) > _filled(best.header.cells):
            best = table
    return best


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _body(table: _Table, required: str, remarks: list[str]) -> Iterator[TableRow]:
    names, sheet = table.header.names, table.sheet
    keys = [normalize_key(cell) for cell in table.header.cells]
    place = names.index(required)
    if full := sum(_filled(row) >= max(_filled(table.header.cells), 2) for row in table.above):
        remarks.append(f"{sheet.name}: rows above the header were not read ({full})")
    unnamed = {column for column, name in enumerate(names) if column and not name}
    for position, row in sheet.rows:
        cells = [_unescaped(cell.strip()) for cell in row]
        if not any(cells):
            continue
        if place < len(cells) and normalize_key(cells[place]) in keys:
            again = [normalize_key(cell) for cell in cells]
            if again == keys:  # tables that were joined repeat their header
                continue
            if sorted(again) == sorted(keys):
                raise UserError(
                    f"{sheet.name}, row {position} is a second header, in another order. "
                    "Put that part in a file of its own."
                )
        where = f"{sheet.name}, row {position}"
        if sheet.delimiter:
            _check_quotes(cells, table, required, where)
        if any(cells[len(names) :]):
            raise UserError(
                f"{where} has more cells than the header. "
                "Name each column, and put quotes around cells that hold a delimiter."
            )
        for column in [column for column in unnamed if column < len(cells) and cells[column]]:
            remarks.append(f"{sheet.name}: column {column + 1} has no header, and was not read")
            unnamed.remove(column)
        named = itertools.zip_longest(names, cells, fillvalue="")
        by_name = {name: cell for name, cell in named if name}
        yield TableRow(where, by_name, table.header, sheet.delimiter)


def _check_quotes(cells: list[str], table: _Table, required: str, where: str) -> None:
    """Between two stray quotation marks, whole rows read as one cell of several lines."""
    place, width = table.header.names.index(required), len(table.header.cells)
    for cell in cells:
        if "\n" not in cell and "\r" not in cell:
            continue
        for line in cell.splitlines()[1:]:
            inner = line.split(table.sheet.delimiter)
            if required == "path":
                is_row = len(inner) > max(place, 1) and bool(_FILE_NAME.fullmatch(inner[place]))
            else:
                is_row = len(inner) >= max(width, 2)
            if is_row:
                raise UserError(
                    f"{where}: a quotation mark opens a cell that runs on over the next rows. "
                    "Close it or remove it."
                )


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes CSV. Text that a spreadsheet would run gets an apostrophe, which reading takes off."""
    with atomic_write(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for row in itertools.chain([header], rows):
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
                for cell in row
            )
