"""cryloop's learning curve on one task and seed: the default, or the default less one part."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from cryloop import Learner
from cryloop.models.head.pool import Pool
from cryloop.selection import choose
from cryloop_platform.data.levels import LEVELS
from cryloop_platform.embedding.matrix import Embeddings
from cryloop_platform.evaluation.classification import balanced_accuracy, by_unit
from efficiency_tasks import Part, Task, draw, vectors

PARTS = ("halves", "metrics", "pseudo-labels", "selection")


def _without(part: str, X: Embeddings) -> Embeddings:
    return Embeddings(X, X.views) if part == "halves" else X


class Trial:
    """One task under one seed. Every transform is fitted on the pool alone.

    Args:
        task: The task.
        seed: Decides the split.
        without: One of PARTS to leave out.
        X: The corpus's embeddings, if not the default ones.
    """

    def __init__(
        self, task: Task, seed: int, without: str = "", X: Embeddings | None = None
    ) -> None:
        self.task = task
        self.seed = seed
        self.without = without
        self.training, self.test = draw(task, seed)
        X = vectors(task.corpus) if X is None else X
        self.X_test = _without(without, X[self.test.rows])
        self.pool = Pool.of(_without(without, X[self.training.rows]), self.training.groups)
        if without == "metrics":
            metrics = self.pool.metrics
            identities = np.broadcast_to(metrics.maps[0], metrics.maps.shape)
            self.pool = replace(self.pool, metrics=metrics._replace(maps=identities))

    def learners(self) -> Iterator[Learner]:
        """Yields the model after each of the task's steps, as a round would pick and fit."""
        level, training = LEVELS[self.task.level], self.training
        units = level.units(training.corpus)
        _, unit, size = np.unique(units, return_inverse=True, return_counts=True)
        strategy = "random" if self.without == "selection" else "default"
        learner = Learner("none" if self.without == "pseudo-labels" else "default")
        rng = np.random.default_rng(self.seed)
        y = np.full(len(units), -1)
        space, proba = self.pool.label_free_vectors(), None
        for step in self.task.steps:
            tasks = level.candidates(training.corpus, space, proba)
            known = y[tasks.rows]
            picks = choose(
                strategy,
                step - (known >= 0).sum(),
                tasks.vectors,
                known,
                tasks.proba,
                tasks.infants,
                queued=np.zeros(len(known), bool),
                seed=rng,
            )
            y = np.where(np.isin(units, units[tasks.rows[picks]]), training.y, y)
            yield learner.fit(self.pool, y, sample_weight=1 / np.sqrt(size[unit]))
            space, proba = learner.embed(self.pool), softmax(learner.logits(self.pool), axis=1)

    def curve(self) -> list[float]:
        """Returns the balanced accuracy on the test clips after each step."""
        projected = self.pool.projection.transform(self.X_test)
        return [_score(learner, projected, self.test, self.task) for learner in self.learners()]


def _score(learner: Learner, projected: np.ndarray, test: Part, task: Task) -> float:
    proba = softmax(learner.head_.logits(projected), axis=1)
    scored = by_unit(test.y, proba, test.groups, LEVELS[task.level].units(test.corpus))
    return balanced_accuracy(scored.y, learner.classes_[scored.proba.argmax(1)])
