"""A manifest or a folder, as rows that each name a file and its infant."""

import os
from pathlib import Path, PurePosixPath

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.id_rules import HOW_TO_NAME_INFANTS, apply_rule, check_folders
from cryloop_platform.ingest.manifest import read_manifest
from cryloop_platform.ingest.rows import Row, Skipped
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.tables import Columns
from cryloop_platform.io.tables.frames import MemoryTable, Table

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


def read_source(
    source: Table,
    infant_from: str | None = None,
    label_from: str | None = None,
    columns: Columns | None = None,
    remarks: list[Skipped] | None = None,
) -> tuple[list[Row], list[Skipped]]:
    """Returns the rows of a manifest, a folder or one audio file, and the files passed over.

    Args:
        source: Where the audio is listed or lies.
        infant_from: "folder", "file" or a pattern, for rows that name no infant.
        label_from: The same for labels.
        columns: A manifest's own headers, such as {"infant": "Code"}.
        remarks: Gets an entry for each part of a manifest that was not read.
    """
    if isinstance(source, Path):
        if not source.exists():
            raise UserError(f"There is no file or folder {source}.")
        source = Path(os.path.normpath(source.absolute()))
        if not is_manifest(source):
            return _folder_rows(source, infant_from, label_from)
    unread: list[str] = []
    rows = read_manifest(source, infant_from, label_from, columns or {}, unread)
    if remarks is not None:
        remarks += [Skipped(str(source), reason) for reason in unread]
    return rows, []


def _folder_rows(
    source: Path, infant_from: str | None, label_from: str | None
) -> tuple[list[Row], list[Skipped]]:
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
        example = f": {skipped[-1].path}: {skipped[-1].reason}" if skipped else ""
        raise UserError(f"No audio in {source} could be taken{example}.")
    if infant_from == "folder":
        check_folders(((row.path, row.label) for row in rows), root)
    return rows, skipped


def listed_audio(
    source: Table,
    infant_from: str | None = None,
    needs_infants: bool = False,
    columns: Columns | None = None,
    remarks: list[Skipped] | None = None,
) -> tuple[list[Row], list[Skipped]]:
    """Returns a source's rows and the files passed over, for a command that needs no labels."""
    unneeded = {"label": "", "split": ""}
    rule = infant_from if needs_infants else "file"
    return read_source(source, rule, None, {**unneeded, **(columns or {})}, remarks)


def is_manifest(source: Table) -> bool:
    """Any file that is not audio is taken for a table."""
    if isinstance(source, MemoryTable):
        return True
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
            printable = str(path).encode(errors="replace").decode()
            is_expected = path.suffix.lower() in annotations.SUFFIXES
            if printable != str(path):
                skipped.append(Skipped(printable, "its name is not UTF-8; rename it"))
            elif path.suffix.lower() in audio.SUFFIXES:
                files.append(path)
            elif not is_expected and not path.name.startswith("cryloop."):
                skipped.append(Skipped(str(path), "not an audio file"))
    return files, skipped


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER
