"""`similar`: the clips that sound most like an example."""

from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.head.projection import FIT_ROWS, Pool, joined, project
from cryloop.models.head.regression import prior_weights
from cryloop.rounds.tasks import rows_of_subjects
from cryloop.workspace.core import Workspace
from cryloop_platform.data.corpus import Clips, Sounds
from cryloop_platform.data.windowing import clips_of_file
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.records import Subject, Task

_CHUNK = 20_000


def similar(workspace: Workspace, example: Path, n: int, queue: bool) -> dict[str, Any]:
    """Among training infants only: a test clip that someone chose would bias every score."""
    labelled = workspace.labelled()
    encoder = workspace.settings.encoder
    training = labelled[~labelled.corpus.is_test]
    corpus = training.corpus
    if not len(corpus):
        raise UserError(
            "The project has no clips of training infants. Add some with `cryloop ingest SOURCE`."
        )
    sounds = Sounds([wave for _, wave in clips_of_file(example, workspace.settings.clips)])
    sample = corpus[:FIT_ROWS]
    maps = Pool.of(embeddings(sample, encoder), sample.infants).arrays

    def vectors(clips: Clips) -> np.ndarray:
        spaces = project(np.asarray(embeddings(clips, encoder)), maps)
        return joined(spaces, prior_weights(len(spaces)))

    query = vectors(sounds).mean(0, keepdims=True)
    hits: list[tuple[float, int]] = []
    for first in range(0, len(corpus), _CHUNK):
        similarity, rows = nearest(
            query / np.linalg.norm(query), vectors(corpus[first : first + _CHUNK]), n
        )
        hits += zip(similarity[0].tolist(), (first + rows[0]).tolist(), strict=True)
    hits = sorted(hits, reverse=True)[:n]
    names = workspace.store.infants.names()
    classes = workspace.classes
    clips = [
        {
            "path": str(corpus.recording(row).path),
            "start": int(corpus.clips["start"][row]) / RATE,
            "end": int(corpus.clips["stop"][row]) / RATE,
            "infant": names[corpus.infants[row]],
            "label": classes[training.y[row]]
            if training.y[row] >= 0 and workspace.settings.level != "region"
            else None,
            "similarity": similarity,
        }
        for similarity, row in hits
    ]
    tasks = []
    if queue:
        with workspace.lock("round"):
            is_free = (training.y < 0) & ~rows_of_subjects(
                corpus, (task.subject for task in workspace.store.tasks.all())
            )
            subjects = [corpus.subject(row) for _, row in hits if is_free[row]]
            if workspace.settings.level == "infant":
                subjects = list(dict.fromkeys(Subject(subject.infant) for subject in subjects))
            workspace.store.tasks.save(
                tasks := [Task(subject, "train", 0) for subject in subjects]
            )  # round 0 is served first
    return {"clips": clips, "queued": len(tasks)}
