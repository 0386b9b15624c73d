"""Raven's selection table. Each column that the annotator added counts as a tier."""

import csv
import re
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations import lines
from cryloop_platform.io.annotations.marks import MAX_BYTES, Context, Mark, Tiers
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import TableRow, normalize_key, number
from cryloop_platform.system.files import read_text

ENDING = re.compile(r"(\.Table\.\d+)?\.selections\.txt$", re.IGNORECASE)
_HEADER = (
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
    "Annotation",
)
# Raven's own columns. A measurement names its unit in brackets.
_MEASURED = re.compile(r"start|end|duration|selection|view|channel|(begin|end) .*|.*\(.*\)")


def is_selection_table(path: Path) -> bool:
    """Whether a .txt is Raven's, whatever it is called."""
    return "begin time (s)" in read_text(path, MAX_BYTES)[:4096].casefold()


def read(path: Path, context: Context) -> Tiers:
    """The selections under the chosen columns, or under the one that holds the labels."""
    rows = lines.table_rows(path, context)
    _refuse_several_files(path, rows)
    if not rows:
        return {"": []}
    typed = rows[0].header.typed
    own = {
        typed.get(column, column): column
        for column in rows[0].cells
        if not _MEASURED.fullmatch(column)
    }
    if context.tiers:
        chosen = {normalize_key(name) for name in context.tiers}
        names = [name for name in own if normalize_key(name) in chosen] or list(own)
    elif "annotation" in own:
        names = ["annotation"]
    elif "label" in typed:
        names = [typed["label"]]
    elif len(own) == 1:
        names = list(own)
    else:
        fix = f"Choose it with --tier, from: {', '.join(own)}" if own else "Add one in Raven"
        raise UserError(f"{path.name} has no column 'Annotation' for the labels. {fix}.")
    tiers = {}
    for name in names:
        # A selection stands once for each view.
        marks = dict.fromkeys(Mark(*_span_s(row), row.cells[own[name]]) for row in rows)
        tiers[name] = lines.noting_unlabelled(list(marks), context)
    return tiers


def _refuse_several_files(path: Path, rows: list[TableRow]) -> None:
    files = {row.cells.get("begin file") or row.cells.get("begin path") for row in rows}
    if len(files - {"", None}) > 1:
        raise UserError(
            f"{path.name} holds selections of several sound files. Save one table for each."
        )


def _span_s(row: TableRow) -> tuple[float, float]:
    """In a sequence of files, times count from the start of the first."""
    start, end = row.span_s()
    if offset := row.cells.get("file offset (s)"):
        earlier_files_s = start - number(offset, row.where)
        return start - earlier_files_s, end - earlier_files_s
    return start, end


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes one selection a mark, over all the frequencies that cryloop hears."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(_HEADER)
        for position, (start, end, label) in enumerate(marks, 1):
            times = f"{start:.7f}", f"{end:.7f}"
            writer.writerow([position, "Spectrogram 1", 1, *times, 0, RATE // 2, label])
