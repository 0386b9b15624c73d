"""What is known of each clip, as columns that the page colours by and lists."""

import math
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from cryloop.explore.guesses import Guesses
from cryloop.explore.snapshot import Snapshot
from cryloop.workspace.core import Workspace
from cryloop_platform.data.levels import rows_of_subjects
from cryloop_platform.io.audio import RATE

_FEW_NUMBERS = 8  # a user's column with no more values than this is a set of categories
_DECIMALS = 4


class Column(TypedDict):
    """A column of categories has `names`, which its values count into. Others hold numbers."""

    title: str
    values: list[int] | list[float | None]  # -1 or None where a clip has none
    names: NotRequired[list[str]]
    missing: str  # what to call having no value


def categories(title: str, values: np.ndarray, names: Sequence[str], missing: str) -> Column:
    """Returns a column whose values count into `names`."""
    return Column(title=title, values=values.tolist(), names=list(names), missing=missing)


def numbers(title: str, values: np.ndarray, missing: str = "none") -> Column:
    """Returns a column of numbers, in which NaN stands for none."""
    listed = [value if math.isfinite(value) else None for value in values.astype(float).tolist()]
    return Column(title=title, values=listed, missing=missing)


def rounded(values: np.ndarray) -> np.ndarray:
    """Returns numbers that are short in JSON."""
    return values.astype(float).round(_DECIMALS)


def clip_columns(workspace: Workspace, snapshot: Snapshot) -> dict[str, Column]:
    """Returns, by id, the columns that need no model. Those of the user's tables start "own:"."""
    corpus, kinds = snapshot.corpus, snapshot.layout.kinds
    recordings, recording = np.unique(corpus.clips["recording"], return_inverse=True)
    files = [corpus.recordings[number].path.name for number in recordings.tolist()]
    infants = [snapshot.infant_names[infant] for infant in corpus.infants.tolist()]
    kind_names = [f"Kind {kind + 1}" for kind in range(kinds.max() + 1)]
    columns = {
        "label": categories("Label", snapshot.labels, snapshot.outcomes, "no label"),
        "kind": categories("Kind of sound", kinds, kind_names, "none"),
        "infant": _of_texts("Infant", infants),
        "recording": categories("Recording", recording, files, "none"),
        "start": numbers("Start (s)", rounded(corpus.clips["start"] / RATE)),
        "duration": numbers(
            "Duration (s)", rounded((corpus.clips["stop"] - corpus.clips["start"]) / RATE)
        ),
    }
    cells = corpus.metadata(workspace.store)
    for name in sorted(set().union(*cells)):
        columns[f"own:{name}"] = _of_cells(name, [own.get(name, "") for own in cells])
    return columns


def model_columns(snapshot: Snapshot, guesses: Guesses) -> dict[str, Column]:
    """Returns, by id, the columns that come from the model."""
    return {
        "guess": categories("Guess", guesses.classes, snapshot.outcomes, "no guess"),
        "confidence": numbers("Confidence", rounded(guesses.confidence), "no guess"),
        "pseudo": categories("Pseudo-label", guesses.pseudo, snapshot.classes, "none"),
    }


def queue_column(workspace: Workspace, snapshot: Snapshot) -> Column:
    """Returns which clips wait for an answer now, and which have had theirs."""
    settled = workspace.settled()
    asked = rows_of_subjects(snapshot.corpus, (task.subject for task in settled.tasks))
    waiting = rows_of_subjects(snapshot.corpus, (task.subject for task in settled.lacking()))
    values = np.select([waiting, asked], [0, 1], -1)
    return categories("Queue", values, ["in the queue", "asked before"], "never asked")


def _of_texts(title: str, texts: Sequence[str]) -> Column:
    names = sorted(set(texts) - {""})
    codes = {name: code for code, name in enumerate(names)}
    return categories(title, np.array([codes.get(text, -1) for text in texts]), names, "empty")


def _of_cells(title: str, cells: Sequence[str]) -> Column:
    """Returns a user's column: as numbers if it holds many and nothing else."""
    try:
        values = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return _of_texts(title, cells)
    if len(np.unique(values[np.isfinite(values)])) <= _FEW_NUMBERS:
        return _of_texts(title, cells)
    return numbers(title, values, "empty")
