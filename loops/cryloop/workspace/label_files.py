"""Writes labelled spans to files, in place of cryloop's earlier ones and never of a person's."""

import csv
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from cryloop.workspace.core import Workspace
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io import annotations
from cryloop_platform.io.annotations.marks import Mark
from cryloop_platform.io.tables import write_table
from cryloop_platform.store.records import Recording
from cryloop_platform.system.files import atomic_write, file_hash

SPAN_COLUMNS = ("path", "start", "end", "label")
# With each infant and its split, so that a test infant stays one in the next project.
MANIFEST_COLUMNS = (*SPAN_COLUMNS, "infant", "split")

_LEDGER = ".cryloop-written"
_WORKBOOKS = (".xlsx", ".xls", ".ods")  # no program would open CSV text under such a name


class _Written:
    """The hashes of what cryloop wrote in a folder. Any other file may hold an expert's work."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _LEDGER
        self._hashes = set(self._path.read_text().split()) if self._path.exists() else set()

    def __contains__(self, digest: str) -> bool:
        return digest in self._hashes

    def add(self, digest: str) -> None:
        if digest not in self._hashes:
            self._hashes.add(digest)
            with self._path.open("a") as lines:
                lines.write(f"{digest}\n")

    def may_replace(self, path: Path) -> bool:
        """Returns whether a file is missing, empty, or just as cryloop wrote it."""
        return not path.exists() or not path.stat().st_size or file_hash(path) in self


def _refusal(path: Path) -> UserError:
    return UserError(
        f"{path} is no earlier result of this command, or was changed by someone else, "
        "so it stays. Name another place with --out."
    )


def is_export(workspace: Workspace, path: Path) -> bool:
    """Returns whether a project has ever exported to this path."""
    noted = (workspace.folder / export for export in workspace.store.facts.exports)
    return path.resolve() in map(Path.resolve, noted)


def check_format(out: Path, format: str) -> None:
    """Refuses an unknown format, a workbook's name, and a file for a folder or the reverse."""
    if format != "csv" and format not in annotations.FORMATS:
        raise unknown("format", format, ["csv", *annotations.FORMATS])
    if format == "csv" and out.is_dir():
        raise UserError(f"{out} is a folder. Name a file with --out.")
    if format == "csv" and out.suffix.lower() in _WORKBOOKS:
        raise UserError(f"cryloop writes CSV, which a spreadsheet opens. Name it {out.stem}.csv.")
    if format != "csv" and out.is_file():
        raise UserError(f"{out} is a file. Name a folder with --out.")


def check_destination(out: Path, format: str) -> None:
    """Refuses, before any long work, a place that could not be written."""
    check_format(out, format)
    if format == "csv" and not _Written(out.parent).may_replace(out):
        raise _refusal(out)


def write_csv(
    out: Path, header: Sequence[str], rows: Iterable[Sequence[object]], may_extend: bool = False
) -> None:
    """Writes a table, unless a file is there that cryloop did not write as it is.

    With `may_extend`, it also replaces a file all of whose lines the new one has.
    """
    written = _Written(out.parent)
    with atomic_write(out) as partial:
        write_table(partial, header, rows)
        if not written.may_replace(out) and not (may_extend and _lines(out) <= _lines(partial)):
            raise _refusal(out)
        written.add(file_hash(partial))


def rewrite_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Replaces a table with these raw rows. If it was cryloop's, a later export may replace it."""
    written = _Written(path.parent)
    with atomic_write(path) as partial:
        with partial.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        if file_hash(path) in written:
            written.add(file_hash(partial))


def remove_annotations(out: Path, recordings: Iterable[Path]) -> None:
    """Deletes the recordings' annotation files from a folder, if they are as cryloop wrote them."""
    written = _Written(out)
    for recording in recordings:
        for depth in range(len(recording.parts) - 1):
            folder = out.joinpath(*_last_parts(recording.parent, depth))
            names = product((recording.stem, recording.name), annotations.FORMATS.values())
            for target in (folder / f"{name}{suffix}" for name, suffix in names):
                if target.is_file() and file_hash(target) in written:
                    target.unlink()
                    with suppress(OSError):  # a folder that is left empty may bear the name
                        os.removedirs(folder)


def _lines(path: Path) -> set[bytes]:
    return set(path.read_bytes().splitlines())


def manifest_rows(
    workspace: Workspace, marks: Mapping[Recording, list[Mark]]
) -> list[tuple[object, ...]]:
    """Returns a row of `MANIFEST_COLUMNS` for each mark, by path and then by time."""
    infants = {infant.id: infant for infant in workspace.store.infants.all()}
    rows: list[tuple[object, ...]] = []
    for recording in sorted(marks, key=lambda recording: str(recording.path)):
        infant = infants[recording.infant]
        path = str(recording.path)
        rows += [(path, *mark, infant.name, infant.split) for mark in sorted(marks[recording])]
    return rows


def write_annotations(
    out: Path,
    format: str,
    files: Sequence[tuple[Path, float, list[Mark]]],
    others: Sequence[Path] = (),
    owner: str = "",
) -> list[Path]:
    """Writes an annotation file for each recording, and returns the stale ones that it removed.

    Args:
        files: each recording's path, its length in seconds, and its marks.
        others: recordings that get no file, and lose one that cryloop wrote before.
        owner: a project's id. The files that it wrote here before, and not now, go too.
    """
    suffix = annotations.FORMATS[format]
    names = _names(list(dict.fromkeys([*(path for path, *_ in files), *others])))
    targets = {path: out / f"{name}{suffix}" for path, name in names.items()}
    planned = {targets[path]: (marks, duration_s) for path, duration_s, marks in files}
    written = _Written(out)

    def place(target: Path) -> str:
        name = f"{owner} {target.relative_to(out).as_posix()}"
        return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]

    for target in planned:
        if not written.may_replace(target):
            raise _refusal(target)
    named = set(targets.values())
    stale = [
        target
        for target in sorted(out.rglob(f"*{suffix}"))
        if target not in planned
        and (target in named or place(target) in written)
        and file_hash(target) in written
    ]
    out.mkdir(parents=True, exist_ok=True)
    for target, (marks, duration_s) in planned.items():
        with atomic_write(target) as partial:
            annotations.write(partial, marks, duration_s)
            written.add(file_hash(partial))
            if owner:
                written.add(place(target))
    for target in stale:
        target.unlink()
    return stale


def _names(recordings: Sequence[Path]) -> dict[Path, Path]:
    """Names files as the audio is. Namesakes go into as many folders as tell them apart."""
    namesakes, names = defaultdict(list), {}
    for path in recordings:
        namesakes[path.stem.casefold()].append(path)
    for paths in namesakes.values():
        folders = Counter(path.parent for path in paths)
        depth = 0
        while len({_last_parts(folder, depth) for folder in folders}) < len(folders):
            depth += 1
        for path in paths:
            parts = [part for part in _last_parts(path.parent, depth) if part != path.anchor]
            names[path] = Path(*parts, path.name if folders[path.parent] > 1 else path.stem)
    return names


def _last_parts(folder: Path, count: int) -> tuple[str, ...]:
    return folder.parts[-count:] if count else ()
