"""One run of benchmarks/networks.py: a network, a method and some labels, on one fold."""

import functools
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from transformers import AutoModel

from cryloop.rounds.core import ActiveLearner, Request
from cryloop.studies import cross_validation
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.encoders import load_config
from cryloop_platform.embedding.pretrained import located
from cryloop_platform.evaluation.classification import Scored
from cryloop_platform.io.audio import RATE, Numbered
from cryloop_platform.system.files import atomic_write
from shared import CACHE, study

FOLDS = 3  # of infants
RUNS = CACHE / "networks"  # delete it to measure afresh
_PICKED_AT_ONCE = 10
_WAV2VEC_LAYERS = 2
# A short training needs higher rates than the paper's. Every method gets these.
_WAV2VEC_TRAINING = ["training.epochs=4", "training.rate=1e-4"]


class Run(NamedTuple):
    """What to train, and on which labels."""

    network: str  # light-cnn, wav2vec2 or head
    method: str
    labels: int
    is_picked: bool = False  # by the default head, or else drawn at random
    pool: int | None = None  # training clips in all; None for all that the fold has
    seed: int = 0
    fold: int = 0


class Outcome(NamedTuple):
    """A run's predictions on its test clips, and what became of its pseudo-labels."""

    scored: Scored
    labels: int
    pseudo_labels: int
    checked: int  # pseudo-labels of clips with a hidden label
    right: int


@dataclass(frozen=True)
class Decoded(Corpus):
    """A corpus whose audio is in memory, because decoding would cost as much as training."""

    sounds: dict[int, np.ndarray] = field(default_factory=dict)  # by key

    def waves(self) -> Iterator[Numbered]:
        return enumerate(self.sounds[key] for key in self.keys.tolist())


@functools.cache
def _cries(is_cut: bool) -> Labelled:
    """Returns the cries: whole, or each clip cut to its loudest second."""
    if is_cut:
        whole = _cries(False)
        sounds = {key: _loudest_second(wave) for key, wave in whole.corpus.sounds.items()}
        return replace(whole, corpus=replace(whole.corpus, sounds=sounds, cache=RUNS / "cut"))
    labelled = study("cries").labelled
    corpus = labelled.corpus
    sounds = {int(corpus.keys[row]): wave for row, wave in corpus.waves()}
    decoded = Decoded(corpus.clips, corpus.recordings, corpus.cache, sounds=sounds)
    return replace(labelled, corpus=decoded)


def _loudest_second(wave: np.ndarray) -> np.ndarray:
    if len(wave) <= RATE:
        return wave
    energy = np.cumsum(np.square(wave), dtype=float)
    start = np.argmax(energy[RATE:] - energy[:-RATE])
    return wave[start : start + RATE]


def _short_wav2vec() -> str:
    """Returns the folder of a checkpoint that holds the first layers of wav2vec 2.0."""
    name = "facebook/wav2vec2-base-960h"
    folder = RUNS / "wav2vec2"
    if not folder.exists():
        config = load_config(name)
        config.num_hidden_layers = _WAV2VEC_LAYERS
        with atomic_write(folder) as partial:
            AutoModel.from_pretrained(located(name), config=config).save_pretrained(partial)
    return str(folder)


def _settings(run: Run) -> Settings:
    overrides = [f"pseudo.method={run.method}", f"seed={FOLDS * run.seed + run.fold}"]
    if run.network == "wav2vec2":
        overrides += [f"model.checkpoint={_short_wav2vec()}", *_WAV2VEC_TRAINING]
    presets = {"head": "default", "light-cnn": "light-cnn", "wav2vec2": "wav2vec2-anneal"}
    return load_settings(None, presets[run.network], overrides)


def _split(run: Run, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    """Returns the training clips with all their labels, and the labelled test clips."""
    cries = _cries(run.network == "wav2vec2")
    is_test = cross_validation.by_infant(study("cries"), FOLDS, run.seed) == run.fold
    pool = np.sort(rng.permutation(np.flatnonzero(~is_test))[: run.pool])
    return cries[pool], cries[is_test & (cries.y >= 0)]


def _with_labels(run: Run, truth: Labelled, rng: np.random.Generator) -> Labelled:
    """Returns `truth` with the run's labels alone. A larger random budget holds each smaller."""
    y = np.full(len(truth), -1)
    has_answer = truth.y >= 0
    if not run.is_picked:
        rows = rng.permutation(np.flatnonzero(has_answer))[: run.labels]
        y[rows] = truth.y[rows]
        return replace(truth, y=y)
    head = ActiveLearner(_settings(run._replace(network="head", method="default")), 2)
    request = Request(_PICKED_AT_ONCE, np.zeros(len(y), bool), has_answer)
    for _ in range(run.labels // _PICKED_AT_ONCE):
        rows = head.pick(head.learn(replace(truth, y=y.copy()), rng), request, rng)
        y[rows] = truth.y[rows]
    return replace(truth, y=y)


def _measured(run: Run) -> dict[str, object]:
    rng = np.random.default_rng([run.seed, run.fold])
    truth, test = _split(run, rng)
    training = _with_labels(run, truth, rng)
    started = time.process_time()
    fitted = ActiveLearner(_settings(run), 2).learn(training, rng)
    checked = (fitted.pseudo >= 0) & (truth.y >= 0)
    proba = fitted.model.predict_proba(test.corpus)
    print(run, f"{time.process_time() - started:.0f} s", fitted.model.students, file=sys.stderr)
    return {
        "scored": [test.y.tolist(), proba.tolist(), test.corpus.infants.tolist()],
        "labels": int((training.y >= 0).sum()),
        "pseudo_labels": int((fitted.pseudo >= 0).sum()),
        "checked": int(checked.sum()),
        "right": int((fitted.pseudo == truth.y)[checked].sum()),
    }


def outcome(run: Run) -> Outcome:
    """Returns a run's outcome, from the disk if it was measured before."""
    path = RUNS / f"{'-'.join(map(str, run))}.json"
    if not path.exists():
        RUNS.mkdir(parents=True, exist_ok=True)
        measured = _measured(run)
        with atomic_write(path) as partial:
            partial.write_text(json.dumps(measured))
    stored = json.loads(path.read_text())
    return Outcome(**stored | {"scored": Scored(*map(np.array, stored["scored"]))})
