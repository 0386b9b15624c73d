"""What a round puts to annotators: picks, test draws, gold, second opinions, disputes and a reserve."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cryloop.models.head.model import HeadModel
from cryloop.rounds.core import ActiveLearner, FitResult
from cryloop_labeling.consensus import GOLD, Settled
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.windowing import clip_key, subject_key
from cryloop_platform.store.records import Purpose, Subject, Task

QUEUE = ("train", "test", "gold")
_MOST_ANSWERS = 3
_DOUBT_SHARE = 0.4  # of a batch, at most
_WORTH_ASKING_AGAIN = 0.3  # the chance that a label is wrong


def rows_of_subjects(corpus: Corpus, subjects: Iterable[Subject]) -> np.ndarray:
    """Which rows are the clips, or belong to the infants, among `subjects`."""
    subjects = list(subjects)
    keys = [subject_key(s) for s in subjects if s.recording]
    return np.isin(corpus.keys, np.array(keys, np.int64)) | np.isin(
        corpus.infants, [s.infant for s in subjects if not s.recording]
    )


class TaskPlanner:
    def __init__(
        self, settings: Settings, settled: Settled, number: int, rng: np.random.Generator
    ) -> None:
        self.settings, self.settled, self.number, self.rng = settings, settled, number, rng
        self.asked = {task.subject for task in settled.tasks}
        self.team = len(
            {
                p
                for task in settled.tasks
                if task.purpose != "adjudication"
                for p in settled.answers.get(task.key, {})
            }
        )

    def _subject(self, corpus: Corpus, row: int) -> Subject:
        return (
            Subject(int(corpus.infants[row]))
            if self.settings.level == "infant"
            else corpus.subject(row)
        )

    def _task(self, subject: Subject, purpose: Purpose) -> Task:
        is_doubled = self.rng.random() < self.settings.team.overlap_share and self.team > 1
        self.asked.add(subject)
        return Task(subject, purpose, self.number, wanted=1 + is_doubled)

    def batch(self, loop: ActiveLearner, fitted: FitResult, test: Labelled) -> list[Task]:
        """New tasks in a shuffled order, which hides their purpose, and earlier ones that now want another answer."""
        size = self.settings.selection.batch
        tests = self._test_draws(test, size)
        checks = self._gold(size) + self._doubted(fitted, round(_DOUBT_SHARE * size))
        corpus = fitted.training.corpus
        waiting = [task.subject for task in self.settled.untouched("train")]
        rows = loop.pick(
            fitted,
            max(size - len(tests) - len(checks), 0),
            rows_of_subjects(corpus, waiting),
            ~rows_of_subjects(corpus, self.asked),
            self.rng,
        )
        picks = [self._task(self._subject(corpus, row), "train") for row in rows]
        if (
            self.settings.level == "region"
            and self.settings.team.propose_regions
            and fitted.model
            and len(rows)
        ):
            proposals = fitted.model.regions(corpus[rows])  # type: ignore[attr-defined]
            picks = [
                replace(task, proposal=regions)
                for task, regions in zip(picks, proposals, strict=True)
            ]
        tasks = tests + checks + picks
        return [tasks[at] for at in self.rng.permutation(len(tasks))]

    def _unasked(self, rows: Labelled, order: np.ndarray) -> Iterator[Subject]:
        free = (rows.y < 0) & ~rows_of_subjects(rows.corpus, self.asked)
        for row in order[free[order]]:
            if (subject := self._subject(rows.corpus, row)) not in self.asked:
                yield subject

    def _test_draws(self, test: Labelled, size: int) -> list[Task]:
        """In the order of their keys: uniform, fixed before any model, and still uniform when the corpus grows."""
        spent = [task.purpose for task in self.settled.tasks if task.purpose in QUEUE]
        owed = min(
            round(self.settings.selection.test_share * (len(spent) + size)) - spent.count("test"),
            size // 2 or 1,
        )
        order = np.arange(len(test))
        if self.settings.level == "infant":  # or infants with many clips would come first
            first = np.unique(test.corpus.infants, return_index=True)[1]
            order = first[
                np.argsort([clip_key(str(key), (0, 0)) for key in test.corpus.keys[first]])
            ]
        return [
            self._task(subject, "test")
            for _, subject in zip(range(owed), self._unasked(test, order), strict=False)
        ]

    def _gold(self, size: int) -> list[Task]:
        """Every annotator gets each gold task once, those who joined later too."""
        tasks = {task.subject: task for task in self.settled.tasks if task.purpose == "gold"}
        team = max(self.team, 1)
        gold = [s for s, label in self.settled.labels.items() if label.source == GOLD]
        due = [
            replace(tasks.get(s) or Task(s, "gold", self.number), wanted=team)
            for s in gold
            if s not in tasks or tasks[s].wanted < team
        ]
        allowed = self.settings.team.gold_share * size / team
        return due[: int(allowed) + (self.rng.random() < allowed % 1)]

    def _doubted(self, fitted: FitResult, most: int) -> list[Task]:
        """Training labels that a model which never heard their infant finds unlikely, given who said them."""
        if self.team < 2 or not isinstance(fitted.model, HeadModel):
            return []
        training, waiting = fitted.training, self.settled.lacking()
        held_out, wrong = fitted.model.held_out_proba(), {}
        rows_of = defaultdict(list)
        for row in np.flatnonzero(training.y >= 0).tolist():
            rows_of[self._subject(training.corpus, row)].append(row)
        for task in self.settled.tasks:
            confidence = self.settled.confidence.get(task.subject)
            if (
                task.purpose in ("train", "reserve")
                and confidence
                and task not in waiting
                and task.wanted < min(_MOST_ANSWERS, self.team)
            ):
                rows = rows_of.get(task.subject)
                if rows and np.isfinite(p := held_out[rows, training.y[rows]].mean()):
                    against = (1 - confidence) * (1 - p) / (held_out.shape[1] - 1)
                    wrong[task] = against / (against + confidence * p + 1e-12)
        worst = sorted(
            (task for task in wrong if wrong[task] > _WORTH_ASKING_AGAIN),
            key=lambda task: -wrong[task],
        )
        return [replace(task, wanted=task.wanted + 1, is_doubted=True) for task in worst[:most]]

    def disputes(self) -> list[Task]:
        """Once all the answers that were asked for are in."""
        busy = {task.subject for task in self.settled.lacking()} | {
            t.subject for t in self.settled.tasks if t.purpose == "adjudication"
        }
        due = dict.fromkeys(
            task.subject
            for task in self.settled.tasks
            if task.subject in self.settled.disputed - busy
        )
        return [Task(subject, "adjudication", self.number) for subject in due]

    def reserve(self, training: Labelled, days_work: int) -> list[Task]:
        """Random clips behind the queue, for a day on which the loop is down. Picks would go stale there."""
        short = days_work - self.settings.selection.batch - len(self.settled.untouched("reserve"))
        if short <= 0 or self.settings.level == "infant" or (training.y < 0).sum() < 10 * days_work:
            return []
        subjects = self._unasked(training, self.rng.permutation(len(training)))
        return [
            self._task(subject, "reserve")
            for _, subject in zip(range(short), subjects, strict=False)
        ]
