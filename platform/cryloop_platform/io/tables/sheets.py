"""A file as sheets of text: the visible sheets of a workbook, or text split at a delimiter."""

import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cryloop_platform.errors import UserError
from cryloop_platform.system.files import check_size, read_text

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
_LAST_LINE = "\ue000"  # read after the text: if it lands in a cell, a quote was never closed
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_DIGIT_FORMAT = re.compile(r'"[^"]*"|\\.|[0 /_-]')  # as in 000, "B"000 or 00\-000


class Sheet(NamedTuple):
    """Rows of text, each with the number that the user's program shows beside it."""

    name: str  # for messages: the file's name, and the sheet's if the workbook has several
    rows: Iterator[tuple[int, Sequence[str]]]
    delimiter: str = ""  # none in a workbook


def text_readings(path: Path) -> list[Sheet]:
    """A text file, once for each delimiter that it may use."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise UserError(f"cryloop cannot read {path.suffix} files. Save {path} as xlsx or CSV.")
    _check_row_count(path)
    text = read_text(path, MAX_BYTES)
    return [Sheet(path.name, _split(path, text, sign), sign) for sign in _DELIMITERS]


def _check_row_count(path: Path) -> None:
    """Counts line ends of either kind in the bytes, since decoding that many takes a minute."""
    check_size(path, MAX_BYTES)
    feeds = returns = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            feeds += chunk.count(b"\n")
            returns += chunk.count(b"\r")
            is_ended = chunk.rstrip(b"\0").endswith((b"\n", b"\r"))
            if max(feeds, returns) + (0 if is_ended else 1) > MAX_ROWS:
                raise UserError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Split it.")


def _split(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, Sequence[str]]]:
    lines = itertools.chain(io.StringIO(text, newline=""), [_LAST_LINE])
    position = 0
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if row == [_LAST_LINE]:
                return
            if row and row[-1].endswith(_LAST_LINE):
                break
            position += 1
            yield position, row
    except csv.Error:  # a cell has grown past the csv module's limit
        pass
    raise UserError(
        f"{path.name}, row {position + 1}: a quotation mark opens a cell and is never closed. "
        "Close it or remove it."
    )


def visible_sheets(path: Path, remarks: list[str]) -> list[Sheet]:
    """The sheets that a user sees in a workbook. Hidden ones are named in `remarks`."""
    values = _workbook(path, data_only=True)
    sheets = []
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            remarks.append(f"the sheet {sheet.title!r} is hidden, and was not read")
            continue
        name = f"{path.name}, sheet {sheet.title}" if len(values.worksheets) > 1 else path.name
        sheets.append(Sheet(name, _shown_rows(path, sheet, name)))
    return sheets


def _workbook(path: Path, data_only: bool) -> Any:
    import openpyxl

    check_size(path, MAX_BYTES)
    content = io.BytesIO(path.read_bytes())  # an open workbook would lock the file on Windows
    try:
        archive = zipfile.ZipFile(content)
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise UserError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 20:,} MiB.")
        if damaged := archive.testzip():  # sheets are otherwise unpacked only as they are read
            raise zipfile.BadZipFile(damaged)
        with warnings.catch_warnings(action="ignore"):  # about styles, which play no part
            return openpyxl.load_workbook(content, read_only=True, data_only=data_only)
    except UserError:
        raise
    except Exception as error:  # zipfile, zlib and openpyxl have a dozen kinds between them
        raise UserError(
            f"{path} is not a table: it is damaged, or locked by a password. Save it again."
        ) from error


def _shown_rows(path: Path, sheet: Any, name: str) -> Iterator[tuple[int, Sequence[str]]]:
    from openpyxl.utils import range_boundaries

    # The streaming reader offers no merged ranges, and the other takes ten times the memory.
    with sheet._get_source() as source:
        markup = source.read()
    merged: dict[int, list[tuple[int, int]]] = {}
    for cells in _MERGED.findall(markup):
        column, top, _, bottom = range_boundaries(cells.decode())
        merged.setdefault(top, []).append((column - 1, bottom))
    if _FORMULA.search(markup):
        _check_formulas(sheet, _workbook(path, data_only=False)[sheet.title], name)
    above: dict[int, tuple[str, int]] = {}  # by column: a merged cell's text and last row
    for position, cells in enumerate(_cells(sheet, name), 1):
        row = [_shown(cell) for cell in cells]
        for column, bottom in merged.get(position, []):
            above[column] = (row[column] if column < len(row) else "", bottom)
        for column, (text, bottom) in above.items():
            if position <= bottom:
                row += [""] * (column + 1 - len(row))
                row[column] = text
        yield position, row


def _cells(sheet: Any, name: str) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # many programs declare fewer rows than they write
    try:
        yield from sheet.iter_rows()
    except (SyntaxError, ValueError, IndexError) as error:
        raise UserError(f"{name} is damaged ({error}). Save it again.") from error


def _check_formulas(values: Any, formulas: Any, name: str) -> None:
    """A script that writes a formula stores no result, and the cell would read as empty."""
    for results, sources in zip(_cells(values, name), _cells(formulas, name), strict=True):
        for result, source in zip(results, sources, strict=True):
            if source.data_type == "f" and result.value is None and result.data_type == "n":
                raise UserError(
                    f"{name}: the formula in {source.coordinate} has no stored result. "
                    "Open the file in a spreadsheet, and save it."
                )


def _shown(cell: Any) -> str:
    """A cell's text as a spreadsheet shows it, but with no digit rounded away."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.time | datetime.timedelta):
        return _shown_time(value, cell.number_format)
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return _shown_integer(int(value), cell.number_format)
    return str(value)


def _shown_integer(value: int, number_format: str) -> str:
    parts = _DIGIT_FORMAT.findall(number_format)
    if value < 0 or "0" not in parts or "".join(parts) != number_format:
        return str(value)
    digits = list(str(value).zfill(parts.count("0")))
    for place in reversed(range(len(parts))):
        if parts[place] != "0":
            parts[place] = parts[place].strip('"').removeprefix("\\")
        elif "0" in parts[:place]:
            parts[place] = digits.pop()
        else:
            parts[place] = "".join(digits)
    return "".join(parts)


def _shown_time(value: datetime.time | datetime.timedelta, number_format: str) -> str:
    """Typed as 1:30, a time is stored as an hour and a half and still shown as 1:30."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    minutes, seconds = divmod(value.total_seconds(), 60)
    text = f"{int(minutes // 60)}:{int(minutes % 60):02}"
    if "s" not in number_format.lower() and not seconds:
        return text
    return f"{text}:{seconds:06.3f}".removesuffix(".000")
