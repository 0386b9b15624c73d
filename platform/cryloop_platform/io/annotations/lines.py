"""Annotation files with one span a line, as tools write them and spreadsheets save them again."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import GAP, MAX_BYTES, Context, Mark
from cryloop_platform.io.tables import TableRow, read_table
from cryloop_platform.io.tables.cells import seconds
from cryloop_platform.io.tables.columns import understand
from cryloop_platform.system.files import read_text

SPAN_COLUMNS = ("start", "end", "duration", "label")
_TIME = r"[+-]?(?:\d+:){0,2}(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
_TIMES_THEN_LABEL = re.compile(rf'"?({_TIME})"?\s+"?({_TIME})"?(?:\s+(.*))?', re.ASCII)
# An end time with a label after it, on a line whose start time is spoilt.
_ENDS_A_SPAN = re.compile(rf'[\t;|]"?{_TIME}"?[\t;|]|[ ,]\d+\.\d+[ ,]\w')
_STARTS_WITH_TIMES = re.compile(rf'"?{_TIME}"?\s*[\s;,|]\s*"?{_TIME}"?(?:[\s;,|]|$)')
_HEADER_WITHIN = 50  # lines


class Line(NamedTuple):
    """A line's fields as text."""

    where: str
    start: str
    end: str
    label: str

    def mark(self) -> Mark:
        """With times in the file's own unit."""
        return Mark(seconds(self.start, self.where), seconds(self.end, self.where), self.label)


def numbered(path: Path) -> list[tuple[str, str]]:
    """The lines that are not empty, each after its place for messages."""
    # Unlike splitlines, this leaves a label whole that holds an odd control character.
    texts = re.split(r"\r\n|\r|\n", read_text(path, MAX_BYTES))
    return [
        (f"{path.name}, line {position}", text.strip())
        for position, text in enumerate(texts, 1)
        if text.strip(' \t;,|"\xa0\ufeff\x1a')
    ]


def has_header(lines: list[tuple[str, str]]) -> bool:
    """Whether a line above the spans names a start and an end, or a start and a duration."""
    for _, text in lines[:_HEADER_WITHIN]:
        if _STARTS_WITH_TIMES.match(text):
            return False
        found = understand(re.split(r'"?[\t;,|]\s*"?', text.strip('"')), SPAN_COLUMNS, {}).typed
        if "start" in found and ("end" in found or "duration" in found):
            return True
    return False


def holds_spans(path: Path) -> bool:
    """Whether a text file has a header for spans, or lines that mostly start with two times."""
    try:
        lines = numbered(path)
    except (UserError, OSError):  # reading it names the cause
        return True
    starts = [bool(_STARTS_WITH_TIMES.match(text)) for _, text in lines]
    return any(starts[:1]) or 2 * sum(starts) >= len(starts) > 0 or has_header(lines)


def split(lines: list[tuple[str, str]], context: Context) -> Iterator[Line]:
    """Start, end and label of each line. A title above the first span is passed over."""
    is_span = [bool(_STARTS_WITH_TIMES.match(text)) for _, text in lines]
    first = is_span.index(True) if any(is_span) else 0
    for position, (where, text) in enumerate(lines):
        is_title = not re.match(r'["\d.,+-]', text) and not _ENDS_A_SPAN.search(text)
        if position < first and is_title:
            context.remarks.append(f"{where} holds no span, and was not read")
        else:
            yield _fields(where, text)


def _fields(where: str, text: str) -> Line:
    if text.count("\t") > 1:
        delimiter = "\t"
    elif spaced := _TIMES_THEN_LABEL.fullmatch(text):
        if not spaced[1].endswith(","):
            return Line(where, spaced[1], spaced[2], _unquoted(spaced[3] or ""))
        delimiter = ","
    else:
        delimiter = next(
            (sign for sign in "\t;|" if re.match(rf'[\d\s.,:"eE+-]+[{sign}]', text)), ","
        )
    # Audacity quotes nothing, so only a label that is quoted as a whole loses its quotes.
    if delimiter == "\t":
        fields = [_unquoted(field.strip()) for field in text.split("\t") if field]
    else:
        reader = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
        fields = [field.strip() for field in next(reader)]
    if len(fields) < 2:
        raise UserError(f"{where} is no label: write start, end and label, with tabs between.")
    if delimiter == "," and len(fields) > 3 and fields[2].isdigit():
        raise UserError(f"{where}: its commas may mark decimals or columns. Save it with tabs.")
    return Line(where, fields[0], fields[1], " ".join(filter(None, fields[2:])))


def _unquoted(text: str) -> str:
    is_quoted = re.fullmatch(r'"(?:[^"]|"")*"', text)
    return text[1:-1].replace('""', '"') if is_quoted else text


def table_rows(path: Path, context: Context) -> list[TableRow]:
    """The rows of a file that has a header."""
    return read_table(path, "start", usual=SPAN_COLUMNS, remarks=context.remarks)


def table_marks(path: Path, rows: list[TableRow], context: Context) -> list[Mark]:
    """The spans of rows, labelled by the column `label`, or by the only one that is left."""
    if not rows:
        return []
    own = [name for name in rows[0].cells if name not in SPAN_COLUMNS]
    if "label" not in rows[0].cells and len(own) != 1:
        raise UserError(f"{path.name} has no column 'label'. Give its labels that header.")
    column = "label" if "label" in rows[0].cells else own[0]
    return noting_unlabelled([Mark(*row.span_s(), row.cells[column]) for row in rows], context)


def noting_unlabelled(marks: list[Mark], context: Context) -> list[Mark]:
    """The marks, with a remark if someone marked spans and left them without a label."""
    if count := sum(1 for mark in marks if not mark.label):
        context.remarks.append(f"spans without a label were not read ({count})")
    return marks


def or_gap(marks: list[Mark], duration_s: float) -> list[Mark]:
    """The marks, or one gap: an empty file could not be told from a failed copy."""
    return marks or [Mark(0, duration_s, GAP)]
