"""Tables as people save them (CSV, TSV, xlsx), and CSV that a spreadsheet opens safely."""

import csv
import io
import itertools
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write, check_size, read_text

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
_HEADER_WITHIN = 50
_SYNONYMS = {"subject": "infant"}
_INVISIBLE = re.compile(r"[\x00\xad\u200b-\u200f\u2060\ufeff]")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class TableRow:
    where: str  # file and row, for messages
    cells: dict[str, str]


def normalize_key(text: str) -> str:
    """How ids, labels and headers are compared. An invisible character must not split an infant in two."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split()).casefold()


def number(text: str, where: str) -> float:
    """A number typed with a decimal point or a decimal comma."""
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text.strip()):
        raise UserError(f"{where}: {text!r} is not a plain number, such as 12.5.")
    return float(text.replace(",", "."))


def _readings(path: Path) -> Iterator[Iterator[Sequence[str]]]:
    """The ways to read a file as rows: each sheet of a workbook, or the text with each delimiter."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import openpyxl

        check_size(path, MAX_BYTES)
        for sheet in openpyxl.load_workbook(path, read_only=True, data_only=True):
            yield (
                ["" if cell is None else str(cell) for cell in row]
                for row in sheet.iter_rows(values_only=True)
            )
        return
    text = read_text(path, MAX_BYTES)
    if text.count("\n") > MAX_ROWS:
        raise UserError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
    for delimiter in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def read_table(path: Path, required: str) -> list[TableRow]:
    """The rows below the first one that has the column `required`. All cells are text."""
    candidates = []
    try:
        for reading in _readings(path):
            rows = enumerate(reading, 1)
            for _, row in itertools.islice(rows, _HEADER_WITHIN):
                header = [normalize_key(cell) for cell in row]
                header = [
                    name if _SYNONYMS.get(name) in header else _SYNONYMS.get(name, name)
                    for name in header
                ]
                if required in header:
                    candidates.append((header, rows))
                    break
        if not candidates:
            raise UserError(
                f"{path} has no column {required!r}. Its first row must name the columns."
            )
        header, rows = max(candidates, key=lambda candidate: len(candidate[0]))
        return list(_body(path, header, rows))
    except (csv.Error, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a table: {error}.") from error


def _body(
    path: Path, header: list[str], rows: Iterable[tuple[int, Sequence[str]]]
) -> Iterator[TableRow]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{path} has two columns called {twice[0]!r}.")
    for position, row in rows:
        cells = [_unescaped(cell.strip()) for cell in row]
        if (
            not any(cells)
            or [_SYNONYMS.get(normalize_key(cell), normalize_key(cell)) for cell in cells] == header
        ):
            continue
        where = f"{path.name}, row {position}"
        if any(cells[len(header) :]):
            raise UserError(
                f"{where} has more cells than the header. Put quotes around cells that hold a delimiter."
            )
        yield TableRow(
            where,
            {
                name: cell
                for name, cell in itertools.zip_longest(header, cells, fillvalue="")
                if name
            },
        )


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` takes off again."""
    with atomic_write(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for row in itertools.chain([header], rows):
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
                for cell in row
            )
