"""Puts labelled clips to annotators again, as ordinary tasks that give no reason."""

from collections.abc import Iterable
from dataclasses import replace

from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import GOLD, Settled
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.levels import level_of
from cryloop_platform.store.records import Subject, Task


def ask_again(
    workspace: Workspace, corpus: Corpus, rows: Iterable[int], most: int | None = None
) -> int:
    """Asks for one more opinion on each of `rows`, and returns how many tasks that opened.

    Test infants, gold labels, rulings and labels that were asked again before are passed over.
    With `most`, it stops once so many are waiting, those of an earlier call included.
    """
    level = level_of(workspace.settings)
    subjects = dict.fromkeys(level.subject(corpus, row) for row in rows if not corpus.is_test[row])
    with workspace.lock("round"):
        settled = workspace.settled()
        waiting = {task.subject for task in settled.lacking()}
        closed = _closed(settled) - waiting
        due = [subject for subject in subjects if subject not in closed][:most]
        earlier = {task.subject: task for task in settled.tasks if task.purpose != "adjudication"}
        tasks = [
            _once_more(settled, subject, earlier.get(subject))
            for subject in due
            if subject not in waiting
        ]
        workspace.store.tasks.save(tasks)
    return len(tasks)


def _closed(settled: Settled) -> set[Subject]:
    """Returns the subjects whose label is final, or has had its second look."""
    gold = {subject for subject, label in settled.labels.items() if label.source == GOLD}
    checked = {
        task.subject for task in settled.tasks if task.is_doubted or settled.final_word(task)
    }
    return gold | checked


def _once_more(settled: Settled, subject: Subject, earlier: Task | None) -> Task:
    if earlier is None:
        return Task(subject, "train", round=0, is_doubted=True)  # round 0 is served first
    return replace(earlier, wanted=len(settled.opinions(earlier)) + 1, is_doubted=True)
