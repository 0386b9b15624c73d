"""Measures by infant and by class."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from cryloop_platform.ingest.label_map import normalize_label
from cryloop_platform.io.tables import normalize_key

Rows = list[dict[str, Any]]


def by_infant(rows: Rows, measures: Sequence[str]) -> Rows:
    """Returns a row for each infant and label, with the medians over its `count` rows."""
    groups = _grouped(rows, lambda row: (normalize_key(row["infant"]), _label(row)))
    return [_summary(own, ("infant", "label", "split"), measures) for own in groups]


def by_label(rows: Rows, measures: Sequence[str]) -> Rows:
    """Returns a row for each label, with the medians over its `count` rows.

    Test infants are left out: a look at their classes could steer a choice.
    """
    groups = _grouped([row for row in rows if row["split"] != "test"], _label)
    summaries = [_summary(own, ("label",), measures) for own in groups]
    return sorted(summaries, key=lambda row: (not row["label"], row["label"]))


def _label(row: dict[str, Any]) -> str:
    return normalize_label(row["label"])


def _grouped(rows: Rows, key: Callable[[dict[str, Any]], Hashable]) -> Iterable[Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups.values()


def _summary(rows: Rows, names: Sequence[str], measures: Sequence[str]) -> dict[str, Any]:
    typical = {name: _typical([row[name] for row in rows]) for name in measures}
    return {name: rows[0][name] for name in names} | {"count": len(rows)} | typical


def _typical(values: list[Any]) -> float | str | None:
    """Returns the median of the numbers, or the commonest word. Gaps are passed over."""
    if not (known := [value for value in values if value is not None]):
        return None
    if isinstance(known[0], str):
        return statistics.mode(known)
    return round(float(statistics.median(known)), 3)
