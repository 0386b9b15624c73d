"""WaveSurfer's .lab: `start end label` in one of three units, or ESPS with end times alone."""

from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import END_SLACK_S, MAX_BYTES, Mark
from cryloop_platform.io.tables import number
from cryloop_platform.system.files import read_text


def read(path: Path, duration_s: float, sample_rate: int) -> list[Mark]:
    lines = [
        (f"{path.name}, line {n}", line.strip())
        for n, line in enumerate(read_text(path, MAX_BYTES).splitlines(), 1)
    ]
    lines = [(where, line) for where, line in lines if line]
    texts = [line for _, line in lines]
    if "#" in texts:
        return _esps(lines[texts.index("#") + 1 :])
    fields = [(where, [*line.split(maxsplit=2), "", ""]) for where, line in lines]
    marks = [
        Mark(number(start, where), number(end, where), label)
        for where, (start, end, label, *_) in fields
    ]
    if not marks or not all(start.isdigit() and end.isdigit() for _, (start, end, *_) in fields):
        return marks
    per_s = _unit(path, marks, duration_s, sample_rate)
    return [Mark(start / per_s, end / per_s, label) for start, end, label in marks]


def _esps(lines: list[tuple[str, str]]) -> list[Mark]:
    marks: list[Mark] = []
    for where, line in lines:
        end, _colour, label, *_ = [*line.split(maxsplit=2), "", ""]
        marks.append(Mark(marks[-1].end_s if marks else 0.0, number(end, where), label))
    return marks


def _unit(path: Path, marks: list[Mark], duration_s: float, sample_rate: int) -> float:
    """Whole numbers may be seconds, samples or 100 ns. The right unit fits the audio and gives audible spans."""
    last = max(mark.end_s for mark in marks)
    longest = max(mark.end_s - mark.start_s for mark in marks)
    units = {"seconds": 1, "samples": sample_rate, "HTK units": 10**7}
    fitting = [
        name
        for name, per_s in units.items()
        if last / per_s <= duration_s + END_SLACK_S and longest / per_s >= 0.02
    ]
    if len(fitting) != 1:
        problem = (
            f"fit both {' and '.join(fitting)}"
            if fitting
            else "fit neither seconds, samples nor HTK units"
        )
        raise UserError(
            f"{path.name}: its times {problem} for audio of {duration_s:g} s. Save them in seconds."
        )
    return units[fitting[0]]


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    path.write_text(
        "".join(
            f"{start:.7f} {end:.7f} {label.replace(' ', '_')}\n" for start, end, label in marks
        ),
        "utf-8",
    )
