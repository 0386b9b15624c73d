"""A labelled span, as every annotation format holds it."""

from typing import NamedTuple

MAX_BYTES = 64 * 2**20
END_SLACK_S = 0.1  # decoders disagree about a compressed file's length by a frame or two


class Mark(NamedTuple):
    start_s: float
    end_s: float
    label: str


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
