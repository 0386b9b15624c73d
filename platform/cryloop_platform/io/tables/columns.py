"""Which of a table's headers stands for which of cryloop's columns."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables.cells import normalize_key

_UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "mm ss", "hh mm ss"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_UNIT = rf"(?: (?:in )?({'|'.join(_UNITS_S)}))?"
# Patterns for the words of a header. Where several headers fit, an earlier pattern wins.
USUAL_NAMES = {
    "path": [
        "(audio|wav|sound|file|recording|relative|full) ?(file)? ?path",
        "(audio|wav|sound)? ?file ?(name)?",
        "audio|wav|recording",
    ],
    "infant": [
        "subject",
        "(infant|baby|subject|patient|participant|child|speaker) ?(id|code|number|no)",
        "baby|patient|participant|child|speaker",
    ],
    "label": ["labels|class|class ?(name|label)", "annotation"],
    "split": ["set|subset|partition|data ?split|train ?test"],
    "start": [f"(?:(?:start|begin|onset)(?: ?time)?|t ?start|[xt] ?min){_UNIT}"],
    "end": [f"(?:(?:end|stop|offset)(?: ?time)?|t ?end|[xt] ?max){_UNIT}"],
    "duration": [f"(?:duration|dur){_UNIT}"],
}
Columns = Mapping[str, str]  # from one of cryloop's columns to the user's header; "" for none


@dataclass(frozen=True)
class Header:
    """A row of headers, as understood."""

    cells: list[str]  # as typed
    names: list[str]  # cryloop's name for a column that it knows, else the normalised header
    typed: dict[str, str]  # for each column that it knows, the header as the user typed it
    units_s: dict[str, float]  # for each column that it knows, the seconds in the header's unit
    rivals: dict[str, list[str]]  # columns that several headers may stand for


def parse_columns(options: Iterable[str]) -> dict[str, str]:
    """The mapping that `--column NAME=HEADER` options give."""
    columns = {}
    for option in options:
        name, equals, header = option.partition("=")
        if not equals:
            raise UserError(f"--column takes NAME=HEADER, such as infant=Code, not {option!r}.")
        columns[normalize_key(name)] = header.strip()
    return columns


def check_columns(columns: Columns) -> None:
    """Refuses a mapping for a column that cryloop does not have, or one header used twice."""
    for name in columns:
        if name not in USUAL_NAMES:
            raise unknown("column", name, USUAL_NAMES)
    headers = [normalize_key(header) for header in columns.values() if header]
    if len(set(headers)) < len(headers):
        raise UserError("--column gives one header to two columns. Give each its own.")


def understand(cells: Sequence[str], usual: Collection[str], columns: Columns) -> Header:
    """Reads a row as headers. The columns in `usual` are also found under their usual names."""
    keys = [normalize_key(cell) for cell in cells]
    words = [" ".join(re.findall(r"[^\W_]+", key)) for key in keys]
    places = {
        name: keys.index(normalize_key(header))
        for name, header in columns.items()
        if header and normalize_key(header) in keys
    }
    rivals = {}
    for name, patterns in USUAL_NAMES.items():
        if name in columns:
            continue
        # `subject` is the second name of `infant`, and no guess.
        exact = [name, "subject"] if name == "infant" else [name]
        for pattern in [*exact, *patterns] if name in usual else exact:
            fitting = [
                place
                for place, text in enumerate(words)
                if place not in places.values() and re.fullmatch(pattern, text)
            ]
            if len({keys[place] for place in fitting}) > 1:
                rivals[name] = [cells[place] for place in fitting]
            if fitting:
                places[name] = fitting[0]
                break
    _settle_times(places, words, columns)
    # A header that bears the name of a column and does not stand for it is the user's own.
    names = [
        f"{key} (own)" if key in USUAL_NAMES and (key in columns or key in places) else key
        for key in keys
    ]
    for name, place in places.items():
        names = [name if key == keys[place] else old for key, old in zip(keys, names, strict=True)]
    return Header(
        list(cells),
        names,
        {name: cells[place].strip() for name, place in places.items()},
        {name: _unit_s(words[place]) for name, place in places.items()},
        {name: headers for name, headers in rivals.items() if name in places},
    )


def _settle_times(places: dict[str, int], words: list[str], columns: Columns) -> None:
    """Keeps the time columns that together make a span."""
    # Speech toolkits call the start `offset`, where phoneticians mean the end by it.
    is_offset = "end" in places and words[places["end"]].startswith("offset")
    if is_offset and "duration" in places and "start" not in places and "end" not in columns:
        places["start"] = places.pop("end")
    if "end" in places or "start" not in places:
        places.pop("duration", None)


def _unit_s(words: str) -> float:
    unit = re.fullmatch(rf".*?{_UNIT}", words)
    is_minimum = words in ("x min", "t min")
    return _UNITS_S[unit[1]] if unit and unit[1] and not is_minimum else 1.0


def check_header(path: object, header: Header, columns: Columns) -> None:
    """Refuses headers that leave open what a column is."""
    for name, typed in columns.items():
        if typed and name not in header.typed:
            raise UserError(
                f"{path} has no column {typed!r}, which --column names. "
                f"It has: {', '.join(filter(None, header.cells))}."
            )
    for name, (first, second, *_) in header.rivals.items():
        raise UserError(
            f"{path}: both {first!r} and {second!r} may be the {name}. "
            f'Say which, as in --column "{name}={first}".'
        )
    if twice := [name for name in header.names if name and header.names.count(name) > 1]:
        raise UserError(f"{path} has two columns called {twice[0]!r}. Rename one.")
