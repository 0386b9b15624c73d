"""Acoustic measures for the page: of one clip, and of a sample of each class side by side."""

from typing import TypedDict

import numpy as np

from cryloop.explore.columns import Column
from cryloop.explore.snapshot import Snapshot
from cryloop.explore.views import infants_in_turn
from cryloop.measures.pitch import pitch_contour
from cryloop.measures.voice import MEASURES, Measures, measure_wave
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE, Span

MOST_GROUPS = 16  # values of a column that can be compared
_SAMPLE = 120  # clips measured for one comparison, shared among its groups
_LEAST_A_GROUP = 20  # clips, however many groups there are
_SHOWN = (
    "pitch_median_hz",
    "pitch_range_st",
    "hyperphonation_percent",
    "hnr_db",
    "jitter_percent",
    "shimmer_percent",
    "voiced_percent",
    "unit_s",
    "pause_s",
    "level_db",
    "duration_s",
    "melody",
)


class Voice(TypedDict):
    """One clip's measures, pitch contour and marked regions. Times count from its start."""

    measures: Measures
    pitch: list[tuple[float, float]]  # seconds and hertz of each voiced frame
    regions: list[tuple[float, float, int]]  # start, end and class


class Sample(TypedDict):
    """The measured clips that have one value of a column."""

    value: int
    rows: list[int]
    measures: list[Measures]


class Comparison(TypedDict):
    """Samples to be shown side by side."""

    about: str
    samples: list[Sample]


def shown_measures() -> list[dict[str, str]]:
    """Returns the `id`, `title`, `unit` and `meaning` of each measure that the page shows."""
    return [{"id": name, **MEASURES[name]._asdict()} for name in _SHOWN]


def voice_of(snapshot: Snapshot, row: int) -> Voice:
    """Measures one clip."""
    wave = snapshot.wave(row)
    contour = np.column_stack(pitch_contour(wave))
    first, _ = snapshot.span(row)
    return Voice(
        measures=measure_wave(wave),
        pitch=contour[np.isfinite(contour[:, 1])].round(3).tolist(),
        regions=[
            ((start - first) / RATE, (stop - first) / RATE, class_id)
            for start, stop, class_id in snapshot.regions(row)
        ],
    )


def compare(snapshot: Snapshot, column: Column, by_regions: bool) -> Comparison:
    """Measures a sample of the clips with each value of `column`, drawn evenly from infants.

    With `by_regions`, it measures the marked regions of each class instead.
    """
    if by_regions:
        reviewed = np.flatnonzero(snapshot.labels >= 0).tolist()
        marked = [(row, *region) for row in reviewed for region in snapshot.regions(row)]
        rows, starts, stops, values = np.array(marked, int).reshape(-1, 4).T
    else:
        rows, values = np.arange(len(snapshot)), np.array(column["values"])
        starts, stops = snapshot.corpus.clips["start"], snapshot.corpus.clips["stop"]
    present = np.unique(values[values >= 0])
    if "names" not in column or len(present) > MOST_GROUPS:
        raise UserError(f"Choose a column with at most {MOST_GROUPS} values.")
    if not len(present):
        raise UserError("No clip has one yet. Compare by kind of sound, or by another column.")
    size = max(_SAMPLE // len(present), _LEAST_A_GROUP)
    infants = snapshot.corpus.infants[rows]
    samples, unreadable = [], 0
    for value in present.tolist():
        sample = Sample(value=value, rows=[], measures=[])
        for at in infants_in_turn(np.flatnonzero(values == value), infants)[:size].tolist():
            row = int(rows[at])
            try:
                sample["measures"].append(
                    _measured(snapshot, row, (int(starts[at]), int(stops[at])))
                )
                sample["rows"].append(row)
            except UserError:
                unreadable += 1
        samples.append(sample)
    thing = "marked region" if by_regions else "clip"
    about = (
        f"Each dot is a {thing}: up to {size} a group, taken from each infant in turn. "
        "A box holds the middle half. This describes, and tests nothing."
    )
    if unreadable:
        about += f" The audio of {unreadable} could not be read."
    return Comparison(about=about, samples=samples)


def _measured(snapshot: Snapshot, row: int, span: Span) -> Measures:
    return snapshot.once(("measures", row, span), lambda: measure_wave(snapshot.wave(row, span)))
