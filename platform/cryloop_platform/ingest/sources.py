"""A manifest or a folder, as rows that each name a file and its infant."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.id_rules import HOW_TO_NAME_INFANTS, apply_rule, check_folders
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.tables import TableRow, normalize_key, number, read_table

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_COLUMNS = {"path", "infant", "label", "split", "start", "end"}


@dataclass(frozen=True)
class Row:
    where: str
    path: Path
    infant: str
    label: str = ""
    split: str = ""
    span_s: tuple[float, float] | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    is_id_a_path: bool = False  # from the rule "file", so its spelling is nobody's mistake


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
        table = read_table(source, "path")
        rows = [_manifest_row(row, source.parent, infant_from, label_from) for row in table]
        if infant_from == "folder":
            by_rule = (
                (row.path, row.label)
                for row, typed in zip(rows, table, strict=True)
                if not typed.cells.get("infant")
            )
            check_folders(by_rule, source.parent)
        return rows, []
    if infant_from is None:
        raise UserError(f"cryloop never guesses who was recorded. Add {HOW_TO_NAME_INFANTS}.")
    files, skipped = audio_files(source)
    root = source if source.is_dir() else source.parent
    rows = []
    for path in files:
        relative = PurePosixPath(root.name, path.relative_to(root).as_posix())
        if infant := apply_rule(infant_from, relative):
            label = apply_rule(label_from, relative) if label_from else ""
            rows.append(Row(path.name, path, infant, label, is_id_a_path=infant_from == "file"))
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
        check_folders(((row.path, row.label) for row in rows), root)
    return rows, skipped


def listed_audio(
    source: Path, infant_from: str | None = None, needs_infants: bool = False
) -> tuple[list[tuple[Path, str]], list[Skipped]]:
    """Returns each file once, with its infant if that is needed, and the files passed over."""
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


def _manifest_row(
    row: TableRow, folder: Path, infant_from: str | None, label_from: str | None
) -> Row:
    cells = row.cells
    if not cells["path"]:
        raise UserError(f"{row.where} has no path.")
    typed = cells["path"].replace("\\", "/")
    if "://" in typed:
        raise UserError(
            f"{row.where}: cryloop reads files on this machine and fetches no address. "
            "Download the audio first."
        )
    relative = PurePosixPath(folder.name or "_", typed.lstrip("/"))
    if "infant" not in cells and infant_from is None:
        raise UserError(f"The manifest has no column 'infant'. Add one, or {HOW_TO_NAME_INFANTS}.")
    if not (
        infant := cells.get("infant") or (apply_rule(infant_from, relative) if infant_from else "")
    ):
        raise UserError(f"{row.where} names no infant.")
    if (split := normalize_key(cells.get("split", ""))) not in ("", "train", "test"):
        raise UserError(
            f"{row.where}: the split is {cells['split']!r}, and must be train, test or empty."
        )
    label = cells.get("label") or (apply_rule(label_from, relative) if label_from else "")
    metadata = {name: cell for name, cell in cells.items() if name not in _COLUMNS and cell}
    is_id_a_path = infant_from == "file" and not cells.get("infant")
    path = _located(folder, typed)
    return Row(row.where, path, infant, label, split, _span(row), metadata, is_id_a_path)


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
