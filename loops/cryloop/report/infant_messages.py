"""Who was recorded, in words, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

_EXAMPLES = 4  # infants that `ingest` shows with their files
_LISTED = 20  # repeats and changes of id that it lists

Rows = Sequence[Mapping[str, Any]]


def summary(rows: Rows) -> list[str]:
    """Returns what an ingest made of the files, so that a wrong rule shows at once."""
    if not rows:
        return []
    clips = [row["clips"] for row in rows]
    spread = f"{min(clips):,}"
    if min(clips) != max(clips):
        spread += f" to {max(clips):,} (median {sorted(clips)[(len(clips) - 1) // 2]:,})"
    tested = sum(row["split"] == "test" for row in rows)
    lines = [f"Infants: {len(rows):,}, of which {tested:,} for testing. Clips for each: {spread}."]
    lines += [f"  {row['infant']}: {', '.join(row['examples'])}" for row in rows[:_EXAMPLES]]
    if len(rows) > _EXAMPLES:
        lines.append("  ... `cryloop infants` lists them all.")
    if len(rows) > 1 and all(row["recordings"] == 1 for row in rows):
        lines.append("Each infant has one file. If that is wrong, mend the ids and ingest again.")
    return lines


def reassigned(rows: Rows) -> list[str]:
    """Returns a line for each id whose recordings went to another."""
    lines = [
        f"  {row['recordings']:,} of {row['old']} to {row['new']}" for row in rows[:_LISTED]
    ] + _more(len(rows) - _LISTED)
    return ["Recordings changed their infant, and kept their answers:", *lines] if rows else []


def repeats(rows: Rows, most: int | None = _LISTED) -> list[str]:
    """Returns a line for each pair of files that hold one sound under two ids."""
    if not rows:
        return []
    lines = ["The same sound is under two ids. If they are one infant, give them one id:"]
    for row in rows[:most]:
        files = [f"{path} ({id_})" for path, id_ in zip(row["paths"], row["infants"], strict=True)]
        lines.append(f"  {' and '.join(files)}")
        if row["left_out"]:
            lines.append(f"    {row['left_out']} is left out, since its infant is a test infant.")
    return lines + _more(len(rows) - len(rows[:most]))


def marked(rounds: Sequence[int]) -> list[str]:
    """Returns a line on the rounds that were scored on what they had trained on."""
    if not rounds:
        return []
    which = f"round {rounds[0]}" if len(rounds) == 1 else f"rounds {rounds[0]} to {rounds[-1]}"
    return [
        f"The scores of {which} are withdrawn: an infant or a sound was in both splits. "
        "Only a later model is scored or exported; `cryloop train` makes one."
    ]


def _more(count: int) -> list[str]:
    return [f"  ... and {count:,} more; --json lists them all."] if count > 0 else []
