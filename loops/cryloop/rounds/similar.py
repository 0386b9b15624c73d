"""`similar`: the clips that sound most like an example."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

import numpy as np

from cryloop.models.head.pool import FIT_ROWS, Pool
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Clips, Corpus, Sounds
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of, rows_of_subjects
from cryloop_platform.data.windowing import clips_of_file
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.records import Task

_CHUNK = 20_000  # clips searched at once


class SimilarClip(TypedDict):
    """One clip that was found. Its times are in seconds."""

    path: str
    start: float
    end: float
    infant: str
    label: str | None
    similarity: float  # the cosine with the example


class Similar(TypedDict):
    """What `similar` returns."""

    clips: list[SimilarClip]  # the most alike first
    queued: int


def similar(workspace: Workspace, example: Path, n: int, queue: bool) -> Similar:
    """Returns the `n` clips most like `example`, and with `queue` sets the unlabelled as tasks.

    It searches training infants only: a test clip that someone chose would bias every score.
    """
    training = training_clips(workspace)
    corpus = training.corpus
    sounds = Sounds([wave for _, wave in clips_of_file(example, workspace.settings.clips)])
    vectors = likeness_space(corpus, workspace.settings.encoder)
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
    level = level_of(workspace.settings)
    has_class = np.zeros(len(corpus), bool) if level.marks_regions else training.y >= 0
    clips = [
        SimilarClip(
            path=str(corpus.recording(row).path),
            start=int(corpus.clips["start"][row]) / RATE,
            end=int(corpus.clips["stop"][row]) / RATE,
            infant=names[corpus.infants[row]],
            label=classes[training.y[row]] if has_class[row] else None,
            similarity=similarity,
        )
        for similarity, row in hits
    ]
    queued = queue_rows(workspace, training, [row for _, row in hits]) if queue else 0
    return Similar(clips=clips, queued=queued)


def training_clips(workspace: Workspace) -> Labelled:
    """Returns the clips of training infants with their labels. Refuses a project with none."""
    labelled = workspace.labelled()
    if labelled.corpus.is_test.all():
        raise UserError(
            "The project has no clips of training infants. Add some with `cryloop ingest SOURCE`."
        )
    return labelled[~labelled.corpus.is_test]


def likeness_space(corpus: Corpus, encoder: EncoderSettings) -> Callable[[Clips], np.ndarray]:
    """Returns what gives clips unit vectors that are close where the clips sound alike.

    It is fitted on a sample of `corpus`, with no label.
    """
    sample = corpus[:FIT_ROWS]
    pool = Pool.of(embeddings(sample, encoder), sample.infants)
    return lambda clips: pool.label_free_vectors(embeddings(clips, encoder))


def queue_rows(workspace: Workspace, training: Labelled, rows: list[int]) -> int:
    """Sets a task for each of `rows` that has no label and no task yet. Returns how many."""
    corpus = training.corpus
    level = level_of(workspace.settings)
    with workspace.lock("round"):
        asked = [task.subject for task in workspace.store.tasks.all()]
        is_free = (training.y < 0) & ~rows_of_subjects(corpus, asked)
        subjects = dict.fromkeys(level.subject(corpus, row) for row in rows if is_free[row])
        # Round 0 is served first.
        workspace.store.tasks.save([Task(subject, "train", 0) for subject in subjects])
    return len(subjects)
