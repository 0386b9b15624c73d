"""Annotation files, in and out. A new format is one file here and one line in FORMATS."""

import importlib
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import END_SLACK_S, MAX_BYTES, Mark
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.system.files import read_text

FORMATS = {"wavesurfer": ".lab", "audacity": ".txt", "praat": ".TextGrid", "elan": ".eaf"}
SUFFIXES = {suffix.lower(): name for name, suffix in FORMATS.items()}
_GAPS = ("", "-")


def _format(path: Path) -> ModuleType:
    return importlib.import_module(f"{__name__}.{SUFFIXES[path.suffix.lower()]}")


def read(path: Path, duration_s: float, sample_rate: int) -> list[Mark]:
    """The labelled spans, in order, without gaps and points. The audio's length and rate settle the unit."""
    if not path.stat().st_size:
        raise UserError(f"{path.name} is empty. Remove it, or export it again.")
    marks = {
        mark._replace(label=mark.label.strip())
        for mark in _format(path).read(path, duration_s, sample_rate)
    }
    spans = sorted(mark for mark in marks if mark.label not in _GAPS and mark.start_s != mark.end_s)
    for start, end, label in spans:
        if not 0 <= start < end <= duration_s + END_SLACK_S:
            raise UserError(
                f"{path.name}: {label!r} runs from {start:g} s to {end:g} s, in audio of {duration_s:g} s."
            )
    return spans


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    _format(path).write(path, sorted(marks), duration_s)


class Finder:
    """Finds a recording's annotation file by its name: below `folder` if there is one, else beside the audio."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise UserError(f"There is no folder {folder}.")
        self._given = None if folder is None else _by_stem(folder.rglob("*"))
        self._beside: dict[Path, dict[str, list[Path]]] = {}

    def find(self, recording: Path) -> Path | None:
        if (index := self._given) is None:
            if recording.parent not in self._beside:
                self._beside[recording.parent] = _by_stem(recording.parent.iterdir())
            index = self._beside[recording.parent]
        found = index.get(normalize_key(recording.stem)) or index.get(
            normalize_key(recording.name), []
        )
        found = [path for path in found if self._given is not None or not _is_prose(path)]
        if len(found) > 1:
            found = [path for path in found if path.parent.name == recording.parent.name] or found
        if len(found) > 1:
            raise UserError(f"both {found[0]} and {found[1]} annotate it; keep one")
        return found[0] if found else None


def _is_prose(path: Path) -> bool:
    """A .txt beside a recording may as well be notes about it."""
    return path.suffix.lower() == ".txt" and not (
        path.stat().st_size and re.match(r'\s*"?[\d.,]+"?\s+"?\d', read_text(path, MAX_BYTES))
    )


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in sorted(paths):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            index[normalize_key(path.stem)].append(path)
    return index
