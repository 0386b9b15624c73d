"""`measure`, on files, a manifest or a project."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from cryloop.measures import summaries
from cryloop.measures.files import File, Method, measure_file
from cryloop.measures.pitch import check_pitch_range
from cryloop.results import Result
from cryloop.studies.study import study_settings
from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace, note_export, project_in
from cryloop_platform.config.defaults import PITCH_CEILING_HZ, PITCH_FLOOR_HZ
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.windowing import cut
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.ingest.rows import Row, Skipped
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE, Span
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.io.tables.frames import Table, as_table
from cryloop_platform.system.arguments import Manifest, Overrides, checked
from cryloop_platform.system.parallel import cores, map_in_processes
from cryloop_platform.system.progress import track

_BY = ("clip", "infant")  # what a row of the result can stand for


class Measurement(TypedDict):
    """What `measure` returns."""

    measures: summaries.Rows  # one for each clip, unit or infant
    by_label: summaries.Rows  # medians, without test infants
    measured: str  # "clip" or "unit"
    counted: str  # what `by_label` takes its medians over: the same, or "infant"
    skipped: list[dict[str, str]]
    remarks: list[dict[str, str]]


@checked
def measure(
    source: Manifest | None = None,
    out: str | Path | None = None,
    *,
    by: str = "clip",
    units: bool = False,
    pitch_floor: float = PITCH_FLOOR_HZ,
    pitch_ceiling: float = PITCH_CEILING_HZ,
    infant_from: str | None = None,
    label_from: str | None = None,
    columns: Mapping[str, str] | None = None,
    project: str | Path | None = None,
    preset: str | Path | None = None,
    overrides: Overrides = (),
) -> Result:
    """Measures duration, pitch, melody, harmonicity, jitter, shimmer, level and pauses.

    Args:
        source: A file, a folder, a manifest or a DataFrame. Default: the project's clips, or the
            marked regions of a region project.
        out: A CSV file to write.
        by: "clip", or "infant" for each infant's medians under each label.
        units: Whether to measure cry units. A span that is given is one unit, and a whole
            recording is cut into units by loudness.
        pitch_floor: The lowest pitch to search for, in Hz.
        pitch_ceiling: The highest.
        infant_from: "folder", "file" or a regular expression, for a folder.
        label_from: "folder" or a regular expression, for a folder.
        columns: A manifest's own headers, such as {"infant": "Code"}.
        project: The project's folder. With a source, it lends its settings and test infants.
        preset: A preset that changes how long recordings are cut into clips.
        overrides: The same as settings, such as {"clips.window_s": 10}.

    Returns:
        `measures`, the rows as dictionaries, `by_label`, their medians for each class, `skipped`,
        each file or span that has no row, and `remarks` on files that were read in part.

    Example:
        >>> measure("manifest.csv", units=True, by="infant").to_frame()
    """
    if by not in _BY:
        raise unknown("value of --by", by, _BY)
    check_pitch_range(pitch_floor, pitch_ceiling)
    if out:
        label_files.check_destination(Path(out), "csv")
    remarks: list[Skipped] = []
    if source is None:
        if infant_from or label_from or columns:
            raise UserError("Those options say how to read a manifest or a folder. Name one.")
        workspace = Workspace(project or ".", preset, overrides)
        project, settings = workspace.folder, workspace.settings
        files, skipped = _files_of_project(workspace), list[Skipped]()
        units = units or level_of(settings).marks_regions
    else:
        settings = study_settings(project, preset, overrides)
        listed, skipped = _read(as_table(source), infant_from, label_from, columns, by, remarks)
        files = _files_of_rows(_with_test_infants(listed, project))
    method = Method(settings.clips, units, pitch_floor, pitch_ceiling)
    rows = _measure_files(files, method, skipped, remarks)
    measured = "unit" if units else "clip"
    infants = summaries.by_infant(rows, method.measures)
    knows_infants = all(row["infant"] for row in rows)
    table = infants if by == "infant" else rows
    if out:
        label_files.write_csv(Path(out), list(table[0]), (list(row.values()) for row in table))
        note_export(project, Path(out))
    result = Measurement(
        measures=table,
        by_label=summaries.by_label(infants if knows_infants else rows, method.measures),
        measured=measured,
        counted="infant" if knows_infants else measured,
        skipped=list(map(vars, skipped)),
        remarks=list(map(vars, remarks)),
    )
    return Result(result, measures=table)


def _read(
    source: Table,
    infant_from: str | None,
    label_from: str | None,
    columns: Mapping[str, str] | None,
    by: str,
    remarks: list[Skipped],
) -> tuple[list[Row], list[Skipped]]:
    """Returns a source's rows. Unless they are summed up by infant, they need not name one."""
    try:
        return read_source(source, infant_from, label_from, columns, remarks)
    except UserError:
        if infant_from or by == "infant":
            raise
    rows, skipped = read_source(source, "file", label_from, columns, remarks)
    return [replace(row, infant="") if row.is_id_a_path else row for row in rows], skipped


def _with_test_infants(rows: list[Row], project: str | Path | None) -> list[Row]:
    """Marks every row of an infant whom one row, or the project, puts in the test split."""
    tested = {normalize_key(row.infant) for row in rows if row.infant and row.split == "test"}
    if workspace := project_in(project):
        infants = map(workspace.store.infants.named, names := list({row.infant for row in rows}))
        tested |= {
            normalize_key(name)
            for name, infant in zip(names, infants, strict=True)
            if infant and infant.split == "test"
        }
    return [replace(r, split="test") if normalize_key(r.infant) in tested else r for r in rows]


def _files_of_rows(rows: list[Row]) -> list[File]:
    by_path = defaultdict(list)
    for row in rows:
        by_path[row.path].append(row)
    return [File(path, own, not all(row.span_s for row in own)) for path, own in by_path.items()]


def _files_of_project(workspace: Workspace) -> list[File]:
    labelled, classes = workspace.labelled(), workspace.classes
    corpus = labelled.corpus
    marks_regions = level_of(workspace.settings).marks_regions
    spans: dict[int, dict[Span, str]] = defaultdict(dict)  # with their labels, by recording
    for (number, start, stop), y in zip(
        corpus.clips[["recording", "start", "stop"]].tolist(), labelled.y.tolist(), strict=True
    ):
        spans[number][start, stop] = classes[y] if y >= 0 else ""
    infants = {infant.id: infant for infant in workspace.store.infants.all()}
    files = []
    for number, own in spans.items():
        recording = corpus.recordings[number]
        is_whole = set(cut(0, recording.samples, workspace.settings.clips)) == own.keys()
        if marks_regions:
            reviews = labelled.reviews.get(recording.hash, [])
            regions = (region for review in reviews for region in review.regions or ())
            own, is_whole = {(start, stop): classes[c] for start, stop, c in regions}, False
        infant, path = infants[recording.infant], recording.checked_path()
        rows = [
            Row(
                path.name, path, infant.name, label, infant.split or "", (start / RATE, stop / RATE)
            )
            for (start, stop), label in own.items()
        ]
        if rows:
            files.append(File(path, rows, is_whole))
    if not files:
        raise UserError(
            f"The project has no {'marked regions' if marks_regions else 'clips'} yet. "
            "Name a file, a folder or a manifest to measure."
        )
    return sorted(files, key=lambda file: file.path)


def _measure_files(
    files: list[File], method: Method, skipped: list[Skipped], remarks: list[Skipped]
) -> summaries.Rows:
    """Returns the rows of all files, and adds to `skipped` and `remarks`."""
    rows = []
    work = functools.partial(measure_file, method)
    with contextlib.closing(map_in_processes(work, files, cores())) as results:
        for result, file in zip(track(results, "Measuring", len(files)), files, strict=True):
            rows += result.rows
            skipped += [Skipped(str(file.path), reason) for reason in result.skipped]
            remarks += [Skipped(str(file.path), note) for note in result.remarks]
    if not rows:
        example = f" {skipped[-1].path}: {skipped[-1].reason}." if skipped else ""
        raise UserError(f"Nothing could be measured.{example}")
    return rows
