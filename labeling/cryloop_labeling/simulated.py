"""Annotators who answer from known labels, at once, and wrongly at a given rate."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import numpy as np

from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Subject, Task

ADJUDICATOR = "simulated adjudicator"


class SimulatedTeam:
    """A team that tasks reach at random, with an adjudicator as good as its best member.

    Args:
        store: the project's store, whose answers the team starts with.
        truth: gives a subject's class, or None where the task is to be skipped.
        error_rates: by name, how often each annotator is wrong; by default one who never is.
        seed: of who gets which task, and of their errors.
    """

    def __init__(
        self,
        store: Store,
        truth: Callable[[Subject], int | None],
        error_rates: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        self.truth = truth
        self.classes = len(store.classes.names())
        self.error_rates = dict(error_rates or {"simulated annotator": 0.0})
        self.answers = store.answers.all()
        self.rng = np.random.default_rng([seed, len(self.answers)])

    def pull(self) -> list[Answer]:
        """Every answer given so far."""
        return list(self.answers)

    def push(self, lacking: Mapping[Task, int]) -> None:
        """Answers each task, by as many annotators as it lacks."""
        for task, count in lacking.items():
            rates = self.error_rates
            if task.purpose == "adjudication":
                rates = {ADJUDICATOR: min(rates.values())}
            done = {answer.annotator for answer in self.answers if answer.task == task.key}
            free = sorted(rates.keys() - done)
            for name in self.rng.permutation(free)[:count].tolist():
                self.answers.append(self._answer(task, name, rates[name]))

    def _answer(self, task: Task, name: str, error_rate: float) -> Answer:
        now = datetime.now(UTC).isoformat()
        if (class_id := self.truth(task.subject)) is None:
            return Answer(task.key, name, name, "skip", answered_at=now)
        if self.rng.random() < error_rate:
            class_id = (class_id + int(self.rng.integers(1, self.classes))) % self.classes
        return Answer(task.key, name, name, "class", class_id, answered_at=now)
