"""Ids that may not mean what they say: two spellings of one infant, or a spreadsheet's doing."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

from cryloop_platform.io.tables import normalize_key

T = TypeVar("T", bound=Hashable)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Each pattern matches a whole id in its `normalize_key` form.
_DAMAGE = {
    "a spreadsheet's error": r"#(n/a|n\.?v\.?|[\w/¡¿]+[!?])|#+|err:\d+",
    "a missing value": r"n/a|<na>|[-?.\u2013\u2014]+",
    "a rounded number": r"\d([.,]\d+)?e\+\d+",
    "a date": rf"\d{{4}}-\d\d-\d\d( \d\d:\d\d:\d\d)?|\d\d?/\d\d?/\d{{4}}"
    rf"|\d\d?-{_MONTH}(-\d\d)?|{_MONTH}-\d\d",
}
_DAMAGE_PATTERNS = {what: re.compile(pattern) for what, pattern in _DAMAGE.items()}
_DECIMAL_ZEROS = re.compile(r"^(\d+)[.,]0+$")
_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015\u2212.,:;/\\'\"#()\[\]]+")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")


def damage(name: str) -> str | None:
    """Returns what an id looks like if a spreadsheet seems to have made it, such as "a date"."""
    folded = normalize_key(name)
    return next((what for what, found in _DAMAGE_PATTERNS.items() if found.fullmatch(folded)), None)


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Returns the groups of ids that differ only by separators, leading zeros or a final ".0".

    >>> lookalikes(["007", "N-17", "7.0", "N18", "n_017"])
    [['007', '7.0'], ['N-17', 'n_017']]
    """
    alike = defaultdict(list)
    for name in names:
        plain = _DECIMAL_ZEROS.sub(r"\1", normalize_key(name))
        # In this order N-01-02 meets N-1-2, and in the other it meets N0102.
        alike["zeros first", _SEPARATORS.sub("", _LEADING_ZEROS.sub("", plain))].append(name)
        alike["zeros last", _LEADING_ZEROS.sub("", _SEPARATORS.sub("", plain))].append(name)
    return linked_groups((group[0], name) for group in alike.values() for name in group[1:])


def linked_groups(links: Iterable[tuple[T, T]]) -> list[list[T]]:
    """Returns the groups that pairs join, directly or through others, in order of appearance."""
    neighbours = defaultdict(list)
    for first, second in links:
        neighbours[first].append(second)
        neighbours[second].append(first)
    groups, seen = [], set()
    for start in neighbours:
        if start in seen:
            continue
        seen.add(start)
        group = [start]
        for member in group:  # grows while it is read
            new = [other for other in dict.fromkeys(neighbours[member]) if other not in seen]
            seen.update(new)
            group += new
        groups.append(group)
    return groups
