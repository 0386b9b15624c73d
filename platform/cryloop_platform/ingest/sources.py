"""A manifest or a folder, as rows that each name a file and its infant."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from cryloop_platform.errors import UserError
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.tables import TableRow, normalize_key, number, read_table

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_COLUMNS = {"path", "infant", "label", "split", "start", "end"}
_HOW_TO_NAME_INFANTS = (
    "--infant-from folder (a folder an infant), --infant-from 'REGEX' (its first group, from the file name), "
    "or --infant-from file (each file is another infant)"
)


@dataclass(frozen=True)
class Row:
    where: str
    path: Path
    infant: str
    label: str = ""
    split: str = ""
    span_s: tuple[float, float] | None = None
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def read_source(
    source: Path, infant_from: str | None = None, label_from: str | None = None
) -> tuple[list[Row], list[Skipped]]:
    if not source.exists():
        raise UserError(f"There is no file or folder {source}.")
    source = Path(os.path.normpath(source.absolute()))
    if is_manifest(source):
        return [
            _manifest_row(row, source.parent, infant_from, label_from)
            for row in read_table(source, "path")
        ], []
    if infant_from is None:
        raise UserError(f"cryloop never guesses who was recorded. Add {_HOW_TO_NAME_INFANTS}.")
    files, skipped = audio_files(source)
    root = source if source.is_dir() else source.parent
    rows = []
    for path in files:
        relative = PurePosixPath(root.name, path.relative_to(root).as_posix())
        if infant := _by_rule(infant_from, relative):
            rows.append(
                Row(path.name, path, infant, _by_rule(label_from, relative) if label_from else "")
            )
        else:
            skipped.append(
                Skipped(str(path), f"--infant-from {infant_from} finds no infant in its name")
            )
    if not rows:
        raise UserError(
            f"No audio in {source} could be taken"
            + (f": {skipped[-1].path}: {skipped[-1].reason}." if skipped else ".")
        )
    if infant_from == "folder":
        _refuse_nested(rows, root)
    return rows, skipped


def listed_audio(
    source: Path, infant_from: str | None = None, needs_infants: bool = False
) -> tuple[list[tuple[Path, str]], list[Skipped]]:
    """Each file once, with its infant where that is needed. A manifest's spans and labels play no part."""
    rows, skipped = read_source(source, infant_from if needs_infants else "file")
    return list({row.path: row.infant for row in rows}.items()), skipped


def is_manifest(source: Path) -> bool:
    return source.is_file() and source.suffix.lower() not in audio.SUFFIXES


def audio_files(source: Path) -> tuple[list[Path], list[Skipped]]:
    """The audio below a folder, and the other files that someone may have taken for audio."""
    if source.is_file():
        return [source], []
    files, skipped, seen = [], [], set()
    for folder, children, names in os.walk(source, followlinks=True):
        real = Path(folder).resolve()
        # A project's own excerpts are no recordings.
        if real in seen or ("cryloop.yaml" in names and Path(folder) != source):
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(name for name in children if _is_wanted(name))
        for path in (Path(folder, name) for name in sorted(names) if _is_wanted(name)):
            if str(path).encode(errors="replace").decode() != str(path):
                skipped.append(
                    Skipped(
                        str(path).encode(errors="replace").decode(),
                        "its name is not UTF-8; rename it",
                    )
                )
            elif path.suffix.lower() in audio.SUFFIXES:
                files.append(path)
            elif path.suffix.lower() not in annotations.SUFFIXES and not path.name.startswith(
                "cryloop."
            ):
                skipped.append(Skipped(str(path), "not an audio file"))
    return files, skipped


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def _by_rule(rule: str, path: PurePosixPath) -> str:
    """`path` starts with the source's own folder. A pattern with a slash sees the path below that, else the name."""
    below = PurePosixPath(*path.parts[1:])
    if rule == "folder":
        return path.parent.name
    if rule == "file":
        return str(below.with_suffix(""))
    try:
        match = re.search(rule, str(below) if "/" in rule else path.name)
    except re.error as error:
        raise UserError(
            f"{rule!r} is not folder, file or a regular expression: {error}."
        ) from error
    return (match[1 if match.re.groups else 0] or "").strip() if match else ""


def _refuse_nested(rows: list[Row], root: Path) -> None:
    """In baby/day/file.wav the nearest folder is no infant, and taking it for one would leak."""
    above = {
        tuple(
            p
            for p in row.path.relative_to(root).parts[:-2]
            if normalize_key(p) != normalize_key(row.label)
        )
        for row in rows
    }
    if len(above) > 1:
        raise UserError(
            "Folders are nested, so any of them may be the infant. "
            "Say which: --infant-from '^([^/]+)/' for the top one, or --infant-from '([^/]+)/[^/]+$' for the nearest."
        )


def _manifest_row(
    row: TableRow, folder: Path, infant_from: str | None, label_from: str | None
) -> Row:
    cells = row.cells
    if not cells["path"]:
        raise UserError(f"{row.where} has no path.")
    typed = cells["path"].replace("\\", "/")
    if "://" in typed:
        raise UserError(
            f"{row.where}: cryloop reads files on this machine and fetches no address. Download the audio first."
        )
    relative = PurePosixPath(folder.name or "_", typed.lstrip("/"))
    if "infant" not in cells and infant_from is None:
        raise UserError(f"The manifest has no column 'infant'. Add one, or {_HOW_TO_NAME_INFANTS}.")
    if not (
        infant := cells.get("infant") or (_by_rule(infant_from, relative) if infant_from else "")
    ):
        raise UserError(f"{row.where} names no infant.")
    if (split := normalize_key(cells.get("split", ""))) not in ("", "train", "test"):
        raise UserError(
            f"{row.where}: the split is {cells['split']!r}, and must be train, test or empty."
        )
    label = cells.get("label") or (_by_rule(label_from, relative) if label_from else "")
    metadata = {name: cell for name, cell in cells.items() if name not in _COLUMNS and cell}
    return Row(row.where, _located(folder, typed), infant, label, split, _span(row), metadata)


def _located(folder: Path, typed: str) -> Path:
    """macOS writes an accent as two characters, and most other systems as one."""
    spellings = [
        Path(os.path.normpath(folder / unicodedata.normalize(form, typed)))
        for form in ("NFC", "NFD")
    ]
    return spellings[1] if spellings[0] != spellings[1] and spellings[1].exists() else spellings[0]


def _span(row: TableRow) -> tuple[float, float] | None:
    start, end = row.cells.get("start"), row.cells.get("end")
    if not start and not end:
        return None
    if not start or not end:
        raise UserError(f"{row.where} needs both start and end, in seconds, or neither.")
    span = number(start, row.where), number(end, row.where)
    if not 0 <= span[0] <= span[1]:
        raise UserError(f"{row.where}: a span cannot run from {start} s to {end} s.")
    return span
