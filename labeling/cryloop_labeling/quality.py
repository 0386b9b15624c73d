"""How each annotator works, and how well they all agree."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from cryloop_labeling.consensus import Settled, standing
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer

LONGEST_ANSWER_S = 300  # Label Studio counts the time that a task lay open, lunch included


def krippendorff_alpha(items: Iterable[Sequence[Hashable]]) -> float | None:
    """For nominal data; each item lists the values that it was given. None where it is undefined."""
    paired = [Counter(values) for values in items if len(values) > 1]
    totals = sum(paired, Counter[Hashable]())
    observed = sum(
        (item.total() ** 2 - sum(n * n for n in item.values())) / (item.total() - 1)
        for item in paired
    )
    expected = totals.total() ** 2 - sum(n * n for n in totals.values())
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def agreement(settled: Settled) -> float | None:
    """Over tasks answered twice by lot. Those asked again on suspicion would make the team look worse than it is."""
    by_lot = [
        task
        for task in settled.tasks
        if task.purpose in ("train", "test", "gold", "reserve") and not task.is_doubted
    ]
    return krippendorff_alpha(
        [
            answer.class_id
            for answer in settled.opinions(task).values()
            if answer.class_id is not None
        ]
        for task in by_lot
    )


def expert_minutes(answers: Iterable[Answer]) -> float:
    """An answer's time runs on through its edits, so only its last revision counts."""
    seconds = {(answer.task, answer.origin): answer.seconds or 0 for answer in answers}
    return sum(min(value, LONGEST_ANSWER_S) for value in seconds.values()) / 60


def answers_a_day(answers: Iterable[Answer], before: datetime | None = None) -> float:
    """The median over the days worked in the week before today."""
    today = (before or datetime.now(UTC)).date()
    days = Counter(day for day, _ in {(a.answered_at[:10], (a.task, a.origin)) for a in answers})
    recent = [count for day, count in days.items() if str(today - timedelta(7)) <= day < str(today)]
    return statistics.median(recent) if recent else 0


def team_report(store: Store, settled: Settled) -> dict[str, Any]:
    """Annotators by estimated accuracy, best first. Those who were set aside are listed too."""
    classes = store.classes.names()
    tasks = {task.key: task for task in settled.tasks}
    given = defaultdict(list)
    for said in standing(store.answers.all()).values():
        for person, answer in said.items():
            given[person].append(answer)
    annotators = []
    for person, answers in given.items():
        votes = [
            (tasks[answer.task], answer.class_id)
            for answer in answers
            if answer.class_id is not None
        ]
        judged = [
            (task, label.class_id, said)
            for task, said in votes
            if (label := settled.labels.get(task.subject)) and label.class_id is not None
        ]
        gold = [truth == said for task, truth, said in judged if task.purpose == "gold"]
        confusions = Counter((truth, said) for _, truth, said in judged if truth != said)
        seconds = [answer.seconds for answer in answers if answer.seconds is not None]
        annotators.append(
            {
                "annotator": person,
                "answers": len(answers),
                "median_seconds": statistics.median(seconds) if seconds else None,
                "estimated_accuracy": settled.accuracy.get(person),
                "gold_answers": len(gold),
                "gold_accuracy": statistics.mean(gold) if gold else None,
                "confusions": [
                    {"label": classes[truth], "answer": classes[said], "count": n}
                    for (truth, said), n in confusions.most_common()
                ],
                "set_aside": person in store.facts.set_aside,
            }
        )
    annotators.sort(key=lambda row: -(row["estimated_accuracy"] or 0))  # type: ignore[operator]
    return {
        "annotators": annotators,
        "alpha": agreement(settled),
        "adjudicator": settled.adjudicator,
        "disputed": len(settled.disputed),
    }
