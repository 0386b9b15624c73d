"""The middle of a round, which touches no store. Live work and simulation both run exactly this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cryloop.models.head.model import HeadModel
from cryloop.models.head.pool import FIT_ROWS
from cryloop.models.protocol import Model
from cryloop.models.registry import make_model
from cryloop.rounds.stopping import Guesses, movement_between
from cryloop.selection import choose
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.cohort import balanced
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.store.results import Step
from cryloop_platform.training.curves import in_generation


@dataclass(frozen=True)
class FitResult:
    """A fitted model with the rows that it was given."""

    training: Labelled
    model: Model | None  # None while the labels cannot train one
    pseudo: np.ndarray  # (rows,): the pseudo-labels that taught it, or -1


@dataclass(frozen=True)
class Request:
    """How many picks a round should make, and among which rows of `FitResult.training`."""

    count: int
    queued: np.ndarray  # (rows,): waiting for an answer, so that picks keep away from them
    askable: np.ndarray  # (rows,): may be picked


@dataclass(frozen=True)
class RoundResult:
    """What the middle of a round comes to."""

    fitted: FitResult
    picks: np.ndarray  # rows of `fitted.training`; at the infant level each stands for its infant
    guesses: Guesses | None  # None with no model
    step: Step


class ActiveLearner:
    """Trains the model that `settings` name, for that many classes, and picks what to label."""

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.level = level_of(settings)
        self.model = make_model(settings, classes)

    def run_round(
        self,
        training: Labelled,
        classes: Sequence[str],
        rng: np.random.Generator,
        request: Callable[[FitResult], Request | None],
        earlier: Guesses | None,
        self_train: int = 1,
        after_each: Callable[[FitResult], None] | None = None,
        queued: Sequence[int] = (),
    ) -> RoundResult:
        """Trains, self-trains, measures how far the guesses moved, and picks.

        Args:
            training: All clips of training infants, labelled or not.
            classes: The names of the classes.
            rng: Decides the sample of a large pool, and the picks.
            request: Given the fit, says what to pick, or None for nothing.
            earlier: The guesses of the round before, if it had a model.
            self_train: As for `learn`, and so are `after_each` and `queued`.
        """
        fitted = self.learn(training, rng, self_train, after_each, queued)
        corpus = fitted.training.corpus
        guesses = None
        if fitted.model:
            guesses = Guesses(corpus.keys, fitted.model.ranking_proba(corpus).argmax(1))
        spent = self.level.labels_spent(training, classes)  # those that the fit left out too
        step = Step(
            labels=sum(spent.values()),
            labels_by_class=spent,
            movement=movement_between(earlier, guesses),
        )
        wanted = request(fitted)
        picks = self.pick(fitted, wanted, rng) if wanted else np.zeros(0, int)
        return RoundResult(fitted, picks, guesses, step)

    def learn(
        self,
        training: Labelled,
        rng: np.random.Generator,
        self_train: int = 1,
        after_each: Callable[[FitResult], None] | None = None,
        queued: Sequence[int] = (),
    ) -> FitResult:
        """Fits on the labels, then lets each model teach the next. Returns the last.

        Args:
            training: All clips of training infants, labelled or not.
            rng: Decides the sample of a large pool.
            self_train: How many students follow the first model.
            after_each: Is shown every one of the models, the first included.
            queued: Keys of clips that stay in any sample, so that picks keep away from them.
        """
        training = balanced(training, self.settings.cohort, self.settings.seed)
        training = _within_limit(training, self.model.pool_limit, rng, queued)
        pseudo = np.full(len(training), -1)
        if not self.level.can_train(training):
            return FitResult(training, None, pseudo)
        self.model.fit(training)
        for generation in range(self_train + 1):
            if generation:
                with in_generation(generation):
                    pseudo = self.model.self_train()
            if after_each:
                after_each(FitResult(training, self.model, pseudo))
        return FitResult(training, self.model, pseudo)

    def vectors(self, fitted: FitResult) -> np.ndarray:
        """Returns the unit vectors (rows, dimensions) in which the round selects."""
        corpus = fitted.training.corpus
        return fitted.model.embed(corpus) if fitted.model else self.model.cold_vectors(corpus)

    def pick(self, fitted: FitResult, request: Request, rng: np.random.Generator) -> np.ndarray:
        """Returns the rows of `fitted.training` to ask about."""
        corpus = fitted.training.corpus
        if not request.count or not len(corpus):
            return np.zeros(0, int)
        candidates = self.level.candidates(corpus, self.vectors(fitted), self._proba(fitted))
        rows = candidates.rows
        chosen = choose(
            self.settings.selection.strategy,
            request.count,
            candidates.vectors,
            fitted.training.y[rows],
            candidates.proba,
            candidates.infants,
            queued=request.queued[rows],
            askable=request.askable[rows],
            recordings=candidates.recordings,
            seed=rng,
        )
        return rows[chosen]

    def _proba(self, fitted: FitResult) -> np.ndarray | None:
        """Returns the cheapest probabilities that serve the strategy."""
        strategy = self.settings.selection.strategy
        if not fitted.model or strategy == "random":
            return None
        if strategy == "default":
            return fitted.model.ranking_proba(fitted.training.corpus)
        return fitted.model.predict_proba(fitted.training.corpus)


def _within_limit(
    training: Labelled, limit: int, rng: np.random.Generator, queued: Sequence[int]
) -> Labelled:
    """Returns `training`, or a sample of it if the pool or the labelled clips are too many."""
    order = training.corpus.keys.argsort()
    pool = order[training.y[order] < 0]
    known = order[training.y[order] >= 0]
    labelled_limit = max(HeadModel.pool_limit, len(np.unique(training.units[known])))
    if len(pool) <= limit and len(known) <= labelled_limit:
        return training
    pool = _pool_order(training.corpus.keys, pool, limit, rng, queued)[:limit]
    known = _evenly_by_label(training.units, known)[:labelled_limit]
    return training[np.sort(np.concatenate([pool, known]))]


def _pool_order(
    keys: np.ndarray, pool: np.ndarray, limit: int, rng: np.random.Generator, queued: Sequence[int]
) -> np.ndarray:
    """Orders the rows `pool`, given by rising key, as a lasting sample, the queue, and the rest.

    Keys are hashes, so the lowest are a sample that lasts from round to round. The head is fitted
    on those, or its guesses would move with no new label. The rest is drawn afresh, so that any
    clip may be picked.
    """
    lasting = min(FIT_ROWS, limit // 4)
    fresh = rng.permutation(pool[lasting:])
    is_queued = np.isin(keys[fresh], np.array(queued, np.int64))
    return np.concatenate([pool[:lasting], fresh[is_queued][:lasting], fresh[~is_queued]])


def _evenly_by_label(units: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Orders the rows `known` as the first clip of each label, then the second, and so on."""
    known = known[np.argsort(units[known], kind="stable")]
    place_in_unit = np.arange(len(known)) - np.searchsorted(units[known], units[known])
    return known[np.argsort(place_in_unit, kind="stable")]
