"""Arithmetic on spans of samples, and on the regions in them."""

from collections.abc import Iterable

import numpy as np

from cryloop_platform.io.audio import Span
from cryloop_platform.store.records import Region


def joined(spans: Iterable[Span]) -> list[Span]:
    """Returns spans in order, with those that touch or overlap made one."""
    result: list[Span] = []
    for start, stop in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(result[-1][1], stop))
        else:
            result.append((start, stop))
    return result


def without(span: Span, holes: Iterable[Span]) -> list[Span]:
    """Returns the parts of a span that lie in none of the holes."""
    start, stop = span
    parts = []
    for hole_start, hole_stop in joined(holes):
        if start < min(hole_start, stop):
            parts.append((start, min(hole_start, stop)))
        start = max(start, hole_stop)
    return [*parts, (start, stop)] if start < stop else parts


def regions_within(span: Span, regions: Iterable[Region]) -> tuple[Region, ...]:
    """Returns the parts of regions that lie in a span, in order."""
    parts = {
        Region(max(start, span[0]), min(stop, span[1]), class_id)
        for start, stop, class_id in regions
    }
    return tuple(sorted(part for part in parts if part.start < part.stop))


def mostly_within(starts: np.ndarray, stops: np.ndarray, span: Span) -> np.ndarray:
    """Returns whether more than half of each clip lies in a span."""
    overlap = np.minimum(stops, span[1]) - np.maximum(starts, span[0])
    return 2 * overlap > stops - starts


class SpanIndex:
    """Finds clips by their place in a recording. `clips` has one `CLIP` row for each."""

    def __init__(self, clips: np.ndarray) -> None:
        self._starts, self._stops = clips["start"], clips["stop"]
        twice_middles = self._starts + self._stops
        self._rows = np.lexsort((twice_middles, clips["recording"]))
        self._twice_middles = twice_middles[self._rows]
        recordings, firsts, counts = np.unique(
            clips["recording"][self._rows], return_index=True, return_counts=True
        )
        self._slices = {
            recording: slice(first, first + count)
            for recording, first, count in np.stack([recordings, firsts, counts], 1).tolist()
        }

    def rows(self, recording: int, span: Span) -> np.ndarray:
        """Returns the row of the clip that is the span, or else of those mostly within it."""
        own = self._slices.get(recording, slice(0))
        rows, twice_middles = self._rows[own], self._twice_middles[own]
        start, stop = span
        first, last = twice_middles.searchsorted([start + stop, start + stop + 1])
        for at in range(first, last):
            if self._starts[rows[at]] == start:
                return rows[at : at + 1]
        # A clip that is mostly within a span has its middle there.
        first, last = twice_middles.searchsorted([2 * start, 2 * stop])
        near = rows[first:last]
        return near[mostly_within(self._starts[near], self._stops[near], span)]
