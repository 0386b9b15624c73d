"""A project's clips as the rows of a manifest."""

from typing import Any

from cryloop.workspace.core import Workspace
from cryloop_platform.io.audio import RATE

COLUMNS = ["path", "start", "end", "infant", "split", "label"]


def clip_rows(workspace: Workspace) -> list[dict[str, Any]]:
    """Returns each clip of the study with its label or None, and then its other columns."""
    labelled = workspace.labelled()
    corpus, names, classes = labelled.corpus, workspace.store.infants.names(), workspace.classes
    rows = []
    for row, metadata in enumerate(corpus.metadata(workspace.store)):
        clip, label = corpus.clips[row], labelled.y[row]
        own = {
            "path": str(corpus.recording(row).path),
            "start": int(clip["start"]) / RATE,
            "end": int(clip["stop"]) / RATE,
            "infant": names[int(clip["infant"])],
            "split": "test" if clip["is_test"] else "train",
            "label": classes[label] if label >= 0 else None,
        }
        rows.append(own | {name: cell for name, cell in metadata.items() if name not in own})
    return sorted(rows, key=lambda row: (row["path"], row["start"], row["end"]))
