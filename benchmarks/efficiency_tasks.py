"""The suite on which label efficiency is measured, and each seed's pool and test clips."""

import functools
from dataclasses import dataclass

import numpy as np

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.embedding.matrix import Embeddings
from shared import study

STEPS = (4, 8, 12, 16, 20, 30, 40, 50, 60, 80)  # labels at which a run is scored
SEEDS = range(30)  # development used those from 1000
HELD_OUT = 0.3  # of the groups


@dataclass(frozen=True)
class Task:
    """One question about one corpus."""

    name: str
    corpus: str
    only: tuple[str, ...] = ()  # the labels that it keeps, if not all
    column: str | None = None  # what it predicts, if not the label
    level: str = "clip"
    is_thinned: bool = False  # one class, by turns, keeps a tenth of its clips in the pool
    pool: int | None = 300
    steps: tuple[int, ...] = STEPS


SUITE = [
    Task("cries", "cries"),
    Task("cries, one class thinned", "cries", is_thinned=True),
    Task("sounds", "sounds"),
    Task("digits", "digits"),
    Task("diagnosis by clip", "voices"),
    Task("diagnosis by person", "voices", level="infant"),
    Task("sex", "voices", column="sex"),
    Task("seven emotions", "emotions"),
    Task("joy or anger", "emotions", only=("joy", "anger")),
    Task("boredom or neutral", "emotions", only=("boredom", "neutral")),
]
ALL_CRIES = Task("all cries", "cries", pool=None, steps=(*STEPS, 100, 150, 200))


@dataclass(frozen=True)
class Part:
    """The pool or the test clips of one seed."""

    rows: np.ndarray  # of the corpus
    corpus: Corpus
    y: np.ndarray
    groups: np.ndarray  # numbered from 0


@functools.cache
def vectors(corpus: str, **encoder: object) -> Embeddings:
    """Returns the embeddings of a whole corpus, under the default settings but for `encoder`."""
    return embeddings(study(corpus).labelled.corpus, EncoderSettings.model_validate(encoder))


def labels(task: Task) -> np.ndarray:
    """Returns each clip's class, or -1 for a clip that is not in the task."""
    source = study(task.corpus)
    if task.column:
        return np.unique([row[task.column] for row in source.metadata], return_inverse=True)[1]
    kept = task.only or source.classes
    numbers = [kept.index(name) if name in kept else -1 for name in source.classes]
    return np.array([*numbers, -1])[source.labelled.y]


def draw(task: Task, seed: int) -> tuple[Part, Part]:
    """Returns the pool and the test clips, which are the same for every arm."""
    corpus = study(task.corpus).labelled.corpus
    rng = np.random.default_rng(seed)
    y = labels(task)
    # In the order of their first clips, which does not depend on that of the manifest's rows.
    groups = list(dict.fromkeys(corpus.infants[y >= 0].tolist()))
    is_test = np.isin(corpus.infants, rng.permutation(groups)[: round(HELD_OUT * len(groups))])
    pool = np.flatnonzero(~is_test & (y >= 0))
    if task.is_thinned:
        pool = pool[(y[pool] != seed % 2) | (rng.random(len(pool)) < 0.1)]

    def part(rows: np.ndarray) -> Part:
        numbered = np.unique(corpus.infants[rows], return_inverse=True)[1]
        return Part(rows, corpus[rows], y[rows], numbered)

    return part(np.sort(rng.permutation(pool)[: task.pool])), part(
        np.flatnonzero(is_test & (y >= 0))
    )
