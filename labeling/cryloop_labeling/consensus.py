"""From answers and imported records to labels. No model has a say here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cryloop_labeling.dawid_skene import weigh_votes
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Label, Region, Subject, Task

GOLD = "gold"  # the source of an imported label that is also asked as a gold task
_NO_OPINION = ("skip", "invalid")
_TIE_ODDS = 3  # disagreeing votes settle a label only at these odds or better
_REGION_AGREEMENT = 0.6


def standing(revisions: Iterable[Answer]) -> dict[str, dict[str, Answer]]:
    """By task and person, what they last said. An edit of a colleague's answer is the editor's own answer."""
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for answer in revisions:
        person = answer.editor or answer.annotator
        if answer.verdict not in _NO_OPINION or person not in answers[answer.task]:
            answers[answer.task][person] = answer
    return answers


def answered_by_records(tasks: Iterable[Task], imported: Mapping[Subject, Label]) -> set[str]:
    """The keys of tasks whose label was imported after they were queued, so that nobody need be asked."""
    reviewed = {
        subject.recording for subject, label in imported.items() if label.regions is not None
    }
    return {
        task.key
        for task in tasks
        if task.purpose in ("train", "test", "reserve")
        and (task.subject in imported or task.subject.recording in reviewed)
    }


@dataclass
class Settled:
    tasks: list[Task]
    answers: dict[str, dict[str, Answer]]  # standing ones, without annotators who were set aside
    labels: dict[Subject, Label] = field(default_factory=dict)
    confidence: dict[Subject, float] = field(default_factory=dict)  # of labels that votes settled
    accuracy: dict[str, float] = field(default_factory=dict)
    disputed: set[Subject] = field(default_factory=set)
    adjudicator: str | None = None
    withdrawn: set[str] = field(
        default_factory=set
    )  # tasks whose audio is lost, or that records have answered

    def opinions(self, task: Task) -> dict[str, Answer]:
        return {
            person: answer
            for person, answer in self.answers.get(task.key, {}).items()
            if answer.verdict not in _NO_OPINION
        }

    def final_word(self, task: Task) -> Answer | None:
        """With no adjudicator named, it is that of whoever answers in the adjudication queue."""
        words = [
            answer
            for person, answer in self.opinions(task).items()
            if self.adjudicator in (None, person)
        ]
        return words[-1] if words and task.purpose == "adjudication" else None

    def lacking(self) -> dict[Task, int]:
        """Tasks that still want answers, with how many."""
        counts = {
            task: int(not self.final_word(task))
            if task.purpose == "adjudication"
            else task.wanted - len(self.opinions(task))
            for task in self.tasks
        }
        return {
            task: count
            for task, count in counts.items()
            if count > 0 and task.key not in self.withdrawn
        }

    def untouched(self, *purposes: str) -> list[Task]:
        """The queue proper. A skipped or half-answered task is left out, so that it never holds up a round."""
        wanted = (
            task
            for task in self.tasks
            if task.purpose in purposes and task.key not in self.withdrawn
        )
        return [task for task in wanted if not self.answers.get(task.key)]


def settle(store: Store) -> Settled:
    """The adjudicator's word is final; then come gold labels, votes, and imported labels, in that order."""
    aside = set(store.facts.set_aside)
    answers = {
        task: {p: a for p, a in said.items() if p not in aside}
        for task, said in standing(store.answers.all()).items()
    }
    settled = Settled(
        store.tasks.all(), answers, store.labels.current(), adjudicator=store.facts.adjudicator
    )
    unheard = {recording.hash for recording in store.recordings.without_clips()}
    settled.withdrawn = {task.key for task in settled.tasks if task.subject.recording in unheard}
    settled.withdrawn |= answered_by_records(settled.tasks, settled.labels) - answers.keys()
    votes: dict[Subject, dict[str, Answer]] = defaultdict(dict)
    final = {subject: label for subject, label in settled.labels.items() if label.source == GOLD}
    for task in settled.tasks:
        if word := settled.final_word(task):
            final[task.subject] = Label(task.subject, word.class_id, word.regions)
        elif opinions := settled.opinions(task):
            votes[task.subject].update(opinions)
    _count_votes(settled, votes, final, len(store.classes.names()))
    settled.disputed -= final.keys()
    labels = {
        subject: label
        for subject, label in settled.labels.items()
        if subject not in settled.disputed
    } | final
    settled.labels = {
        s: label
        for s, label in labels.items()
        if label.class_id is not None or label.regions is not None
    }
    settled.confidence = {
        s: value
        for s, value in settled.confidence.items()
        if s in settled.labels and s not in final
    }
    return settled


def _count_votes(
    settled: Settled,
    votes: dict[Subject, dict[str, Answer]],
    final: dict[Subject, Label],
    classes: int,
) -> None:
    people = sorted({person for said in votes.values() for person in said})
    table = [
        (item, people.index(person), answer.class_id)
        for item, said in enumerate(votes.values())
        for person, answer in said.items()
        if answer.class_id is not None
    ]
    truths = [final[subject].class_id if subject in final else None for subject in votes]
    known = np.array([-1 if truth is None else truth for truth in truths], int)
    proba, accuracy = weigh_votes(
        np.array(table, int).reshape(-1, 3), known, max(classes, 2), len(people)
    )
    settled.accuracy = {
        person: float(own) for person, own in zip(people, accuracy, strict=True) if np.isfinite(own)
    }
    for (subject, said), row in zip(votes.items(), proba, strict=True):
        verdicts = Counter(answer.verdict for answer in said.values())
        drawn = [answer.regions for answer in said.values() if answer.regions is not None]
        second, best = np.sort(row)[-2:]
        is_unanimous = (
            len({answer.class_id for answer in said.values() if answer.class_id is not None}) == 1
        )
        if verdicts["bad_audio"] * 2 > len(said):
            settled.labels.pop(subject, None)
        elif (verdicts["unsure"] + verdicts["bad_audio"]) * 2 >= len(said):
            settled.disputed.add(subject)
        elif drawn and (regions := _merged_regions(subject, drawn)) is not None:
            settled.labels[subject] = Label(subject, None, regions)
        elif not drawn and (is_unanimous or best >= _TIE_ODDS * second):
            settled.labels[subject] = Label(subject, int(row.argmax()))
            settled.confidence[subject] = float(best)
        else:
            settled.disputed.add(subject)


def _merged_regions(
    subject: Subject, drawn: Sequence[tuple[Region, ...]]
) -> tuple[Region, ...] | None:
    """The drawing that agrees most with the others, or None if they share too little of what they marked."""
    if len(drawn) == 1:
        return drawn[0]
    assert subject.start is not None and subject.stop is not None
    painted = np.full((len(drawn), subject.stop - subject.start), -1, np.int16)
    for row, regions in zip(painted, drawn, strict=True):
        for start, stop, class_id in regions:
            row[start - subject.start : stop - subject.start] = class_id
    marked = (painted[:, None] >= 0) | (painted[None] >= 0)
    shared = (((painted[:, None] == painted[None]) & marked).sum(2) + 1) / (marked.sum(2) + 1)
    agreement = (shared.sum(1) - 1) / (len(drawn) - 1)
    return drawn[int(agreement.argmax())] if agreement.max() >= _REGION_AGREEMENT else None
