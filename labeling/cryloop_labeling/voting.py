"""What several people's answers about one subject come to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cryloop_labeling.dawid_skene import accuracy_bounds, vote_weight, weigh_votes
from cryloop_platform.store.records import Answer, Label, Region, Subject, Verdict

UNUSABLE: tuple[Verdict, ...] = ("bad_audio", "no_label")  # no label can be had
_SETTLING_ODDS = 3  # votes that disagree settle a label only at these odds or better
_REGION_AGREEMENT = 0.6  # the share of what two drawings mark on which they must agree


@dataclass
class Tally:
    """The outcome of the votes. Each subject is in one of `labels`, `unusable` and `disputed`."""

    labels: dict[Subject, Label] = field(default_factory=dict)
    unusable: dict[Subject, Verdict] = field(default_factory=dict)
    disputed: set[Subject] = field(default_factory=set)
    confidence: dict[Subject, float] = field(default_factory=dict)  # of labels that are a class
    accuracy: dict[str, float] = field(default_factory=dict)  # of the people whom anything checks


def count_votes(
    votes: Mapping[Subject, Mapping[str, Answer]], certain: Mapping[Subject, Label], classes: int
) -> Tally:
    """Settles what the votes can.

    Args:
        votes: by subject and person, what they said.
        certain: gold labels and rulings, against which the voters' accuracy is measured.
        classes: the number of classes.
    """
    classes = max(classes, 2)
    people = sorted({person for said in votes.values() for person in said})
    numbers = {person: number for number, person in enumerate(people)}
    ballots = [
        {
            numbers[who]: answer.class_id
            for who, answer in said.items()
            if answer.class_id is not None
        }
        for said in votes.values()
    ]
    rows = [(item, *vote) for item, ballot in enumerate(ballots) for vote in ballot.items()]
    table = np.array(rows, int).reshape(-1, 3)
    truths = [certain[subject].class_id if subject in certain else None for subject in votes]
    known = np.array([-1 if truth is None else truth for truth in truths], int)
    proba, accuracy = weigh_votes(table, known, classes, len(people))
    least, most = (
        vote_weight(bound, classes) for bound in accuracy_bounds(table, known, proba, len(people))
    )
    tally = Tally()
    tally.accuracy = {who: float(accuracy[n]) for who, n in numbers.items() if accuracy[n] >= 0}
    for (subject, said), ballot, row in zip(votes.items(), ballots, proba, strict=True):
        unusable = [answer.verdict for answer in said.values() if answer.verdict in UNUSABLE]
        drawn = [answer.regions for answer in said.values() if answer.regions is not None]
        if 2 * len(unusable) > len(said):
            tally.unusable[subject] = unusable[0]
        elif 2 * (len(ballot) + len(drawn)) <= len(said):
            tally.disputed.add(subject)
        elif drawn and (regions := _central_drawing(subject, drawn)) is not None:
            tally.labels[subject] = Label(subject, None, regions)
        elif not drawn and _is_decided(ballot, row, least, most):
            tally.labels[subject] = Label(subject, int(row.argmax()))
            tally.confidence[subject] = float(row.max())
        else:
            tally.disputed.add(subject)
    return tally


def _is_decided(
    ballot: Mapping[int, int], proba: np.ndarray, least: np.ndarray, most: np.ndarray
) -> bool:
    """Whether the likeliest class wins. `least` and `most` bound each annotator's vote weight.

    To win without the most votes, it must do so even at the least favourable of those weights.
    """
    heads = Counter(ballot.values())
    if len(heads) == 1:
        return True
    second, best = np.sort(proba)[-2:]
    if best < _SETTLING_ODDS * second:
        return False
    winner = int(proba.argmax())
    if heads.pop(winner, 0) > max(heads.values()):
        return True
    support = sum(least[who] for who, said in ballot.items() if said == winner)
    against = [sum(most[who] for who, said in ballot.items() if said == rival) for rival in heads]
    # A weight that is not known yet is NaN, and fails this comparison.
    return all(support - weight >= np.log(_SETTLING_ODDS) for weight in against)


def _central_drawing(
    subject: Subject, drawn: Sequence[tuple[Region, ...]]
) -> tuple[Region, ...] | None:
    """The drawing that agrees most with the others, or None if even that agrees too little."""
    if len(drawn) == 1:
        return drawn[0]
    assert subject.start is not None and subject.stop is not None
    painted = np.full((len(drawn), subject.stop - subject.start), -1, np.int16)
    for row, regions in zip(painted, drawn, strict=True):
        for start, stop, class_id in regions:
            row[start - subject.start : stop - subject.start] = class_id
    marked = (painted[:, None] >= 0) | (painted[None] >= 0)
    alike = (painted[:, None] == painted[None]) & marked
    shared = (alike.sum(2) + 1) / (marked.sum(2) + 1)  # two empty drawings agree in full
    agreement = (shared.sum(1) - 1) / (len(drawn) - 1)
    return drawn[int(agreement.argmax())] if agreement.max() >= _REGION_AGREEMENT else None
