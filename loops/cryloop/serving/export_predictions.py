"""`export predictions`: what a round's model says of every clip, and which clips taught it."""

from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.protocol import probabilities
from cryloop.models.serialization import POOL, load_model, read_arrays
from cryloop.rounds.experiments import chosen_round, model_folder
from cryloop.rounds.outputs import by_present_class
from cryloop.workspace import label_files
from cryloop.workspace.clip_rows import in_order, manifest_cells
from cryloop.workspace.core import Workspace
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError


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

    rows = in_order(
        cells
        | {
            "guess": classes[proba[row].argmax()],
            "confidence": float(proba[row].max().round(6)),
            "was_labelled": bool(then[row] >= 0),
            "pseudo_labelled": bool(pseudo[row] >= 0),
            "pseudo_label": classes[pseudo[row]] if pseudo[row] >= 0 else None,
        }
        | {f"p_{name}": p for name, p in zip(classes, proba[row].round(6).tolist(), strict=True)}
        for row, cells in enumerate(manifest_cells(workspace, labelled))
    )
    if out:
        label_files.write_csv(out, list(rows[0]), (list(row.values()) for row in rows))
        workspace.note_export(out)
    return {"out": out and str(out), "round": record["round"], "predictions": rows}
