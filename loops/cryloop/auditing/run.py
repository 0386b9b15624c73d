"""`audit`, on a manifest or a project."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from cryloop.auditing.asking import ask_again
from cryloop.auditing.recordings import find_flaws
from cryloop.auditing.suspects import doubt_labels
from cryloop.results import Result
from cryloop.studies.identities import with_linked_infants_as_one
from cryloop.studies.study import read_study, study_settings, study_source
from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace, note_export
from cryloop.workspace.ingest import Source
from cryloop_platform.config.defaults import AUDIT_COUNT
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.arguments import Count, Manifest, Overrides, checked


class Suspect(TypedDict):
    """A label that looks wrong, with the one of its clips that speaks most against it."""

    path: str
    start: float
    end: float
    infant: str
    label: str
    suggested: str
    score: float  # the chance that the label is wrong


class FlawedRecording(TypedDict):
    """A recording that is silent, clipped or outlying."""

    path: str
    infant: str
    problem: str
    value: float | None  # the share of clipped samples, or the outlier's robust z-score


class Audit(TypedDict):
    """What `audit` returns."""

    suspects: list[Suspect]  # worst first
    recordings: list[FlawedRecording]
    judged: int  # labels
    unjudged: int  # training labels that no model of other infants could judge
    test_labels: int  # which are never judged
    is_learnable: bool  # whether the models beat chance; if not, the suspects mean little
    queued: int
    files: list[str]  # that were written
    skipped: list[dict[str, str]]
    remarks: list[dict[str, str]]


class _Audited(NamedTuple):
    """The clips under audit."""

    labelled: Labelled  # ids that share a sound are one infant here
    classes: list[str]
    infant_names: list[str]  # of each row
    settings: Settings


@checked
def audit(
    manifest: Manifest | None = None,
    out: str | Path | None = None,
    *,
    queue: bool = False,
    count: Count = AUDIT_COUNT,
    infant_from: str | None = None,
    label_from: str | None = None,
    infants: Manifest | None = None,
    columns: Mapping[str, str] | None = None,
    tiers: Sequence[str] = (),
    project: str | Path | None = None,
    preset: str | Path | None = None,
    overrides: Overrides = (),
) -> Result:
    """Finds labels that look wrong, and recordings that are silent, clipped or outlying.

    It changes no label, and never judges a test infant's.

    Args:
        manifest: A manifest or a DataFrame with labels, or a folder. Default: the project.
        out: A CSV file for the suspects. The recordings go beside it, in NAME-recordings.csv.
        queue: Whether to ask the project's annotators about the worst suspects, blind.
        count: How many suspects `queue` keeps waiting for an answer.
        infant_from: "folder", "file" or a regular expression, for a folder.
        label_from: "folder" or a regular expression, for a folder.
        infants: A table with one row an infant, and its diagnosis.
        columns: A table's own headers, such as {"infant": "Code"}.
        tiers: Those to read from annotation files.
        project: The project's folder. With a manifest, it lends its settings and test infants.
        preset: A preset's name or file.
        overrides: Settings, as a dictionary or as key=value texts.

    Returns:
        `suspects`, worst first, `recordings`, and counts of what was judged and queued.

    Example:
        >>> audit("manifest.csv").to_frame()
    """
    files = _destinations(Path(out)) if out else []
    if manifest is None:
        if infant_from or label_from or infants is not None or columns or tiers:
            raise UserError("Those options say how to read a manifest or a folder. Name one.")
        workspace = Workspace(project or ".", preset, overrides)
        result = _audit_project(workspace, count if queue else 0)
        project = workspace.folder
    elif queue:
        raise UserError(
            "--queue needs a project's annotators. Run `cryloop ingest` on the manifest, "
            "then `cryloop audit --queue` without it."
        )
    else:
        source = study_source(manifest, infant_from, label_from, infants, columns, tiers)
        result = _audit_manifest(source, study_settings(project, preset, overrides), project)
    tables: list[tuple[type, Sequence[Mapping[str, object]]]] = [
        (Suspect, result["suspects"]),
        (FlawedRecording, result["recordings"]),
    ]
    for file, (record, rows) in zip(files, tables, strict=False):
        label_files.write_csv(file, list(record.__annotations__), (list(r.values()) for r in rows))
        note_export(project, file)
    result["files"] = list(map(str, files))
    return Result(result, list(Suspect.__annotations__), suspects=result["suspects"])


def _destinations(out: Path) -> list[Path]:
    label_files.check_destination(out, "csv")
    beside = out.with_stem(f"{out.stem}-recordings")
    label_files.check_destination(beside, "csv")
    return [out, beside]


def _audit_project(workspace: Workspace, most_queued: int) -> Audit:
    labelled = workspace.labelled()
    if not len(labelled):
        raise UserError("The project has no clips. Add some with `cryloop ingest SOURCE`.")
    corpus, names = labelled.corpus, workspace.store.infants.names()
    linked = with_linked_infants_as_one(corpus, workspace.store, (), None)
    infant_names = [names[infant] for infant in corpus.infants.tolist()]
    result, rows = _audit(
        _Audited(
            replace(labelled, corpus=linked), workspace.classes, infant_names, workspace.settings
        )
    )
    if most_queued:
        result["queued"] = ask_again(workspace, corpus, rows, most_queued)
    return result


def _audit_manifest(source: Source, settings: Settings, project: str | Path | None) -> Audit:
    if level_of(settings).marks_regions:
        raise UserError("A region project is audited whole: leave out the manifest.")
    # The vectors describe infants, so they do not outlive the command.
    with tempfile.TemporaryDirectory(prefix="cryloop-audit-") as scratch:
        study, ingested = read_study(source, settings, Path(scratch), project)
        clips = study.labelled.corpus.clips.copy()
        clips["is_test"] |= study.is_project_test
        labelled = replace(study.labelled, corpus=replace(study.labelled.corpus, clips=clips))
        result, _ = _audit(_Audited(labelled, study.classes, study.infant_names, settings))
    result["skipped"], result["remarks"] = ingested["skipped"], ingested["remarks"]
    return result


def _audit(audited: _Audited) -> tuple[Audit, list[int]]:
    """Returns the result, and the row of each suspect."""
    labelled, classes, infant_names, settings = audited
    corpus = labelled.corpus
    if level_of(settings).marks_regions:  # its labels are spans, which no clip's class can check
        labelled = replace(labelled, y=np.full(len(labelled), -1))
    doubts = doubt_labels(labelled, len(classes), settings.encoder)
    listed = doubts.suspect_labels(labelled).tolist()
    suspects = [
        Suspect(
            path=str(corpus.recording(row).path),
            start=int(corpus.clips["start"][row]) / RATE,
            end=int(corpus.clips["stop"][row]) / RATE,
            infant=infant_names[row],
            label=classes[labelled.y[row]],
            suggested=classes[doubts.suggested[row]],
            score=round(float(doubts.score[row]), 6),
        )
        for row in listed
    ]
    recordings = [
        FlawedRecording(
            path=str(corpus.recording(row).path),
            infant=infant_names[row],
            problem=problem,
            value=value and round(value, 3),
        )
        for row, problem, value in find_flaws(corpus)
    ]

    def labels(among: np.ndarray) -> int:
        return int(labelled[among].counts(len(classes)).sum())

    result = Audit(
        suspects=suspects,
        recordings=recordings,
        judged=labels(np.isfinite(doubts.score)),
        unjudged=labels(np.isnan(doubts.score) & ~corpus.is_test),
        test_labels=labels(corpus.is_test),
        is_learnable=doubts.is_learnable,
        queued=0,
        files=[],
        skipped=[],
        remarks=[],
    )
    return result, listed
