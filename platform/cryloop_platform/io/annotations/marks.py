"""A labelled span, as every annotation format holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_BYTES = 64 * 2**20
GAP = "-"  # the label of a stretch that has none


class Mark(NamedTuple):
    """A span of a recording with its label. Equal times make it a point."""

    start_s: float
    end_s: float
    label: str


Tiers = dict[str, list[Mark]]  # by name; a format without tiers has one, named ""


@dataclass(frozen=True)
class Context:
    """What a reader may need to know beyond its file."""

    duration_s: float  # of the audio
    sample_rate: int
    audio_name: str
    tiers: Sequence[str]  # those that the user chose, if any
    remarks: list[str]  # gets a phrase for whatever is not read
    # Gets, for a tier that depends on another, the topmost one: they are about one speaker.
    top_tiers: dict[str, str] = field(default_factory=dict)


def in_tiers(marks: list[Mark]) -> list[list[Mark]]:
    """As few tiers as hold the marks with no overlap inside one."""
    tiers: list[list[Mark]] = [[]]
    for mark in sorted(marks):
        tier = next((tier for tier in tiers if not tier or tier[-1].end_s <= mark.start_s), None)
        if tier is None:
            tiers.append([mark])
        else:
            tier.append(mark)
    return tiers


def named_tiers(marks: list[Mark]) -> Tiers:
    """The tiers of a file that cryloop writes."""
    return {f"labels {position}": tier for position, tier in enumerate(in_tiers(marks), 1)}
