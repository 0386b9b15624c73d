"""From answers and imported records to labels. No model has a say here."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from cryloop_labeling.revisions import NO_OPINION, corrected_before_ruling, rulers, standing
from cryloop_labeling.voting import UNUSABLE, count_votes
from cryloop_platform.data.spans import joined
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Label, Subject, Task, Verdict

GOLD = "gold"  # the source of an imported label that is also asked as a gold task

T = TypeVar("T")


def answered_by_records(tasks: Iterable[Task], imported: Mapping[Subject, Label]) -> set[str]:
    """The keys of tasks whose label was imported after they were queued.

    A doubted task was set in order to check a label, so that label does not answer it.
    """
    reviewed = {
        subject.recording for subject, label in imported.items() if label.regions is not None
    }
    return {
        task.key
        for task in tasks
        if task.purpose in ("train", "test", "reserve")
        and not task.is_doubted
        and (task.subject in imported or task.subject.recording in reviewed)
    }


@dataclass
class Settled:
    """What follows from all answers and imported labels at one moment.

    A subject that has answers is in one of `labels`, `disputed`, `unusable` and `unresolved`,
    unless all of them are skips or invalid.
    """

    tasks: list[Task]
    answers: dict[str, dict[str, Answer]]  # standing ones, without annotators who were set aside
    labels: dict[Subject, Label] = field(default_factory=dict)
    confidence: dict[Subject, float] = field(default_factory=dict)  # of labels that votes settled
    accuracy: dict[str, float] = field(default_factory=dict)
    disputed: set[Subject] = field(default_factory=set)  # these await a ruling
    unusable: dict[Subject, Verdict] = field(default_factory=dict)  # bad audio, or no diagnosis
    unresolved: set[Subject] = field(default_factory=set)  # the adjudicator was unsure too
    adjudicator: str | None = None
    rulers: set[tuple[str, str]] = field(default_factory=set)  # as `revisions.rulers` gives them
    withdrawn: set[str] = field(default_factory=set)  # keys of tasks that nobody need answer now

    def opinions(self, task: Task) -> dict[str, Answer]:
        """By person, the answers to a task that are neither skips nor invalid."""
        return {
            person: answer
            for person, answer in self.answers.get(task.key, {}).items()
            if answer.verdict not in NO_OPINION
        }

    def final_word(self, task: Task) -> Answer | None:
        """The latest ruling on an adjudication task, if it has one.

        Failing that, what the adjudicator said there before they were named is the ruling.
        """
        if task.purpose != "adjudication":
            return None
        opinions = self.opinions(task)
        rulings = [said for person, said in opinions.items() if (task.key, person) in self.rulers]
        return rulings[-1] if rulings else opinions.get(self.adjudicator or "")

    def lacking(self) -> dict[Task, int]:
        """Tasks that still want answers, with how many."""
        counts = {task: self._missing(task) for task in self.tasks}
        return {task: count for task, count in counts.items() if count > 0}

    def _missing(self, task: Task) -> int:
        if task.key in self.withdrawn:
            return 0
        if task.purpose == "adjudication":
            return 0 if self.final_word(task) else 1
        return task.wanted - len(self.opinions(task))

    def untouched(self, *purposes: str) -> list[Task]:
        """The open tasks of these purposes that nobody has answered or skipped.

        This is the queue that a round waits for, so a skipped task never holds one up.
        """
        return [
            task
            for task in self.tasks
            if task.purpose in purposes
            and task.key not in self.withdrawn
            and not self.answers.get(task.key)
        ]

    def skipped(self) -> list[Task]:
        """The open tasks that somebody has skipped."""
        return [
            task
            for task in self.lacking()
            if any(said.verdict == "skip" for said in self.answers.get(task.key, {}).values())
        ]


def settle(store: Store) -> Settled:
    """Works out the labels. A ruling is final; then come gold labels, votes and imported labels."""
    aside = set(store.facts.set_aside)
    revisions = store.answers.all()
    answers = {
        task: {person: answer for person, answer in said.items() if person not in aside}
        for task, said in standing(revisions).items()
    }
    settled = Settled(
        store.tasks.all(),
        answers,
        adjudicator=store.facts.adjudicator,
        rulers=rulers(store),
    )
    imported = store.labels.current()
    classes = len(store.classes.names())
    corrected = corrected_before_ruling(revisions, settled.tasks)
    ended = corrected.keys() - count_votes(corrected, {}, classes).disputed
    _settle_labels(settled, imported, classes, ended)
    settled.withdrawn = _withdrawn(settled, store, imported)
    return settled


def _settle_labels(
    settled: Settled, imported: Mapping[Subject, Label], classes: int, ended: Container[Subject]
) -> None:
    """Fills in what became of each subject.

    `ended` holds those whose dispute a correction ended before the adjudicator answered. Such an
    answer is a ruling only while the votes are in dispute again.
    """
    votes: dict[Subject, dict[str, Answer]] = defaultdict(dict)
    rulings: dict[Subject, Answer] = {}
    for task in settled.tasks:
        if word := settled.final_word(task):
            rulings[task.subject] = word
        elif opinions := settled.opinions(task):
            votes[task.subject].update(opinions)
    gold = {subject: label for subject, label in imported.items() if label.source == GOLD}
    ruled = {
        subject: Label(subject, word.class_id, word.regions) for subject, word in rulings.items()
    }
    tally = count_votes(votes, gold | _without(ruled, ended), classes)
    needless = {subject for subject in tally.labels | tally.unusable if subject in ended}
    rulings = _without(rulings, needless)
    certain = gold | _without(ruled, needless)
    settled.accuracy = tally.accuracy
    settled.confidence = _without(tally.confidence, certain)
    settled.disputed = tally.disputed - certain.keys()
    settled.unusable = _without(tally.unusable, certain)
    labels = {**imported, **tally.labels, **certain}
    for subject, word in rulings.items():
        if word.verdict in UNUSABLE:
            settled.unusable[subject] = word.verdict
        elif word.verdict == "unsure":
            settled.unresolved.add(subject)
    for subject in settled.unusable.keys() & imported.keys():
        if settled.unusable[subject] == "no_label":  # the missing record has been imported since
            del settled.unusable[subject]
            labels[subject] = imported[subject]
    unlabelled = settled.disputed | settled.unusable.keys()
    settled.labels = {
        subject: label
        for subject, label in _without(labels, unlabelled).items()
        if label.class_id is not None or label.regions is not None
    }


def _without(values: Mapping[Subject, T], subjects: Container[Subject]) -> dict[Subject, T]:
    return {subject: value for subject, value in values.items() if subject not in subjects}


def _withdrawn(settled: Settled, store: Store, imported: Mapping[Subject, Label]) -> set[str]:
    """Tasks that left the study, that records have answered, or whose dispute has ended."""
    keys = _outside_the_study(settled, store)
    keys |= answered_by_records(settled.tasks, imported) - settled.answers.keys()
    keys |= {
        task.key
        for task in settled.tasks
        if task.purpose == "adjudication"
        and task.subject not in settled.disputed
        and not settled.opinions(task)
    }
    return keys


def _outside_the_study(settled: Settled, store: Store) -> set[str]:
    """Tasks whose infant is excluded, or whose sound is lost or no longer in any source."""
    infants = store.infants.with_clips() - {i.id for i in store.infants.all() if i.excluded}
    unheard = {recording.hash for recording in store.recordings.without_clips()}
    keys = set()
    recut = defaultdict(list)
    for task in settled.tasks:
        subject = task.subject
        if subject.infant not in infants or subject.recording in unheard:
            keys.add(task.key)
        elif task.purpose == "gold" or settled.answers.get(task.key):
            continue
        elif subject.recording and not store.clips.subject(subject_key(subject)):
            recut[subject.recording].append(task)
    for content, tasks in recut.items():
        clips = store.clips.of(store.recordings.get(content).id).values()
        heard = joined((clip.start, clip.stop) for clip in clips)
        for task in tasks:
            middle = sum(task.subject.span) / 2
            if not any(start <= middle <= stop for start, stop in heard):
                keys.add(task.key)
    return keys
