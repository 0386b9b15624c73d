"""What a round asks: picks, test draws, gold, second opinions, disputes and a reserve."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cryloop.rounds.core import FitResult, Request
from cryloop_labeling.consensus import GOLD, Settled
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of, rows_of_subjects
from cryloop_platform.store.records import Purpose, Subject, Task

QUEUE = ("train", "test", "gold")  # the purposes of the tasks that make up a batch
_MOST_ANSWERS = 3  # to one task, however much its label is doubted
_DOUBT_SHARE = 0.4  # of a batch, at most
_WORTH_ASKING_AGAIN = 0.3  # the chance that a label is wrong
_MEASURING_SHARE = 0.8  # of a batch, for test tasks; the picks show if predictions move again
_POOL_FOR_RESERVE = 10  # days of work; a smaller pool is too precious for random tasks


class TaskPlanner:
    """Makes the tasks of one round. A batch is `request`, then the learner's picks, then `batch`.

    Args:
        settings: The project's settings.
        settled: The tasks and answers so far.
        number: The round's number.
        rng: The round's source of chance.
    """

    def __init__(
        self, settings: Settings, settled: Settled, number: int, rng: np.random.Generator
    ) -> None:
        self.settings = settings
        self.level = level_of(settings)
        self.settled = settled
        self.number = number
        self.rng = rng
        self.asked = {task.subject for task in settled.tasks}
        annotators = {
            annotator
            for task in settled.tasks
            if task.purpose != "adjudication"
            for annotator in settled.answers.get(task.key, {})
        }
        self.team = len(annotators)
        self._test_order: Iterator[Subject] = iter(())  # the test subjects that are left to ask
        self._unpicked: list[Task] = []  # the batch's test draws, gold and second opinions

    def _task(self, subject: Subject, purpose: Purpose) -> Task:
        is_doubled = self.rng.random() < self.settings.team.overlap_share and self.team > 1
        self.asked.add(subject)
        return Task(subject, purpose, self.number, wanted=2 if is_doubled else 1)

    def request(self, fitted: FitResult, test: Labelled, is_measuring: bool = False) -> Request:
        """Plans the batch's test draws and checks, and returns the room that is left for picks.

        With `is_measuring`, most of the batch is test draws. They come in the same order.
        """
        size = self.settings.selection.batch
        self._test_order = self._unasked(test, self.level.test_order(test.corpus))
        tests = self._tests_owed(size)
        if is_measuring:
            tests = max(tests, round(_MEASURING_SHARE * size))
        self._unpicked = [*self._test_draws(tests), *self._gold(size)]
        room = max(size - len(self._unpicked), 0)
        self._unpicked += self._doubted(fitted, min(round(_DOUBT_SHARE * size), room))
        corpus = fitted.training.corpus
        waiting = [task.subject for task in self.settled.untouched("train")]
        return Request(
            count=max(size - len(self._unpicked), 0),
            queued=rows_of_subjects(corpus, waiting),
            askable=~rows_of_subjects(corpus, self.asked),
        )

    def batch(self, fitted: FitResult, rows: np.ndarray) -> list[Task]:
        """Returns tasks for the picked `rows` and those of `request`, shuffled to hide purposes."""
        corpus = fitted.training.corpus
        picks = [self._task(self.level.subject(corpus, row), "train") for row in rows]
        if self.settings.team.propose_regions and fitted.model and picks:
            proposals = fitted.model.propose_regions(corpus[rows])
            picks = [
                replace(task, proposal=regions)
                for task, regions in zip(picks, proposals, strict=True)
            ]
        tasks = self._unpicked + picks
        if self.settings.selection.test_share:  # once the pool runs out, the test set is finished
            tasks += self._test_draws(self.settings.selection.batch - len(tasks))
        return [tasks[at] for at in self.rng.permutation(len(tasks))]

    def _unasked(self, rows: Labelled, order: np.ndarray) -> Iterator[Subject]:
        free = (rows.y < 0) & ~rows_of_subjects(rows.corpus, self.asked)
        for row in order[free[order]]:
            if (subject := self.level.subject(rows.corpus, row)) not in self.asked:
                yield subject

    def _tests_owed(self, size: int) -> int:
        """Returns how many test tasks a batch of `size` needs to keep up their share."""
        spent = [task.purpose for task in self.settled.tasks if task.purpose in QUEUE]
        due = round(self.settings.selection.test_share * (len(spent) + size))
        return min(due - spent.count("test"), max(size // 2, 1))

    def _test_draws(self, count: int) -> list[Task]:
        """Returns up to `count` test tasks, in an order that no model has a say in."""
        subjects = itertools.islice(self._test_order, max(count, 0))
        return [self._task(subject, "test") for subject in subjects]

    def _gold(self, size: int) -> list[Task]:
        """Returns gold tasks, such that everyone gets each once, those who joined later too."""
        tasks = {task.subject: task for task in self.settled.tasks if task.purpose == "gold"}
        team = max(self.team, 1)
        due = []
        for subject, label in self.settled.labels.items():
            task = tasks.get(subject)
            if label.source == GOLD and (task is None or task.wanted < team):
                due.append(replace(task or Task(subject, "gold", self.number), wanted=team))
        whole, fraction = divmod(self.settings.team.gold_share * size / team, 1)
        if self.rng.random() < fraction:
            whole += 1
        return due[: int(whole)]

    def _doubted(self, fitted: FitResult, most: int) -> list[Task]:
        """Returns the tasks whose labels are likeliest wrong, each wanting one more answer."""
        if self.team < 2 or not fitted.model:
            return []
        held_out = fitted.model.held_out_proba()
        if held_out is None:
            return []
        training = fitted.training
        waiting = self.settled.lacking()
        rows_of = defaultdict(list)
        for row in np.flatnonzero(training.y >= 0).tolist():
            rows_of[self.level.subject(training.corpus, row)].append(row)
        doubts = {}
        for task in self.settled.tasks:
            confidence = self.settled.confidence.get(task.subject)
            rows = rows_of.get(task.subject)
            is_done = task.purpose in ("train", "reserve") and task not in waiting
            if is_done and confidence and rows and task.wanted < min(_MOST_ANSWERS, self.team):
                proba = held_out[rows, training.y[rows]].mean()
                doubt = _chance_wrong(confidence, proba, held_out.shape[1])
                if doubt > _WORTH_ASKING_AGAIN:  # never so for NaN, where no fold could judge
                    doubts[task] = doubt
        worst = sorted(doubts, key=lambda task: -doubts[task])[:most]
        return [replace(task, wanted=task.wanted + 1, is_doubted=True) for task in worst]

    def disputes(self) -> list[Task]:
        """Returns a task for the adjudicator for each dispute whose answers are all in."""
        busy = {task.subject for task in self.settled.lacking()}
        busy |= {task.subject for task in self.settled.tasks if task.purpose == "adjudication"}
        ready = self.settled.disputed - busy
        due = dict.fromkeys(task.subject for task in self.settled.tasks if task.subject in ready)
        return [Task(subject, "adjudication", self.number) for subject in due]

    def reserve(self, training: Labelled, days_work: int) -> list[Task]:
        """Returns random clips to stand behind the queue, for a day on which the loop is down.

        Picks would go stale there. `days_work` is how many answers the team gives in a day.
        """
        short = days_work - self.settings.selection.batch - len(self.settled.untouched("reserve"))
        is_pool_small = (training.y < 0).sum() < _POOL_FOR_RESERVE * days_work
        if short <= 0 or is_pool_small or not self.level.has_reserve:
            return []
        subjects = self._unasked(training, self.rng.permutation(len(training)))
        return [self._task(subject, "reserve") for subject in itertools.islice(subjects, short)]


def _chance_wrong(confidence: float, proba: float, classes: int) -> float:
    """Joins the annotators' `confidence` in a label with a held-out model's `proba` for it."""
    against = (1 - confidence) * (1 - proba) / (classes - 1)
    return against / (against + confidence * proba + 1e-12)
