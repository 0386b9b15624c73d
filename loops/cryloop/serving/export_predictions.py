"""`export predictions`: what a round's model says of every clip, and which clips taught it."""

from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.protocol import probabilities
from cryloop.models.serialization import POOL, load_model, read_arrays
from cryloop.rounds.experiments import chosen_round, model_folder
from cryloop.rounds.outputs import by_present_class
from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE

_COLUMNS = (
    *label_files.MANIFEST_COLUMNS,
    "guess",
    "confidence",
    "was_labelled",
    "pseudo_labelled",
    "pseudo_label",
)


def export_predictions(
    workspace: Workspace, out: Path | None, reference: str | int | None
) -> dict[str, Any]:
    """Lists each of the project's present clips, by path and then by time.

    Args:
        workspace: The project.
        out: A CSV file to write, or None for none.
        reference: The round's number or name. Default: the latest that made a model.

    Returns:
        `out`, the `round`'s number, and the rows as `predictions`. A row's `label` is today's, and
        `was_labelled` and `pseudo_labelled` say what the round was given.
    """
    if level_of(workspace.settings).marks_regions:
        raise UserError("A region project marks spans. `cryloop segment` writes its predictions.")
    if out:
        label_files.check_destination(out, "csv")
    record = chosen_round(workspace, reference)
    folder = model_folder(workspace, record)
    pool = read_arrays(folder / POOL)
    labelled, classes = workspace.labelled(), workspace.classes
    corpus = labelled.corpus
    if not len(corpus):
        raise UserError("The project has no clips. Add some with `cryloop ingest SOURCE`.")
    model = load_model(folder, workspace.settings)
    proba = by_present_class(workspace, folder, probabilities(model, corpus))
    then, pseudo = np.full((2, len(corpus)), -1)
    _, here, there = np.intersect1d(corpus.keys, pool["keys"], return_indices=True)
    then[here], pseudo[here] = pool["y"][there], pool["pseudo"][there]

    header = [*_COLUMNS, *(f"p_{name}" for name in classes)]
    infants = workspace.store.infants.names()
    names = [*classes, None]  # -1 is no class
    rows = [
        (
            str(corpus.recording(row).path),
            int(clip["start"]) / RATE,
            int(clip["stop"]) / RATE,
            names[labelled.y[row]],
            infants[clip["infant"]],
            "test" if clip["is_test"] else "train",
            classes[proba[row].argmax()],
            float(proba[row].max().round(6)),
            bool(then[row] >= 0),
            bool(pseudo[row] >= 0),
            names[pseudo[row]],
            *proba[row].round(6).tolist(),
        )
        for row, clip in enumerate(corpus.clips)
    ]
    rows.sort(key=lambda row: row[:3])
    if out:
        label_files.write_csv(out, header, rows)
        workspace.note_export(out)
    return {
        "out": out and str(out),
        "round": record["round"],
        "predictions": [dict(zip(header, row, strict=True)) for row in rows],
    }
