"""Praat's TextGrid: long, short or binary.

Praat reads its text files as a series of numbers and quoted strings, and passes over all else.
Doing the same takes any layout, and lets a file be checked against the counts that it declares.
"""

import io
import re
import struct
from pathlib import Path
from typing import Protocol

from praatio.data_classes.interval_tier import IntervalTier
from praatio.data_classes.textgrid import Textgrid

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import MAX_BYTES, Context, Mark, Tiers, named_tiers
from cryloop_platform.io.tables import number
from cryloop_platform.system.files import read_text

_BINARY = b"ooBinaryFile"
_UTF_16_FOLLOWS = 0xFFFF  # in place of a binary string's length
# A string, a comment, an index in brackets, or a word.
_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|![^\r\n]*|\[[^\]\r\n]*\]|"|[^\s"=\[!]+')
_IS_VALUE = re.compile(r'["<\d]|[+-]?[.,]?\d')


class _Values(Protocol):
    """The next value of a file. EOFError if there is none, ValueError if it is of another kind."""

    def time(self) -> float: ...
    def count(self) -> int: ...
    def text(self) -> str: ...
    def class_name(self) -> str: ...
    def exists(self) -> bool: ...
    def is_at_time(self) -> bool: ...
    def is_at_end(self) -> bool: ...


class _TextValues:
    def __init__(self, path: Path) -> None:
        self._name = path.name
        tokens = _TOKEN.findall(read_text(path, MAX_BYTES))
        self._left = [token for token in reversed(tokens) if _IS_VALUE.match(token)]

    def _next(self) -> str:
        if not self._left or self._left[-1] == '"':
            raise EOFError
        return self._left.pop()

    def time(self) -> float:
        if (token := self._next()).startswith('"'):
            raise ValueError(f"{token} stands where it declares another interval or a time")
        return number(token, self._name)

    def count(self) -> int:
        return int(self.time())

    def text(self) -> str:
        if not (token := self._next()).startswith('"'):
            raise ValueError(f"{token} stands where a text in quotes belongs")
        return token[1:-1].replace('""', '"')

    class_name = text

    def exists(self) -> bool:
        return self._next() == "<exists>"

    def is_at_time(self) -> bool:
        return bool(self._left) and not self._left[-1].startswith('"')

    def is_at_end(self) -> bool:
        return not self._left


class _BinaryValues:
    def __init__(self, content: bytes) -> None:
        self._file = io.BytesIO(content.removeprefix(_BINARY))

    def _read(self, size: int) -> bytes:
        if len(found := self._file.read(size)) < size:
            raise EOFError
        return found

    def time(self) -> float:
        return struct.unpack(">d", self._read(8))[0]

    def count(self) -> int:
        return int.from_bytes(self._read(4))

    def text(self) -> str:
        if (length := int.from_bytes(self._read(2))) != _UTF_16_FOLLOWS:
            return self._read(length).decode("latin-1")
        return self._read(2 * int.from_bytes(self._read(2))).decode("utf-16-be")

    def class_name(self) -> str:
        return self._read(self._read(1)[0]).decode("latin-1")

    def exists(self) -> bool:
        return self._read(1) != b"\0"

    def is_at_time(self) -> bool:
        return False

    def is_at_end(self) -> bool:
        return True


def read(path: Path, context: Context) -> Tiers:
    """Every tier, with the points of a point tier as marks of no length."""
    content = path.read_bytes()
    try:
        if content.startswith(_BINARY):
            return _tiers(_BinaryValues(content))
        values = _TextValues(path)
        if values.is_at_end() or not values.text().startswith("ooTextFile"):
            raise ValueError("it does not start as one")
        return _tiers(values)
    except EOFError:
        raise UserError(
            f"{path.name} is cut short: it declares more than it holds. Copy or save it again."
        ) from None
    except UserError:
        raise
    except ValueError as error:
        raise UserError(
            f"{path.name} is not a TextGrid that can be read: {error}. "
            'In Praat, choose "Save as text file".'
        ) from error


def _tiers(values: _Values) -> Tiers:
    if (kind := values.class_name()) != "TextGrid":
        raise ValueError(f"it holds a {kind}")
    values.time(), values.time()  # the grid's own start and end
    declared = values.count() if values.exists() else 0
    tiers: Tiers = {}
    # What was added by hand, with the count left as it was, is read too.
    while declared > 0 or not values.is_at_end():
        declared -= 1
        kind, name = values.class_name(), values.text()
        if kind not in ("IntervalTier", "TextTier"):
            raise ValueError(f"it has a tier of the kind {kind!r}")
        tiers.setdefault(name or "unnamed", []).extend(_marks(values, kind == "IntervalTier"))
    return tiers


def _marks(values: _Values, has_intervals: bool) -> list[Mark]:
    values.time(), values.time()  # the tier's own start and end
    declared = values.count()
    marks: list[Mark] = []
    while len(marks) < declared or values.is_at_time():
        start = values.time()
        end = values.time() if has_intervals else start
        marks.append(Mark(start, end, values.text()))
    return marks


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes the long form."""
    grid = Textgrid(0, duration_s)
    for name, tier in named_tiers(marks).items():
        grid.addTier(IntervalTier(name, [tuple(mark) for mark in tier], 0, duration_s))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
