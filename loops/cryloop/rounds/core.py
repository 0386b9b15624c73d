"""The middle of a round, which touches no store. Live work and simulation both run exactly this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cryloop.models.head.model import HeadModel
from cryloop.models.head.projection import FIT_ROWS
from cryloop.models.protocol import Model
from cryloop.models.registry import make_model
from cryloop.selection import choose
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.cohort import balanced
from cryloop_platform.data.labelled import Labelled


@dataclass(frozen=True)
class FitResult:
    """A fitted model with the rows that it was given, or no model while the labels cannot train one."""

    training: Labelled
    model: Model | None
    pseudo: np.ndarray


class ActiveLearner:
    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.model = make_model(settings, classes)
        self._cold = (
            self.model if isinstance(self.model, HeadModel) else HeadModel(settings, classes)
        )

    def learn(
        self,
        training: Labelled,
        rng: np.random.Generator,
        self_train: int = 1,
        after_each: Callable[[FitResult], Any] | None = None,
        queued: Sequence[int] = (),
    ) -> FitResult:
        """Fits on the labels, then lets each model teach the next. `after_each` sees every one of them.

        The clips whose keys are `queued` stay in any sample of the pool, so that new picks keep away from them.
        """
        training = _within_limit(
            balanced(training, self.settings.cohort, self.settings.seed),
            self.model.pool_limit,
            rng,
            queued,
        )
        fitted = FitResult(training, None, np.full(len(training), -1))
        if not self._can_train(training):
            return fitted
        for generation in range(self_train + 1):
            if not generation:
                self.model.fit(training)
            fitted = FitResult(
                training, self.model, self.model.self_train() if generation else fitted.pseudo
            )
            if after_each:
                after_each(fitted)
        return fitted

    def _can_train(self, training: Labelled) -> bool:
        if self.settings.level == "region":
            return any(
                label.regions
                for row in np.flatnonzero(training.y >= 0)
                for label in training.reviews.get(training.corpus.recording(row).hash, [])
            )
        return len(np.unique(training.y[training.y >= 0])) > 1

    def ranking(self, fitted: FitResult, clips: Any) -> np.ndarray:
        """Probabilities good enough for the most likely class, and for the default strategy."""
        assert fitted.model
        return (
            fitted.model.rough_proba(clips)
            if isinstance(fitted.model, HeadModel)
            else fitted.model.predict_proba(clips)
        )

    def vectors(self, fitted: FitResult) -> np.ndarray:
        corpus = fitted.training.corpus
        return fitted.model.embed(corpus) if fitted.model else self._cold.cold_vectors(corpus)

    def pick(
        self, fitted: FitResult, n: int, queued: np.ndarray, askable: np.ndarray, seed: Any
    ) -> np.ndarray:
        """Rows of `fitted.training` to ask about. At the infant level, each stands for its infant."""
        corpus, y, strategy = (
            fitted.training.corpus,
            fitted.training.y,
            self.settings.selection.strategy,
        )
        if not n or not len(corpus):
            return np.zeros(0, int)
        vectors, proba = self.vectors(fitted), None
        if fitted.model and strategy != "random":
            proba = (
                self.ranking(fitted, corpus)
                if strategy == "default"
                else fitted.model.predict_proba(corpus)
            )
        _, first, infant = np.unique(corpus.infants, return_index=True, return_inverse=True)
        if self.settings.level != "infant":
            return choose(
                strategy,
                n,
                vectors,
                y,
                proba,
                infant,
                queued=queued,
                askable=askable,
                recordings=corpus.clips["recording"],
                seed=seed,
            )
        centres = _means(vectors, infant)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
        proba = None if proba is None else _means(proba, infant)
        return first[
            choose(
                strategy,
                n,
                centres,
                y[first],
                proba,
                np.arange(len(first)),
                queued=queued[first],
                askable=askable[first],
                seed=seed,
            )
        ]


def _means(rows: np.ndarray, group: np.ndarray) -> np.ndarray:
    totals = np.zeros((group.max() + 1, rows.shape[1]), rows.dtype)
    np.add.at(totals, group, rows)
    return totals / np.bincount(group)[:, None].astype(rows.dtype)


def _within_limit(
    training: Labelled, limit: int, rng: np.random.Generator, queued: Sequence[int]
) -> Labelled:
    """A large pool is sampled. So are the clips of long labelled recordings, evenly by label.

    Keys are hashes, so the clips with the lowest are a sample that lasts from round to round. The head is fitted on
    those, or its guesses would move with no new label. The rest of the pool is drawn afresh, so that any may be picked.
    """
    order = training.corpus.keys.argsort()
    pool, known = order[training.y[order] < 0], order[training.y[order] >= 0]
    labelled_limit = max(HeadModel.pool_limit, len(np.unique(training.units[known])))
    if len(pool) <= limit and len(known) <= labelled_limit:
        return training
    lasting = min(FIT_ROWS, limit // 4)
    fresh = rng.permutation(pool[lasting:])
    is_queued = np.isin(training.corpus.keys[fresh], np.array(queued, np.int64))
    pool = np.concatenate([pool[:lasting], fresh[is_queued][:lasting], fresh[~is_queued]])
    known = known[np.argsort(training.units[known], kind="stable")]
    turn = np.arange(len(known)) - np.searchsorted(training.units[known], training.units[known])
    return training[
        np.sort(
            np.concatenate([pool[:limit], known[np.argsort(turn, kind="stable")[:labelled_limit]]])
        )
    ]
