"""From the history of answers to what each person now says, and whose word is final."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Subject, Task

NO_OPINION = ("skip", "invalid")


def standing(revisions: Sequence[Answer]) -> dict[str, dict[str, Answer]]:
    """By task and person, what they last said, with the most recent speaker last.

    A skip takes nothing back. An edit that makes an answer invalid does, so it is asked again.
    """
    answers: dict[str, dict[str, Answer]] = defaultdict(dict)
    for person, answer in _by_person(revisions):
        said = answers[answer.task]
        earlier = said.get(person)
        if earlier and earlier.verdict not in NO_OPINION and answer.verdict in NO_OPINION:
            is_spoilt = answer.verdict == "invalid" and answer.origin == earlier.origin
            if not is_spoilt:
                continue
        said.pop(person, None)
        said[person] = answer
    return dict(answers)


def rulers(store: Store) -> set[tuple[str, str]]:
    """The pairs of task and person where the person answered as the lead or the adjudicator.

    While no adjudicator was named, that is whoever answered in Adjudication.
    """
    lead, present = store.facts.lead, store.facts.adjudicator
    former = store.facts.former_adjudicators
    found = set()
    for answer_id, task, person in store.answers.in_adjudication():
        in_office = next((email for until, email in former if answer_id <= until), present)
        if in_office in (None, person) or person == lead:
            found.add((task, person))
    return found


def corrected_before_ruling(
    revisions: Sequence[Answer], tasks: Sequence[Task]
) -> dict[Subject, dict[str, Answer]]:
    """The subjects whose last vote before any answer in Adjudication was a correction.

    Returns:
        By subject and person, the votes as they stood after that correction.
    """
    by_key = {task.key: task for task in tasks}
    votes: dict[Subject, dict[str, Answer]] = defaultdict(dict)
    was_corrected: dict[Subject, bool] = {}
    adjudicated = set()
    for person, answer in _by_person(revisions):
        task = by_key.get(answer.task)
        if not task or task.subject in adjudicated or answer.verdict in NO_OPINION:
            continue
        if task.purpose == "adjudication":
            adjudicated.add(task.subject)
        else:
            was_corrected[task.subject] = person in votes[task.subject]
            votes[task.subject][person] = answer
    return {subject: votes[subject] for subject in adjudicated if was_corrected.get(subject)}


def _by_person(revisions: Sequence[Answer]) -> Iterator[tuple[str, Answer]]:
    """Each revision with whoever made it. An edit of a colleague's answer is the editor's own.

    An answer has one author, whatever the server has called them: the latest name counts.
    """
    authors = {(answer.task, answer.origin): answer.annotator for answer in revisions}
    for answer in revisions:
        is_own = answer.editor in ("", answer.annotator)
        yield authors[answer.task, answer.origin] if is_own else answer.editor, answer
