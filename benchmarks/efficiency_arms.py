"""One seed's learning curves: cryloop's default, and the real scikit-activeml."""

import functools
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax
from skactiveml import pool as peers
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from cryloop import Learner
from cryloop.models.head.projection import Pool, joined, project
from cryloop.models.head.regression import prior_weights
from cryloop.rounds import stopping
from cryloop.selection import choose, label_free_vectors
from cryloop_platform.evaluation.classification import balanced_accuracy
from efficiency_tasks import DEVELOPMENT_SEEDS, Task, draw, vectors

PEERS = {
    "random": peers.RandomSampling,
    "margin": functools.partial(peers.UncertaintySampling, method="margin_sampling"),
    "BADGE": peers.Badge,
    "TypiClust": peers.TypiClust,
    "MaxHerding": peers.MaxHerding,
    "DropQuery": peers.DropQuery,
    "CoreSet": peers.CoreSet,
}
_NEED_A_MODEL = ("margin", "BADGE", "DropQuery")
_PENALTIES = (0.1, 1, 10, 100, 1000)


def regression(C: float) -> LogisticRegression:
    return LogisticRegression(C=C, class_weight="balanced", max_iter=500)


class Trial:
    """One task under one seed. Every transform is fitted on the pool alone."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.seed = task, seed
        self.pool_rows, self.test_rows, y, groups = draw(task, seed)
        self.truth = y[self.pool_rows]
        self.test_y = y[self.test_rows]
        self.groups = groups[self.pool_rows]
        self.classes = y.max() + 1
        self.fitted = functools.cache(self._fitted)
        self.peer_vectors = functools.cache(self._peer_vectors)

    def _fitted(self, encoder: str) -> tuple[Pool, list[np.ndarray]]:
        X = vectors(self.task.source, encoder)
        X = X if encoder == "default" else np.asarray(X)
        pool = Pool.of(X[self.pool_rows], self.groups)
        return pool, project(np.asarray(X[self.test_rows]), pool.arrays)

    def _peer_vectors(self, encoder: str) -> tuple[np.ndarray, np.ndarray]:
        if encoder == "default":
            pool, test = self.fitted(encoder)
            return label_free_vectors(pool).astype(float), joined(
                test, prior_weights(len(test))
            ).astype(float)
        X = np.asarray(vectors(self.task.source, encoder), float)
        scaler = StandardScaler().fit(X[self.pool_rows])
        return normalize(scaler.transform(X[self.pool_rows])), normalize(
            scaler.transform(X[self.test_rows])
        )

    def linear_score(self, encoder: str, C: float, rows: np.ndarray) -> float:
        pool, test = self.peer_vectors(encoder)
        if len(set(self.truth[rows])) < 2:
            return balanced_accuracy(self.test_y, np.full(len(test), self.truth[rows[0]]))
        return balanced_accuracy(
            self.test_y, regression(C).fit(pool[rows], self.truth[rows]).predict(test)
        )

    def learner(
        self, y: np.ndarray, pseudo: str = "default", encoder: str = "default"
    ) -> tuple[Learner, float]:
        pool, test = self.fitted(encoder)
        learner = Learner(pseudo).fit(pool, y)
        return learner, balanced_accuracy(self.test_y, learner.predict(test))

    def _replay(
        self,
        steps: Sequence[int],
        pick: Callable[[np.ndarray, int], np.ndarray],
        learn: Callable[[np.ndarray], dict],
    ) -> list[dict]:
        y, rounds = np.full(len(self.truth), -1), []
        for step in steps:
            if n := min(step, (self.truth >= 0).sum()) - (y >= 0).sum():
                picks = pick(y, int(n))
                y[picks] = self.truth[picks]
            rounds.append(learn(y) if n else rounds[-1])  # a pool that ran out keeps its last score
        return rounds

    def ours(self, steps: Sequence[int], pseudo: str, encoder: str) -> list[dict]:
        pool = self.fitted(encoder)[0]
        past = []
        learner = None
        logits = None

        def pick(y: np.ndarray, n: int) -> np.ndarray:
            space, proba = (
                (learner.embed(pool), softmax(logits, axis=1))
                if learner
                else (label_free_vectors(pool), None)
            )
            return choose(
                "default",
                n,
                space,
                y,
                proba,
                pool.groups,
                queued=np.zeros(len(y), bool),
                askable=self.truth >= 0,
                seed=self.seed,
            )

        def learn(y: np.ndarray) -> dict:
            nonlocal learner, logits
            before = learner and learner.classes_[logits.argmax(1)]
            learner, score = self.learner(y, pseudo, encoder)
            logits = learner.logits(pool)
            moved = (
                None
                if before is None
                else stopping.movement(before, learner.classes_[logits.argmax(1)])
            )
            counts = dict(enumerate(np.bincount(y[y >= 0], minlength=self.classes).tolist()))
            past.append(
                {"labels": int((y >= 0).sum()), "labels_by_class": counts, "movement": moved}
            )
            return {"score": score, "stop": stopping.advice(past)["stop"]}

        return self._replay(steps, pick, learn)

    def peer(self, steps: Sequence[int], name: str, encoder: str) -> list[dict]:
        X = self.peer_vectors(encoder)[0]
        C = tuned_penalty(self.task, encoder)
        strategy = PEERS[name](missing_label=-1, random_state=np.random.RandomState(self.seed))
        model = SklearnClassifier(
            regression(C), classes=range(self.classes), missing_label=-1, random_state=self.seed
        )

        def pick(y: np.ndarray, n: int) -> np.ndarray:
            options = {"clf": model} if name in _NEED_A_MODEL else {}
            rows = np.flatnonzero(self.truth >= 0)  # a row with no label is never picked
            with warnings.catch_warnings(
                action="ignore"
            ):  # about fitting before two classes are known
                return rows[strategy.query(X[rows], y[rows], batch_size=n, **options)]

        def learn(y: np.ndarray) -> dict:
            return {
                "score": self.linear_score(encoder, C, rows := np.flatnonzero(y >= 0)),
                "rows": rows.tolist(),
            }

        return self._replay(steps, pick, learn)

    def relearned(self, rounds: list[dict]) -> list[dict]:
        """A peer's picks under our Learner, which tells selection from learning."""
        known = [
            np.where(np.isin(np.arange(len(self.truth)), done["rows"]), self.truth, -1)
            for done in rounds
        ]
        return [{"score": self.learner(y)[1]} for y in known]


@functools.lru_cache(1)
def _development(task: Task) -> list[Trial]:
    return [Trial(task, seed) for seed in DEVELOPMENT_SEEDS]


@functools.cache
def tuned_penalty(
    task: Task, encoder: str, sizes: tuple[int | None, ...] = (10, 20, 40, 80)
) -> float:
    """The peers' C, for each task and each kind of vectors: the best on development seeds, which are never reported."""

    def score(C: float) -> float:
        scores = []
        for trial in _development(task):
            order = np.random.default_rng(trial.seed).permutation(np.flatnonzero(trial.truth >= 0))
            scores += [
                trial.linear_score(encoder, C, rows[:size])
                for size in sizes
                for rows in ([order, order[::-1]] if size else [order])
            ]
        return float(np.mean(scores))

    return max(_PENALTIES, key=score)
