"""Audacity's label track: start, end and label, with times in seconds."""

from pathlib import Path

from cryloop_platform.io.annotations import lines
from cryloop_platform.io.annotations.marks import Context, Mark, Tiers


def read(path: Path, context: Context) -> Tiers:
    """The file's marks, as one tier."""
    texts = lines.numbered(path)
    if lines.has_header(texts):
        return {"": lines.table_marks(path, lines.table_rows(path, context), context)}
    # A backslash starts a row that holds the frequencies of the label above it.
    texts = [(where, text) for where, text in texts if not text.startswith(("\\", '"\\'))]
    marks = [line.mark() for line in lines.split(texts, context)]
    return {"": lines.noting_unlabelled(marks, context)}


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes one label a line."""
    rows = lines.or_gap(marks, duration_s)
    path.write_text("".join(f"{a:.7f}\t{b:.7f}\t{label}\n" for a, b, label in rows), "utf-8")
