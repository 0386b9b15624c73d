"""A project's round: the store and an annotator at its edges, and the core between them."""

import hashlib
import importlib.metadata
import shutil
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.serialization import POOL, pool_guesses, save_model, write_arrays
from cryloop.rounds import experiments, history
from cryloop.rounds.chance import above_chance
from cryloop.rounds.core import ActiveLearner, FitResult, Request, RoundResult
from cryloop.rounds.retention import thin
from cryloop.rounds.stopping import Guesses, is_measuring
from cryloop.rounds.tasks import QUEUE, TaskPlanner
from cryloop.workspace.core import Workspace
from cryloop_labeling import quality
from cryloop_labeling.annotator import Annotator
from cryloop_labeling.consensus import Settled
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import check_cohort
from cryloop_platform.ingest.repeats import search_repeats
from cryloop_platform.store.records import Answer, Task
from cryloop_platform.store.results import Generation, PseudoLabels, RoundRecord
from cryloop_platform.system.files import atomic_write, private_folder, remove
from cryloop_platform.system.progress import warn

_PACKAGES = (
    "cryloop",
    "torch",
    "transformers",
    "lightning",
    "timm",
    "faiss-cpu",
    "scikit-learn",
    "numpy",
    "av",
)
_CONFIDENCE_BINS = 20  # in the histogram of the pool
_GENERATIONS = ".partial-generations"  # where those of a training wait for their round's folder
# No round reads these.
_SETTINGS_BESIDE_ROUNDS = {"descriptions", "export", "studio", "wandb", "search"}


def versions() -> dict[str, str]:
    """Returns the version of each package that can change a result."""
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def input_fingerprint(workspace: Workspace) -> list[Any]:
    """Returns a value that changes whenever another round could come out differently."""
    store = workspace.store
    settings = workspace.settings.model_dump_json(exclude=_SETTINGS_BESIDE_ROUNDS)
    splits = [(infant.id, infant.split) for infant in store.infants.all()]
    return [
        store.answers.last_id(),
        store.labels.revision(),
        store.clips.count(),
        hashlib.sha256(f"{workspace.classes} {settings} {splits}".encode()).hexdigest()[:16],
        store.facts.set_aside or None,
        store.facts.adjudicator,
        *store.identity.tainted_rounds()[-1:],
    ]


def run_round(
    workspace: Workspace,
    annotator: Annotator,
    *,
    only_when_low: bool = False,
    sample: Callable[[], Corpus | None] = lambda: None,
) -> RoundRecord | None:
    """Pulls answers, runs a round if one is due, and pushes every open task either way.

    Args:
        workspace: The project.
        annotator: Whoever answers the tasks.
        only_when_low: Whether to wait until half of the queue is done.
        sample: Returns the part of the corpus that is ready, or None for all of it.

    Returns:
        The round's record, or None when none was due.
    """
    with workspace.lock("round"):
        store, batch = workspace.store, workspace.settings.selection.batch
        _keep_repeats_apart(workspace)
        workspace.choose_encoder()
        store.answers.record(annotator.pull())
        settled = workspace.settled()
        waiting = len(settled.untouched(*QUEUE))
        rounds = store.rounds.all()
        asking = [record for record in rounds if record["queued"] is not None]
        is_new = not asking or asking[-1]["news"] != input_fingerprint(workspace)
        record = None
        if is_new and (waiting <= batch // 2 or not only_when_low):
            mode = _Mode.BATCH if waiting < batch else _Mode.DISPUTES
            record = _Round(workspace, settled, mode, sample()).run()
        else:
            rng = np.random.default_rng(0)
            store.tasks.save(TaskPlanner(workspace.settings, settled, len(rounds), rng).disputes())
        annotator.push(workspace.settled().lacking())
        return record


def train(workspace: Workspace, self_train: int, name: str | None = None) -> RoundRecord:
    """Runs a round that asks nobody, with `self_train` students, and returns its record."""
    with workspace.lock("round"):
        if name is not None:
            experiments.check_name(workspace, name)
        _keep_repeats_apart(workspace)
        workspace.choose_encoder()
        try:
            return _Round(workspace, workspace.settled(), _Mode.TRAIN).run(self_train, name)
        except UserError:
            workspace.store.identity.abandon_round()
            raise
        finally:
            remove(workspace.folder / _GENERATIONS)


def _keep_repeats_apart(workspace: Workspace) -> None:
    """Searches the recordings that no ingest has: those of one cut short, or still going."""
    for repeat in search_repeats(workspace.store):
        warn(f"{' and '.join(repeat.paths)} hold the same sound. See `cryloop infants`.")


class _Mode(Enum):
    """What a round asks of annotators."""

    TRAIN = auto()  # nothing
    DISPUTES = auto()  # only adjudication, because the queue is full
    BATCH = auto()


class _Round:
    """One round of a project, from its settled labels to its stored record and tasks."""

    def __init__(
        self, workspace: Workspace, settled: Settled, mode: _Mode, sample: Corpus | None = None
    ) -> None:
        check_cohort(workspace.store, workspace.settings.cohort)
        self.started = time.monotonic()
        self.fingerprint = input_fingerprint(workspace)
        self.workspace = workspace
        self.settings = workspace.settings
        self.settled = settled
        self.mode = mode
        self.classes = workspace.classes
        labelled = workspace.labelled(settled, sample)
        self.training = labelled[~labelled.corpus.is_test]
        self.test = labelled[labelled.corpus.is_test]
        if sample is not None:
            # Test clips drawn from a part of the corpus would not be uniform, so they wait.
            self.test = self.test[self.test.y >= 0]
        if not len(self.training):
            raise UserError(
                "The project has no clips of training infants. "
                "Add some with `cryloop ingest SOURCE`."
            )
        self.earlier = workspace.store.rounds.all()
        self.number = len(self.earlier) + 1
        workspace.store.identity.begin_round(self.number)
        self.rng = np.random.default_rng([self.settings.seed, self.number])
        self.learner = ActiveLearner(self.settings, len(self.classes))
        self.planner = TaskPlanner(self.settings, settled, self.number, self.rng)
        self.generations: list[Generation] = []

    def run(self, self_train: int = 1, name: str | None = None) -> RoundRecord:
        self.self_train = self_train
        waiting = [task.subject for task in self.settled.untouched("train")]
        result = self.learner.run_round(
            self.training,
            self.classes,
            self.rng,
            self._request,
            self._earlier_guesses(),
            self_train,
            after_each=self._note_generation,
            queued=[subject_key(subject) for subject in waiting if subject.recording],
        )
        if self.mode is _Mode.TRAIN and not result.fitted.model:
            raise UserError(
                "Training needs labels of two classes, on training infants. "
                "Ingest some, or use `cryloop run`."
            )
        answers = self.workspace.store.answers.all()
        tasks = [] if self.mode is _Mode.TRAIN else self.planner.disputes()
        if self.mode is _Mode.BATCH:
            tasks += self.planner.batch(result.fitted, result.picks)
            tasks += self.planner.reserve(self.training, round(quality.answers_a_day(answers)))
        record = self._record(result, tasks, answers)
        if name:
            record["name"] = name
        self._save_files(record, result)
        record["seconds"] = time.monotonic() - self.started
        with self.workspace.store.transaction():  # picks are safe before anything is pushed
            self.workspace.store.rounds.save(record)
            self.workspace.store.tasks.save(tasks)
        thin(self.workspace, self.training)
        return record

    def _request(self, fitted: FitResult) -> Request | None:
        if self.mode is not _Mode.BATCH:
            return None
        score = self.generations[-1]["score"] if self.generations else None
        needs_tests = is_measuring(self.earlier, score, self.settings.selection)
        return self.planner.request(fitted, self.test, needs_tests)

    def _earlier_guesses(self) -> Guesses | None:
        if not self.earlier:
            return None
        pool = pool_guesses(self.workspace.round_folder(self.earlier[-1]))
        return Guesses(pool["keys"], pool["guess"]) if pool else None

    def _note_generation(self, fitted: FitResult) -> None:
        assert fitted.model
        score = fitted.model.score(self.test, self.classes)
        pseudo = _pseudo_labels(fitted, self.classes)
        students = list(fitted.model.students)
        if self.mode is _Mode.TRAIN and len(self.generations) < self.self_train:
            folder = self._waiting_generation(len(self.generations))
            save_model(folder, fitted.model, self.settings, self.classes)
        self.generations.append(Generation(score=score, pseudo=pseudo, students=students))

    def _waiting_generation(self, generation: int) -> Path:
        waiting = private_folder(self.workspace.folder / _GENERATIONS)
        return experiments.generation_folder(waiting, generation)

    def _record(self, result: RoundResult, tasks: list[Task], answers: list[Answer]) -> RoundRecord:
        training = self.training
        last = self.generations[-1] if self.generations else None
        spent = Counter[str]()
        for task in self.settled.tasks:
            spent[task.purpose] += len(self.settled.opinions(task))
        picked = {task.subject for task in self.settled.tasks if task.purpose == "train"}
        picked &= self.settled.labels.keys()
        purposes = Counter[str](task.purpose for task in tasks)
        queued = {purpose: purposes[purpose] for purpose in (*QUEUE, "reserve", "adjudication")}
        waiting = len(self.settled.untouched(*QUEUE, "reserve"))
        unrecorded = {"studio", "wandb", "descriptions"}
        return RoundRecord(
            round=self.number,
            at=datetime.now(UTC).isoformat(),
            seed=self.settings.seed,
            settings=self.settings.model_dump(mode="json", exclude=unrecorded),
            versions=versions(),
            last_answer=self.fingerprint[0],
            news=self.fingerprint,
            labels=result.step["labels"],
            labels_by_class=result.step["labels_by_class"],
            training_infants=len(np.unique(training.corpus.infants[training.y >= 0])),
            test_labels=int(self.test.counts(len(self.classes)).sum()),
            test_digest=history.labels_digest(self.test, self.classes),
            answers=dict(spent),
            expert_minutes=quality.expert_minutes(answers),
            answers_a_day=quality.answers_a_day(answers),
            agreement=quality.agreement(self.settled),
            has_model=result.fitted.model is not None,
            generations=self.generations,
            score=last["score"] if last else None,
            pseudo=last["pseudo"] if last else None,
            queued=None if self.mode is _Mode.TRAIN else queued,
            queue_depth=waiting + len(tasks) - purposes["adjudication"],
            movement=result.step["movement"],
            above_chance=above_chance(result.fitted.model, result.fitted.training, len(picked)),
            seconds=time.monotonic() - self.started,
        )

    def _save_files(self, record: RoundRecord, result: RoundResult) -> None:
        """Saves the model, with its guesses on the pool and on the test clips."""
        fitted = result.fitted
        if not fitted.model or not result.guesses:
            return
        pool = {
            "keys": result.guesses.keys,
            "guess": result.guesses.classes,
            "pseudo": fitted.pseudo,
            "place": _main_directions(self.learner.vectors(fitted)),
            "y": fitted.training.y,
            "reviews": fitted.training.review_keys(),
        }
        with atomic_write(self.workspace.round_folder(record)) as folder:
            save_model(folder, fitted.model, self.settings, self.classes, at=record["at"])
            write_arrays(folder / POOL, pool)
            for generation in range(self.self_train if self.mode is _Mode.TRAIN else 0):
                kept = experiments.generation_folder(folder, generation)
                shutil.move(self._waiting_generation(generation), kept)
        history.remember_predictions(self.workspace, record, fitted.model, self.test)


def _pseudo_labels(fitted: FitResult, classes: list[str]) -> PseudoLabels:
    """Describes the pseudo-labels that taught a model, and how sure it is of the pool."""
    assert fitted.model
    corpus = fitted.training.corpus
    in_pool = fitted.training.y < 0
    confidence = np.zeros(0)
    if in_pool.any():
        confidence = fitted.model.predict_proba(corpus).max(1)[in_pool]
    by_source: dict[str, dict[str, int]] = {}
    for row in np.flatnonzero(fitted.pseudo >= 0):
        by_class = by_source.setdefault(corpus.recording(row).source, Counter())
        by_class[classes[fitted.pseudo[row]]] += 1
    counts = fitted.model.pseudo_counts(fitted.pseudo, len(classes))
    histogram, _ = np.histogram(confidence.clip(0, 1), _CONFIDENCE_BINS, (0, 1))
    return PseudoLabels(
        pool=int(in_pool.sum()),
        accepted=dict(zip(classes, counts.tolist(), strict=True)),
        by_source=by_source,
        confidence=histogram.tolist(),
    )


def _main_directions(vectors: np.ndarray) -> np.ndarray:
    """Returns each vector's place (rows, 2) on the first two principal axes."""
    centred = vectors - vectors.mean(0)
    _, axes = np.linalg.eigh(centred.T @ centred)  # by rising variance
    return centred @ axes[:, :-3:-1]
