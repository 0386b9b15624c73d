"""Audacity's label track: tab-separated seconds."""

import csv
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import MAX_BYTES, Mark
from cryloop_platform.io.tables import number
from cryloop_platform.system.files import read_text


def read(path: Path, duration_s: float, sample_rate: int) -> list[Mark]:
    marks = []
    for position, line in enumerate(read_text(path, MAX_BYTES).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith(
            "\\"
        ):  # a backslash starts a row of frequencies
            continue
        where = f"{path.name}, line {position}"
        fields = [field.strip() for field in next(csv.reader([line.strip()], delimiter="\t"))]
        if len(fields) < 2:
            raise UserError(
                f"{where} is no Audacity label: start, end and label, with tabs between."
            )
        marks.append(Mark(number(fields[0], where), number(fields[1], where), " ".join(fields[2:])))
    return marks


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    path.write_text(
        "".join(f"{start:.7f}\t{end:.7f}\t{label}\n" for start, end, label in marks), "utf-8"
    )
