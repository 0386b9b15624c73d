"""The tasks on which label efficiency is measured, and each seed's pool and test rows."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.cached import embeddings
from shared import study

REST = ()
SEEDS = {"cries": 100, "sounds": 20, "digits": 15}
DEVELOPMENT_SEEDS = range(1000, 1005)
ENCODERS = {
    "default": EncoderSettings(),
    "layer 2": EncoderSettings(layers=[2], pooling="mean+std"),
    "wav2vec": EncoderSettings(
        name="facebook/wav2vec2-base-960h", layers=list(range(7)), pooling="mean"
    ),
}


@dataclass(frozen=True)
class Task:
    name: str
    source: str
    classes: tuple[tuple[str, ...], ...] | None = (
        None  # each joins these labels; REST is all others
    )
    pool: int | None = None
    is_thinned: bool = False
    by_speaker: bool = False  # the label is who spoke, and the groups are the digits


def _small(name: str, source: str, pool: int, *classes: str) -> Task:
    return Task(name, source, tuple(tuple(labels.split()) for labels in classes), pool)


BALANCED = [Task(name, name) for name in SEEDS]
IMBALANCED = [Task(f"{name}, imbalanced", name, is_thinned=True) for name in SEEDS]
DEVELOPED_ON = [
    _small("cries, 100 clips", "cries", 100, "cry", "not_cry"),
    _small("cries, 250 clips", "cries", 250, "cry", "not_cry"),
    _small("rain or sea", "sounds", 300, "rain", "sea_waves"),
    _small("baby cry or the rest", "sounds", 300, "baby_cry", ""),
    _small("helicopter or the rest", "sounds", 300, "helicopter", ""),
    _small(
        "five unlike sounds or the rest",
        "sounds",
        300,
        "dog_bark rain clock_tick helicopter baby_cry",
        "",
    ),
    _small("five or nine", "digits", 150, "five", "nine"),
    _small("three or the rest", "digits", 300, "three", ""),
    _small("even or odd", "digits", 200, "zero two four six eight", ""),
    _small("0-2, 3-5 or 6-9", "digits", 300, "zero one two", "three four five", ""),
    Task("two sets of speakers", "digits", pool=200, by_speaker=True),
]
UNTOUCHED = [
    _small("cries, 150 clips", "cries", 150, "cry", "not_cry"),
    _small("fire or clock", "sounds", 300, "fire_crackling", "clock_tick"),
    _small("chainsaw or the rest", "sounds", 300, "chainsaw", ""),
    _small("sneeze or the rest", "sounds", 200, "person_sneeze", ""),
    _small("rooster, sea, fire or the rest", "sounds", 300, "rooster sea_waves fire_crackling", ""),
    _small(
        "voices, machines or nature",
        "sounds",
        150,
        "baby_cry person_sneeze dog_bark rooster",
        "chainsaw helicopter clock_tick",
        "",
    ),
    _small("six or eight", "digits", 100, "six", "eight"),
    _small("one or nine", "digits", 200, "one", "nine"),
    _small("zero or the rest", "digits", 300, "zero", ""),
    _small("under five or not", "digits", 250, "zero one two three four", ""),
    _small("two, three or eight", "digits", 150, "two", "three", "eight"),
]


@functools.cache
def vectors(source: str, encoder: str) -> np.ndarray:
    found = embeddings(study(source).labelled.corpus, ENCODERS[encoder])
    return (
        np.mean([found.named(view) for view in found.views], axis=0)
        if encoder == "wav2vec"
        else found
    )


def draw(task: Task, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Pool rows, test rows, every row's label (-1 for none), and every row's group. 30% of the groups are held out."""
    source, rng = study(task.source), np.random.default_rng(seed)
    y, groups = source.labelled.y, source.labelled.corpus.infants
    if task.by_speaker:
        y, groups = np.unique(groups, return_inverse=True)[1] % 2, y
    elif task.classes:
        rest = task.classes.index(REST) if REST in task.classes else -1
        joined = [
            next((n for n, labels in enumerate(task.classes) if name in labels), rest)
            for name in source.classes
        ]
        y = np.array([*joined, -1])[y]
    names = np.unique(groups)
    held = (
        list(itertools.combinations(names, 2))[seed % 15]
        if len(names) == 6
        else rng.permutation(names)[: round(0.3 * len(names))]
    )
    is_test = np.isin(groups, held)
    pool = np.flatnonzero(~is_test & ((y >= 0) | (task.pool is None)))
    if task.is_thinned:
        kept = np.append(rng.permutation(np.geomspace(1, 0.1, y.max() + 1)), 1)
        pool = pool[rng.random(len(pool)) < kept[y[pool]]]
    return (
        np.sort(rng.permutation(pool)[: task.pool]),
        np.flatnonzero(is_test & (y >= 0)),
        y,
        groups,
    )
