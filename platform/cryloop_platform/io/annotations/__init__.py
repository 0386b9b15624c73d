"""Annotation files, in and out. A new format is one file here and one line in FORMATS."""

import importlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations import lines, raven
from cryloop_platform.io.annotations.marks import GAP, MAX_BYTES, Context, Mark, Tiers
from cryloop_platform.io.audio import END_SLACK_S
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.system.files import check_size

FORMATS = {
    "wavesurfer": ".lab",
    "audacity": ".txt",
    "praat": ".TextGrid",
    "elan": ".eaf",
    "raven": ".Table.1.selections.txt",
}
# Raven shares its last ending with Audacity, and is told apart by name or content.
SUFFIXES = {ending.lower(): name for name, ending in FORMATS.items() if name != "raven"}
_OWN_TIER = re.compile(r"labels \d+")  # cryloop's own tiers only keep overlapping spans apart


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def stem(path: Path) -> str:
    """The part of an annotation file's name that names its recording."""
    return raven.ENDING.sub("", path.name) if raven.ENDING.search(path.name) else path.stem


def is_prose(path: Path) -> bool:
    """Whether a file is notes about a recording, which a .txt may as well be."""
    return path.suffix.lower() == ".txt" and not lines.holds_spans(path)


def read(
    path: Path,
    duration_s: float,
    sample_rate: int,
    *,
    audio_name: str = "",
    tiers: Sequence[str] = (),
    matters: Callable[[str], bool] = bool,
    remarks: list[str] | None = None,
) -> list[Mark]:
    """The labelled spans of an annotation file, in order, without gaps and points.

    Args:
        path: the file, whose ending tells its format.
        duration_s: the audio's length, which no span may pass.
        sample_rate: the audio's own rate. With the length, it settles an unnamed unit of time.
        audio_name: the audio's file name, for a file that annotates several.
        tiers: the tiers to take. Default: all, unless they may be about different speakers.
        matters: whether a label will be used. Only then must its speaker be clear.
        remarks: gets a phrase for each part of the file that was not read.
    """
    check_size(path, MAX_BYTES)
    if not path.stat().st_size:
        raise UserError(f"{path.name} is empty. Remove it, or export it again.")
    context = Context(duration_s, sample_rate, audio_name, tiers, [])
    name = SUFFIXES[path.suffix.lower()]
    if name == "audacity" and raven.is_selection_table(path):
        name = "raven"
    chosen = _chosen(path, _module(name).read(path, context), tiers)
    labelled = {tier: _labelled(marks) for tier, marks in chosen.items()}
    if not tiers:
        families: dict[str, set[Mark]] = defaultdict(set)
        for tier, own in labelled.items():
            families[context.top_tiers.get(tier, tier)] |= own
        _refuse_rival_tiers(path, families, matters)
    marks = set().union(*labelled.values())
    spans = sorted(mark for mark in marks if mark.start_s != mark.end_s)
    if points := len(marks) - len(spans):
        context.remarks.append(f"points have no length, and were not read ({points})")
    for start, end, label in spans:
        if not 0 <= start < end <= duration_s + END_SLACK_S:
            raise UserError(
                f"{path.name}: {label!r} runs from {start:g} s to {end:g} s, "
                f"in audio of {duration_s:g} s."
            )
    if remarks is not None:
        remarks += context.remarks
    return spans


def _labelled(marks: list[Mark]) -> set[Mark]:
    stripped = (Mark(start, end, label.strip()) for start, end, label in marks)
    return {mark for mark in stripped if mark.label not in ("", GAP)}


def _chosen(path: Path, found: Tiers, wanted: Sequence[str]) -> Tiers:
    if not wanted or list(found) == [""]:
        return found
    keys = {normalize_key(name) for name in wanted}
    chosen = {name: marks for name, marks in found.items() if normalize_key(name) in keys}
    if not chosen:
        raise UserError(
            f"{path.name} has no tier {' or '.join(map(repr, wanted))}. "
            f"It has: {', '.join(found) or 'none'}."
        )
    return chosen


def _refuse_rival_tiers(
    path: Path, tiers: dict[str, set[Mark]], matters: Callable[[str], bool]
) -> None:
    """One label on two tiers means two speakers or two annotators. Only the user knows which."""
    if len(tiers) < 2 or all(map(_OWN_TIER.fullmatch, tiers)):
        return
    first: dict[str, tuple[str, set[tuple[float, float]]]] = {}
    for name, marks in tiers.items():
        spans = defaultdict(set)
        for start, end, label in marks:
            if start != end and matters(label):
                spans[normalize_key(label)].add((start, end))
        for label in sorted(spans):
            other, other_spans = first.setdefault(label, (name, spans[label]))
            if other_spans != spans[label]:
                raise UserError(
                    f"{path.name} marks {label!r} on the tiers {other!r} and {name!r}. "
                    "Add --tier NAME for each tier that is about the infant."
                )


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes marks in the format that the path's ending names. With none, the file says so."""
    name = "raven" if raven.ENDING.search(path.name) else SUFFIXES[path.suffix.lower()]
    _module(name).write(path, sorted(marks), duration_s)
