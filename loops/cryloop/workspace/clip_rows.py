"""A project's clips as the rows of a manifest."""

from collections.abc import Iterable
from typing import Any

from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.io.audio import RATE

COLUMNS = ["path", "start", "end", "infant", "split", "label"]


def clip_rows(workspace: Workspace) -> list[dict[str, Any]]:
    """Returns each clip of the study with its label or None, and then its other columns."""
    labelled = workspace.labelled()
    return in_order(
        own | {name: cell for name, cell in metadata.items() if name not in own}
        for own, metadata in zip(
            manifest_cells(workspace, labelled),
            labelled.corpus.metadata(workspace.store),
            strict=True,
        )
    )


def manifest_cells(workspace: Workspace, labelled: Labelled) -> list[dict[str, Any]]:
    """Returns the COLUMNS of each row of `labelled`."""
    corpus, names, classes = labelled.corpus, workspace.store.infants.names(), workspace.classes
    return [
        {
            "path": str(corpus.recording(row).path),
            "start": int(clip["start"]) / RATE,
            "end": int(clip["stop"]) / RATE,
            "infant": names[int(clip["infant"])],
            "split": "test" if clip["is_test"] else "train",
            "label": classes[label] if label >= 0 else None,
        }
        for row, (clip, label) in enumerate(zip(corpus.clips, labelled.y, strict=True))
    ]


def in_order(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns rows by path, and then by time."""
    return sorted(rows, key=lambda row: (row["path"], row["start"], row["end"]))
