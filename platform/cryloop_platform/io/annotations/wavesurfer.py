"""WaveSurfer's .lab: `start end label` in one of three units, or ESPS with end times alone."""

import re
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations import lines
from cryloop_platform.io.annotations.marks import Context, Mark, Tiers
from cryloop_platform.io.audio import END_SLACK_S
from cryloop_platform.io.tables import number

_HTK_UNITS_PER_S = 10**7
_SHORTEST_S = 0.02  # a unit that makes every span shorter than this is not the right one
# HTK writes a log likelihood after the label, then perhaps the labels of higher levels.
_SCORED = re.compile(r"(\S+)\s+(-\d[\d.]*|\d*\.\d+)([eE][+-]?\d+)?(\s.*)?")
_WHOLE = re.compile(r"\d+|\d(\.\d+)?[eE]\+?\d+")  # spreadsheets write 12500000 as 1.25E+07


def read(path: Path, context: Context) -> Tiers:
    """The file's marks, as one tier."""
    texts = lines.numbered(path)
    plain = [text for _, text in texts]
    if "#" in plain and not any(text[0].isdigit() for text in plain[: plain.index("#")]):
        return {"": _esps(texts[plain.index("#") + 1 :])}
    if lines.has_header(texts):
        return {"": lines.table_marks(path, lines.table_rows(path, context), context)}
    fields = list(lines.split(texts, context))
    marks = [line.mark()._replace(label=_without_score(line.label)) for line in fields]
    if marks and all(_WHOLE.fullmatch(time) for line in fields for time in (line.start, line.end)):
        per_s = _units_per_s(path, marks, context)
        marks = [Mark(start / per_s, end / per_s, label) for start, end, label in marks]
    return {"": marks}


def _without_score(label: str) -> str:
    return scored[1] if (scored := _SCORED.fullmatch(label)) else label


def _esps(texts: list[tuple[str, str]]) -> list[Mark]:
    marks: list[Mark] = []
    for where, text in texts:
        end, colour, label, *_ = [*text.split(maxsplit=2), "", ""]
        if not re.fullmatch(r"-?\d*", colour):
            raise UserError(
                f"{where}: below a line with just '#' come an end time, a colour and a label. "
                "If these are start, end and label, remove that line."
            )
        marks.append(Mark(marks[-1].end_s if marks else 0.0, number(end, where), label))
    return marks


def _units_per_s(path: Path, marks: list[Mark], context: Context) -> float:
    """Whole numbers may be seconds, samples or 100 ns. The right unit fits the audio."""
    last = max(mark.end_s for mark in marks)
    longest = max(mark.end_s - mark.start_s for mark in marks)
    units = {"seconds": 1, "samples": context.sample_rate, "HTK units": _HTK_UNITS_PER_S}
    fitting = [
        name
        for name, per_s in units.items()
        if last / per_s <= context.duration_s + END_SLACK_S and longest / per_s >= _SHORTEST_S
    ]
    if len(fitting) == 1:
        return units[fitting[0]]
    problem = (
        f"both {' and '.join(fitting)}" if fitting else "neither seconds, samples nor HTK units"
    )
    raise UserError(
        f"{path.name}: its times fit {problem} for audio of {context.duration_s:g} s. "
        "Save them in seconds."
    )


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes seconds. A space in a label becomes an underscore."""
    rows = [
        f"{start:.7f} {end:.7f} {label.replace(' ', '_')}\n"
        for start, end, label in lines.or_gap(marks, duration_s)
    ]
    path.write_text("".join(rows), "utf-8")
