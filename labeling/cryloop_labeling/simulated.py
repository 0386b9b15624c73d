"""Annotators who answer from known labels, at once, and as often wrongly as they are told to."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import numpy as np

from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Subject, Task

ADJUDICATOR = "simulated adjudicator"


class SimulatedTeam:
    """Tasks reach the annotators at random. Their adjudicator is as good as the best of them."""

    def __init__(
        self,
        store: Store,
        truth: Callable[[Subject], int | None],
        error_rates: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        self.truth, self.classes = truth, len(store.classes.names())
        self.error_rates = dict(error_rates or {"simulated annotator": 0.0})
        self.answers = store.answers.all()
        self.rng = np.random.default_rng([seed, len(self.answers)])

    def pull(self) -> list[Answer]:
        return list(self.answers)

    def push(self, lacking: Mapping[Task, int]) -> None:
        for task, count in lacking.items():
            rates = (
                {ADJUDICATOR: min(self.error_rates.values())}
                if task.purpose == "adjudication"
                else self.error_rates
            )
            free = sorted(
                rates.keys()
                - {answer.annotator for answer in self.answers if answer.task == task.key}
            )
            for name in self.rng.permutation(free)[:count].tolist():
                self.answers.append(self._answer(task, name, rates[name]))

    def _answer(self, task: Task, name: str, error_rate: float) -> Answer:
        now = datetime.now(UTC).isoformat()
        if (class_id := self.truth(task.subject)) is None:
            return Answer(task.key, name, name, "skip", answered_at=now)
        if self.rng.random() < error_rate:
            class_id = (class_id + int(self.rng.integers(1, self.classes))) % self.classes
        return Answer(task.key, name, name, "class", class_id, answered_at=now)
