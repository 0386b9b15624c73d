"""The text of one cell: how it is compared, and how it is read as a number or a time."""

import re
import unicodedata

from cryloop_platform.errors import UserError

_INVISIBLE = re.compile(r"[\x00\xad\u200b-\u200f\u2060\ufeff]")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")  # [h:]m:s
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_LARGEST = 1e100


def normalize_key(text: str) -> str:
    """How ids, labels and headers are compared: without case, stray spaces or invisible signs."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split()).casefold()


def number(text: str, where: str) -> float:
    """A number typed with a decimal point or a decimal comma. `where` starts the error."""
    if NUMBER.fullmatch(text.strip()) and abs(value := float(text.replace(",", "."))) < _LARGEST:
        return value
    raise UserError(f"{where}: {text!r} is not a plain number, such as 12.5.")


def seconds(text: str, where: str, unit_s: float = 1, is_comma_separated: bool = False) -> float:
    """A time typed as mm:ss, as h:mm:ss, or as a number of units that each last `unit_s`.

    In milliseconds, and in a comma-separated file, 1,500 is as likely to be 1500 as 1.5.
    """
    text = text.strip()
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + number(clock[3], where)
    if not NUMBER.fullmatch(text):
        raise UserError(f"{where}: {text!r} is not a plain number, such as 12.5, or mm:ss.")
    if (unit_s < 1 or is_comma_separated) and _GROUPED.fullmatch(text):
        raise UserError(
            f"{where}: the comma in {text!r} may mark decimals or thousands. Write it without one."
        )
    return number(text, where) * unit_s
