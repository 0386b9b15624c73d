"""`segment`: finds the cry units of whole recordings, by a frame classifier or by loudness."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from cryloop.models.serialization import load_model, read_description
from cryloop.results import Result
from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.windowing import clips_of_file
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation import frames as framing
from cryloop_platform.ingest.rows import Skipped
from cryloop_platform.ingest.sources import listed_audio
from cryloop_platform.io import audio
from cryloop_platform.io.annotations.marks import Mark
from cryloop_platform.io.tables import Columns
from cryloop_platform.io.tables.frames import Table
from cryloop_platform.store.results import Score
from cryloop_platform.system.progress import track

_AT_ONCE = 32  # windows in memory
# Gives each frame of each wave its class's number. One past the last class means unmarked.
Tagging = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


def _marks(
    path: Path, tag: Tagging, classes: list[str], clips: ClipSettings, remarks: list[str]
) -> tuple[list[Mark], float]:
    """Returns a recording's units, and its length in seconds.

    Windows lie end to end, and a unit that spans their edge stays one.
    """
    windows = clips_of_file(path, clips.model_copy(update={"hop_s": clips.window_s}), remarks)
    pieces = []
    stop = 0
    while chunk := list(itertools.islice(windows, _AT_ONCE)):
        tagged = tag([wave for _, wave in chunk])
        for ((_, stop), _), found in zip(chunk, tagged, strict=True):
            pieces.append((stop, found.astype(np.int16)))
    frames = np.full(stop // framing.FRAME, len(classes), np.int16)
    for end, found in pieces:
        frames[end // framing.FRAME - len(found) : end // framing.FRAME] = found
    regions = framing.regions_of(frames, 0, len(classes))
    marks = [Mark(start / audio.RATE, end / audio.RATE, classes[c]) for start, end, c in regions]
    return marks, stop / audio.RATE


def _tag_by_loudness(waves: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [np.where(framing.loud_units(framing.levels_db(wave)), 0, 1) for wave in waves]


def _tagger(model: Path | None) -> tuple[Tagging, list[str], ClipSettings]:
    if model is None:
        return _tag_by_loudness, ["cry"], ClipSettings(window_s=10)
    description = read_description(model)
    if description["settings"]["level"] != "region":
        raise UserError(f"{model} labels whole clips. `cryloop predict` runs it.")
    loaded = load_model(model)
    return (
        lambda waves: loaded.frame_classes(Sounds(waves)),
        description["classes"],
        ClipSettings(**description["settings"]["clips"]),
    )


def loud_spans(path: Path) -> list[tuple[float, float]]:
    """Returns the start and end in seconds of each unit that loudness alone finds."""
    marks, _ = _marks(path, *_tagger(None), remarks=[])
    return [(start, end) for start, end, _ in marks]


def segment(
    source: Table | None,
    out: Path,
    format: str = "csv",
    model: Path | None = None,
    workspace: Workspace | None = None,
    columns: Columns | None = None,
) -> Result:
    """Marks the units in recordings and writes them out.

    Args:
        source: A file, a folder or a manifest. Default: the project's recordings.
        out: A CSV file, or for any other format a folder.
        format: "csv", or an annotation format such as "praat".
        model: An exported region model. Without one, a region project with labels trains its own
            first, and anything else is segmented by loudness.
        workspace: The project, if there is one.
        columns: A manifest's own headers, such as {"path": "Recording"}.

    Returns:
        Counts of recordings and units, the classifier's score if known, the files skipped, and
        remarks on those that were read in part.
    """
    label_files.check_destination(out, format)
    if not source and not workspace:
        raise UserError("Name a file or a folder to segment, or a project with -p.")
    score = None
    if workspace and not model and level_of(workspace.settings).marks_regions:
        model, score = _trained(workspace)
    tag, classes, clips = _tagger(model)
    own = {}  # the project's recordings, by path
    if workspace and not source:
        corpus = workspace.corpus()
        for number in np.unique(corpus.clips["recording"]).tolist():
            recording = corpus.recordings[number]
            own[recording.checked_path()] = recording
    remarks: list[Skipped] = []
    paths, skipped = _listed(source, columns, remarks) if source else (list(own), [])
    found = []
    for path in track(paths, "Segmenting", len(paths)):
        notes: list[str] = []
        try:
            marks, duration_s = _marks(path, tag, classes, clips, notes)
            found.append((path, duration_s, marks))
        except audio.UnreadableAudio as error:
            skipped.append(Skipped(str(path), error.reason))
        remarks += [Skipped(str(path), note) for note in notes]
    if format != "csv":
        marked = [(path, duration_s, marks) for path, duration_s, marks in found if marks]
        label_files.write_annotations(out, format, marked, [path for path, *_ in found])
    elif workspace and own:
        rows = label_files.manifest_rows(workspace, {own[path]: marks for path, _, marks in found})
        label_files.write_csv(out, label_files.MANIFEST_COLUMNS, rows)
    else:
        rows = [(str(path), *mark) for path, _, marks in found for mark in marks]
        label_files.write_csv(out, label_files.SPAN_COLUMNS, rows)
    if workspace:
        workspace.note_export(out)
    units = [
        dict(zip(label_files.SPAN_COLUMNS, (str(path), *mark), strict=True))
        for path, _, marks in found
        for mark in marks
    ]
    result = {
        "out": str(out),
        "recordings": len(found),
        "units": len(units),
        "is_learned": model is not None,
        "score": score,
        "skipped": list(map(vars, skipped)),
        "remarks": list(map(vars, remarks)),
    }
    return Result(result, label_files.SPAN_COLUMNS, units=units)


def _listed(
    source: Table, columns: Columns | None, remarks: list[Skipped]
) -> tuple[list[Path], list[Skipped]]:
    """Returns each of a source's files once, and those that are passed over."""
    rows, skipped = listed_audio(source, columns=columns, remarks=remarks)
    if any(row.span_s for row in rows):
        remarks.append(
            Skipped(str(source), "its spans play no part: recordings are searched whole")
        )
    return list(dict.fromkeys(row.path for row in rows)), skipped


def _trained(workspace: Workspace) -> tuple[Path | None, Score | None]:
    """Returns the folder and score of a model that has seen every label, trained if need be.

    Both are None while nothing is marked.
    """
    from cryloop.rounds.runner import input_fingerprint, train

    labelled = workspace.labelled()
    if not level_of(workspace.settings).can_train(labelled[~labelled.corpus.is_test]):
        return None, None
    rounds = workspace.store.rounds.all()
    is_fresh = (
        rounds
        and rounds[-1]["news"] == input_fingerprint(workspace)
        and workspace.round_folder(rounds[-1]).is_dir()
    )
    record = rounds[-1] if is_fresh else train(workspace, 1)
    return workspace.round_folder(record), record["score"]
