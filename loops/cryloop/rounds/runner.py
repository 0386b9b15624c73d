"""A project's round: the store and an annotator at its edges, and the core between them."""

import importlib.metadata
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cryloop.models.serialization import POOL, pool_guesses, save_model, write_arrays
from cryloop.rounds import history
from cryloop.rounds.core import ActiveLearner, FitResult
from cryloop.rounds.retention import thin
from cryloop.rounds.stopping import movement
from cryloop.rounds.tasks import QUEUE, TaskPlanner
from cryloop.workspace.core import Workspace
from cryloop_labeling import quality
from cryloop_labeling.annotator import Annotator
from cryloop_labeling.consensus import Settled, settle
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write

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


def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def input_fingerprint(workspace: Workspace) -> list[Any]:
    """Differs from that of the last round when another round could come out differently."""
    store = workspace.store
    counts = [store.labels.last_id(), store.clips.count(), len(store.classes.names())]
    return [
        store.answers.last_id(),
        *counts,
        store.facts.set_aside or None,
        store.facts.adjudicator,
    ]


def run_round(
    workspace: Workspace,
    annotator: Annotator,
    *,
    only_when_low: bool = False,
    sample: Callable[[], Corpus | None] = lambda: None,
) -> dict[str, Any] | None:
    """Returns the round's record, or None when none was due. Either way the annotator ends up with every open task."""
    with workspace.lock("round"):
        store, batch = workspace.store, workspace.settings.selection.batch
        store.answers.record(annotator.pull())
        settled = settle(store)
        waiting = len(settled.untouched(*QUEUE))
        last = next(
            (record for record in store.rounds.all()[::-1] if record["queued"] is not None), None
        )
        is_low = waiting <= batch // 2
        record = None
        if (last is None or last["news"] != input_fingerprint(workspace)) and (
            is_low or not only_when_low
        ):
            record = _Round(workspace, settled, sample()).play(asks=waiting < batch)
        else:
            store.tasks.save(
                TaskPlanner(
                    workspace.settings, settled, len(store.rounds.all()), np.random.default_rng(0)
                ).disputes()
            )
        annotator.push(settle(store).lacking())
        return record


def train(workspace: Workspace, self_train: int) -> dict[str, Any]:
    """A round that asks nobody."""
    with workspace.lock("round"):
        return _Round(workspace, settle(workspace.store), None).play(
            asks=None, self_train=self_train
        )


class _Round:
    def __init__(self, workspace: Workspace, settled: Settled, sample: Corpus | None) -> None:
        self.started, self.fingerprint = time.monotonic(), input_fingerprint(workspace)
        self.workspace = workspace
        self.settings = workspace.settings
        self.settled = settled
        self.classes = workspace.classes
        labelled = workspace.labelled(settled, sample)
        self.training, self.test = (
            labelled[~labelled.corpus.is_test],
            labelled[labelled.corpus.is_test],
        )
        if (
            sample is not None
        ):  # test clips drawn from a part of the corpus would not be uniform, so they wait
            self.test = self.test[self.test.y >= 0]
        if not len(self.training):
            raise UserError(
                "The project has no clips of training infants. Add some with `cryloop ingest SOURCE`."
            )
        self.earlier = workspace.store.rounds.all()
        self.number = len(self.earlier) + 1
        self.rng = np.random.default_rng([self.settings.seed, self.number])
        self.loop = ActiveLearner(self.settings, len(self.classes))

    def play(self, asks: bool | None, self_train: int = 1) -> dict[str, Any]:
        generations: list[dict[str, Any]] = []
        queued = [
            subject_key(task.subject)
            for task in self.settled.untouched("train")
            if task.subject.recording
        ]
        fitted = self.loop.learn(
            self.training,
            self.rng,
            self_train,
            lambda fitted: generations.append(self._generation(fitted)),
            queued,
        )
        if asks is None and not fitted.model:
            raise UserError(
                "Training needs labels of two classes, on training infants. Ingest some, or use `cryloop run`."
            )
        planner = TaskPlanner(self.settings, self.settled, self.number, self.rng)
        answers = self.workspace.store.answers.all()
        tasks = [] if asks is None else planner.disputes()
        if asks:
            tasks += planner.batch(self.loop, fitted, self.test)
            tasks += planner.reserve(self.training, round(quality.answers_a_day(answers)))
        purposes = Counter[str](task.purpose for task in tasks)
        record = {
            "round": self.number,
            "at": datetime.now(UTC).isoformat(),
            "seed": self.settings.seed,
            "settings": self.settings.model_dump(
                mode="json", exclude={"studio", "wandb", "descriptions"}
            ),
            "versions": versions(),
            "last_answer": self.fingerprint[0],
            "news": self.fingerprint,
            **self._spending(fitted.training),
            "expert_minutes": quality.expert_minutes(answers),
            "answers_a_day": quality.answers_a_day(answers),
            "agreement": quality.agreement(self.settled),
            "has_model": bool(fitted.model),
            "generations": generations,
            **(generations[-1] if generations else {"score": None, "pseudo": None}),
            "queued": None
            if asks is None
            else {purpose: purposes[purpose] for purpose in (*QUEUE, "reserve", "adjudication")},
            "queue_depth": len(self.settled.untouched(*QUEUE, "reserve"))
            + len(tasks)
            - purposes["adjudication"],
        }
        record["movement"] = self._save_files(record, fitted)
        record["seconds"] = time.monotonic() - self.started
        with self.workspace.store.transaction():  # picks are safe before anything is pushed
            self.workspace.store.rounds.save(record)
            self.workspace.store.tasks.save(tasks)
        thin(self.workspace, self.training)
        return record

    def _spending(self, training: Labelled) -> dict[str, Any]:
        counts = training.counts(len(self.classes))
        spent = Counter[str]()
        for task in self.settled.tasks:
            spent[task.purpose] += len(self.settled.opinions(task))
        return {
            "labels": int(counts.sum()),
            "labels_by_class": {"reviewed": int(counts.sum())}
            if self.settings.level == "region"
            else dict(zip(self.classes, counts.tolist(), strict=True)),
            "training_infants": len(np.unique(training.corpus.infants[training.y >= 0])),
            "test_labels": int(self.test.counts(len(self.classes)).sum()),
            "answers": dict(spent),
        }

    def _generation(self, fitted: FitResult) -> dict[str, Any]:
        """One model's score, and the pseudo-labels that taught it."""
        assert fitted.model
        corpus = fitted.training.corpus
        in_pool = fitted.training.y < 0
        accepted = np.flatnonzero(fitted.pseudo >= 0)
        score = history.score_model(fitted.model, self.test, self.classes)
        confidence = (
            fitted.model.predict_proba(corpus).max(1)[in_pool] if in_pool.any() else np.zeros(0)
        )
        by_source: dict[str, Counter[str]] = {}
        for row in accepted:
            by_source.setdefault(corpus.recording(row).source, Counter())[
                self.classes[fitted.pseudo[row]]
            ] += 1
        counts = getattr(
            fitted.model,
            "accepted_frames",
            np.bincount(fitted.pseudo[accepted], minlength=len(self.classes)),
        )
        pseudo = {
            "pool": int(in_pool.sum()),
            "accepted": dict(zip(self.classes, counts.tolist(), strict=False)),
            "by_source": by_source,
        }
        return {
            "score": score,
            "pseudo": pseudo
            | {"confidence": np.histogram(confidence.clip(0, 1), 20, (0, 1))[0].tolist()},
        }

    def _save_files(self, record: dict[str, Any], fitted: FitResult) -> float | None:
        """Saves the model and its guesses on the pool. Returns how far those moved since the last round."""
        if not fitted.model:
            return None
        corpus = fitted.training.corpus
        vectors = self.loop.vectors(fitted)
        guess = fitted.model.predict_proba(corpus).argmax(1)
        vectors = vectors - vectors.mean(0)
        place = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, :-3:-1]
        with atomic_write(self.workspace.round_folder(record)) as folder:
            save_model(folder, fitted.model, self.settings, self.classes, at=record["at"])
            write_arrays(
                folder / POOL,
                {
                    "keys": corpus.keys,
                    "guess": guess,
                    "pseudo": fitted.pseudo,
                    "place": place,
                    "y": fitted.training.y,
                },
            )
        history.remember_predictions(self.workspace, record, fitted.model, self.test)
        if not self.earlier or not (
            before := pool_guesses(self.workspace.round_folder(self.earlier[-1]))
        ):
            return None
        _, then, now = np.intersect1d(before["keys"], corpus.keys, return_indices=True)
        return movement(before["guess"][then], guess[now]) if len(now) else None
