"""A manifest, as rows that each name a file and its infant."""

import os
import unicodedata
from pathlib import Path, PurePosixPath

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.id_rules import HOW_TO_NAME_INFANTS, apply_rule, check_folders
from cryloop_platform.ingest.rows import Row
from cryloop_platform.io.tables import Columns, TableRow, normalize_key, read_table
from cryloop_platform.io.tables.columns import USUAL_NAMES
from cryloop_platform.io.tables.frames import MemoryTable, Table

_SPLITS = {"": "", "train": "train", "training": "train", "test": "test", "testing": "test"}


def read_manifest(
    manifest: Table,
    infant_from: str | None,
    label_from: str | None,
    columns: Columns,
    remarks: list[str],
) -> list[Row]:
    """Reads a manifest. A mistake in any row is an error.

    Args:
        manifest: The table, by its absolute path. A DataFrame's paths start from the working
            directory.
        infant_from: The rule for rows that name no infant.
        label_from: The rule for rows that have no label.
        columns: The user's own headers.
        remarks: Gets a phrase for each part of the table that was not read.
    """
    # The user's rule outranks a header that only may mean the infant, such as `speaker`.
    ruled = {"infant": infant_from, "label": label_from}
    usual = [name for name in USUAL_NAMES if not ruled.get(name)]
    table = read_table(manifest, "path", columns, usual, remarks)
    folder = Path.cwd() if isinstance(manifest, MemoryTable) else manifest.parent
    rows = [_row(row, folder, infant_from, label_from) for row in table]
    if isinstance(manifest, MemoryTable) and rows and not any(row.path.exists() for row in rows):
        raise UserError(
            f"None of the DataFrame's files exists, such as {rows[0].path}. Its paths start from "
            'the working directory, so put their folder first: df["path"] = "corpus/" + df["path"]'
        )
    if infant_from == "folder":
        by_rule = (
            (row.path, row.label)
            for row, typed in zip(rows, table, strict=True)
            if not typed.cells.get("infant")
        )
        check_folders(by_rule, folder)
    return rows


def _row(row: TableRow, folder: Path, infant_from: str | None, label_from: str | None) -> Row:
    cells = row.cells
    if not cells["path"]:
        raise UserError(f"{row.where} has no path.")
    typed = cells["path"].replace("\\", "/")
    if "://" in typed:
        raise UserError(
            f"{row.where}: cryloop reads files on this machine and fetches no address. "
            "Download the audio first."
        )
    if "infant" not in cells and infant_from is None:
        raise UserError(
            "The manifest has no column 'infant'. Name it with --column infant=HEADER, "
            f"or add {HOW_TO_NAME_INFANTS}."
        )
    infant = cells.get("infant") or _by_rule(infant_from, folder, typed)
    if not infant:
        raise UserError(f"{row.where} names no infant.")
    return Row(
        where=row.where,
        path=_located(folder, typed),
        infant=infant,
        label=cells.get("label") or _by_rule(label_from, folder, typed),
        split=_split(row),
        span_s=_span(row),
        metadata={
            name: cell for name, cell in cells.items() if cell and name not in row.header.typed
        },
        is_id_a_path=infant_from == "file" and not cells.get("infant"),
    )


def _by_rule(rule: str | None, folder: Path, typed: str) -> str:
    return apply_rule(rule, PurePosixPath(folder.name or "_", typed.lstrip("/"))) if rule else ""


def _located(folder: Path, typed: str) -> Path:
    """macOS writes an accent as two characters, and most other systems as one."""
    composed = unicodedata.normalize("NFC", typed)
    decomposed = unicodedata.normalize("NFD", typed)
    is_decomposed = composed != decomposed and (folder / decomposed).exists()
    return Path(os.path.normpath(folder / (decomposed if is_decomposed else composed)))


def _split(row: TableRow) -> str:
    typed = row.cells.get("split", "")
    if (split := _SPLITS.get(normalize_key(typed))) is None:
        raise UserError(
            f"{row.where}: the split is {typed!r}, and must be train, test or empty. "
            f"If the column {row.header.typed['split']!r} means something else, add --column split="
        )
    return split


def _span(row: TableRow) -> tuple[float, float] | None:
    headers = row.header.typed
    # A duration alone is the length of the whole file.
    if not row.cells.get("start") and not row.cells.get("end"):
        return None
    has_end = "end" in headers or "duration" in headers
    if "start" not in headers or not has_end:
        present, absent = ("end", "start") if has_end else ("start", "end")
        raise UserError(
            f"{row.where} needs both start and end, and has only {headers[present]!r}. "
            f"Add --column {absent}=HEADER, or --column {present}= if that is no time in the audio."
        )
    start, end = row.span_s()
    if not 0 <= start <= end:
        raise UserError(f"{row.where}: a span cannot run from {start:g} s to {end:g} s.")
    return start, end
