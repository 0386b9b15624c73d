"""How each annotator works, and how well they all agree."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from cryloop_labeling.consensus import Settled
from cryloop_labeling.revisions import NO_OPINION, standing
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Task

LONGEST_ANSWER_S = 300  # Label Studio counts the time that a task lay open, lunch included


class Confusion(TypedDict):
    """How often an annotator gave one class where the settled label is another."""

    label: str
    answer: str
    count: int


class AnnotatorReport(TypedDict):
    """One row of `cryloop team`. A figure is None where nothing measures it."""

    annotator: str
    answers: int
    skips: int
    median_seconds: float | None
    estimated_accuracy: float | None
    gold_answers: int
    gold_accuracy: float | None
    confusions: list[Confusion]
    set_aside: bool


class TeamReport(TypedDict):
    """What `cryloop team --json` prints."""

    annotators: list[AnnotatorReport]
    alpha: float | None
    adjudicator: str | None
    disputed: int


def krippendorff_alpha(items: Iterable[Sequence[Hashable]]) -> float | None:
    """Krippendorff's alpha for nominal data, or None where it is undefined.

    Each item lists the values that it was given.
    """
    paired = [Counter(values) for values in items if len(values) > 1]
    totals = sum(paired, Counter[Hashable]())
    observed = sum(_unequal_pairs(item) / (item.total() - 1) for item in paired)
    expected = _unequal_pairs(totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _unequal_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(n * n for n in counts.values())


def agreement(settled: Settled) -> float | None:
    """Krippendorff's alpha over the tasks that were answered twice by lot.

    Those asked again on suspicion would make the team look worse than it is.
    """
    by_lot = [
        settled.opinions(task).values()
        for task in settled.tasks
        if task.purpose != "adjudication" and not task.is_doubted
    ]
    return krippendorff_alpha(
        [answer.class_id for answer in said if answer.class_id is not None] for said in by_lot
    )


def expert_minutes(answers: Iterable[Answer]) -> float:
    """The time spent on answers. It runs on through edits, so only the last revision counts."""
    seconds = {(answer.task, answer.origin): answer.seconds or 0 for answer in answers}
    return sum(min(value, LONGEST_ANSWER_S) for value in seconds.values()) / 60


def answers_a_day(answers: Iterable[Answer], before: datetime | None = None) -> float:
    """The median number of answers over the days worked in the week before `before`, or today."""
    today = (before or datetime.now(UTC)).date()
    distinct = {(answer.answered_at[:10], answer.task, answer.origin) for answer in answers}
    days = Counter(day for day, _, _ in distinct)
    recent = [count for day, count in days.items() if str(today - timedelta(7)) <= day < str(today)]
    return statistics.median(recent) if recent else 0


def team_report(store: Store, settled: Settled) -> TeamReport:
    """Annotators by estimated accuracy, best first. Those who were set aside are listed too."""
    tasks = {task.key: task for task in settled.tasks}
    given: dict[str, dict[Task, Answer]] = defaultdict(dict)
    for key, said in standing(store.answers.all()).items():
        for person, answer in said.items():
            given[person][tasks[key]] = answer
    annotators = [_annotator_report(store, settled, *pair) for pair in given.items()]
    annotators.sort(key=lambda row: -(row["estimated_accuracy"] or 0))
    return {
        "annotators": annotators,
        "alpha": agreement(settled),
        "adjudicator": settled.adjudicator,
        "disputed": len(settled.disputed),
    }


def _annotator_report(
    store: Store, settled: Settled, person: str, given: Mapping[Task, Answer]
) -> AnnotatorReport:
    classes = store.classes.names()
    gold: list[bool] = []
    confusions = Counter[tuple[int, int]]()
    for task, answer in given.items():
        label = settled.labels.get(task.subject)
        if label is None or label.class_id is None or answer.class_id is None:
            continue
        if task.purpose == "gold":
            gold.append(label.class_id == answer.class_id)
        if label.class_id != answer.class_id:
            confusions[label.class_id, answer.class_id] += 1
    answers = [answer for answer in given.values() if answer.verdict not in NO_OPINION]
    seconds = [answer.seconds for answer in answers if answer.seconds is not None]
    return {
        "annotator": person,
        "answers": len(answers),
        "skips": sum(answer.verdict == "skip" for answer in given.values()),
        "median_seconds": statistics.median(seconds) if seconds else None,
        "estimated_accuracy": settled.accuracy.get(person),
        "gold_answers": len(gold),
        "gold_accuracy": statistics.mean(gold) if gold else None,
        "confusions": [
            {"label": classes[truth], "answer": classes[said], "count": count}
            for (truth, said), count in confusions.most_common()
        ],
        "set_aside": person in store.facts.set_aside,
    }
