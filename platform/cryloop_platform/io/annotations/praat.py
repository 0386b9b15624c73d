"""Praat's TextGrid, long or short. All interval tiers are read."""

from pathlib import Path

from praatio.data_classes.interval_tier import IntervalTier
from praatio.data_classes.textgrid import Textgrid
from praatio.utilities import errors, textgrid_io

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import MAX_BYTES, Mark, in_tiers
from cryloop_platform.system.files import read_text


def read(path: Path, duration_s: float, sample_rate: int) -> list[Mark]:
    text = "".join(f"{line}\n" for line in read_text(path, MAX_BYTES).splitlines() if line.strip())
    try:
        # The parser counts on the empty third line that Praat writes.
        tiers = textgrid_io.parseTextgridStr("{}\n{}\n\n{}".format(*text.split("\n", 2)))["tiers"]
        entries = [
            entry for tier in tiers if tier["class"] == "IntervalTier" for entry in tier["entries"]
        ]
        return [Mark(float(start), float(end), label) for start, end, label in entries]
    except (errors.PraatioException, ValueError, IndexError) as error:
        raise UserError(f"{path.name} is not a TextGrid that can be read: {error}") from error


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    grid = Textgrid(0, duration_s)
    for position, tier in enumerate(in_tiers(marks), 1):
        grid.addTier(
            IntervalTier(f"labels {position}", [tuple(mark) for mark in tier], 0, duration_s)
        )
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
