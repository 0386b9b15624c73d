"""The ready views. Each is some groups of clips, or a `UserError` that says why there are none."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from cryloop.auditing.suspects import doubt_labels
from cryloop.explore.guesses import Guesses
from cryloop.explore.snapshot import Snapshot
from cryloop.report.messages import many
from cryloop.rounds import experiments
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.errors import UserError

_ALIKE = 24  # clips in each list of those like an example
# A pseudo-label's confidence: the least of each band, and the band's name.
_BANDS = ((0.9, "90% and over"), (0.75, "75% to 90%"), (0.6, "60% to 75%"), (0, "under 60%"))
_TOO_FEW_INFANTS = "No infant can be held out yet: each class needs labels of two infants."


class Group(TypedDict):
    """Clips that the page lists together, in this order."""

    name: str
    remark: str
    rows: list[int]
    notes: list[str]  # one for each row, or none


class View(TypedDict):
    """What the page shows beside the map."""

    about: str
    groups: list[Group]


def _group(name: str, rows: np.ndarray, remark: str = "", notes: Sequence[str] = ()) -> Group:
    return Group(name=name, remark=remark, rows=rows.tolist(), notes=list(notes))


def infants_in_turn(rows: np.ndarray, infants: np.ndarray) -> np.ndarray:
    """Reorders `rows` as each infant's first, then each one's second, and so on."""
    by_infant = np.argsort(infants[rows], kind="stable")
    sorted_infants = infants[rows][by_infant]
    turn = np.empty(len(rows), int)
    turn[by_infant] = np.arange(len(rows)) - np.searchsorted(sorted_infants, sorted_infants)
    return rows[np.argsort(turn, kind="stable")]


def kinds(snapshot: Snapshot) -> View:
    """Returns each kind of sound, with each infant's most typical clip of it first."""
    vectors, _, kind_of = snapshot.layout
    infants = snapshot.corpus.infants
    groups = []
    for kind in range(kind_of.max() + 1):
        rows = np.flatnonzero(kind_of == kind)
        typical = rows[np.argsort(-vectors[rows] @ vectors[rows].mean(0))]
        remark = f"{many(len(np.unique(infants[rows])), 'infant')} · {_usual_label(snapshot, rows)}"
        groups.append(_group(f"Kind {kind + 1}", infants_in_turn(typical, infants), remark))
    about = "Clips that sound alike, grouped with no help from labels. Typical ones come first."
    return View(about=about, groups=groups)


def _usual_label(snapshot: Snapshot, rows: np.ndarray) -> str:
    labels = snapshot.labels[rows]
    if not len(counts := np.bincount(labels[labels >= 0])):
        return "no label yet"
    return f"{snapshot.outcomes[counts.argmax()]} in {counts.max():,} of {counts.sum():,} labelled"


def check_clip_labels(snapshot: Snapshot) -> None:
    """Refuses a snapshot whose labels no held-out model can check."""
    if snapshot.level.marks_regions:
        raise UserError(
            "This needs one label a clip, and a region project marks frames. Choose a reviewed "
            "clip to see its regions, or ingest `export labels` into a clip project."
        )
    if not snapshot.level.can_train(snapshot.training):
        raise UserError("This needs labels of two classes. Queue some clips of each kind of sound.")


def mistakes(snapshot: Snapshot, held_out: np.ndarray) -> View:
    """Returns the labels that `held_out` (clips, classes) gets wrong, the surest mistake first.

    A label on many clips is judged once, by their mean, and its most mistaken clip stands for it.
    """
    y, classes = snapshot.training.y, snapshot.classes
    judged = np.flatnonzero((y >= 0) & np.isfinite(held_out).all(1))
    if not len(judged):
        raise UserError(_TOO_FEW_INFANTS)
    judged = judged[np.argsort(held_out[judged, y[judged]])]
    _, first, unit = np.unique(
        snapshot.training.units[judged], return_index=True, return_inverse=True
    )
    proba = np.zeros((len(first), len(classes)))
    np.add.at(proba, unit, held_out[judged])
    proba /= np.bincount(unit)[:, None]
    rows, guess, confidence = judged[first], proba.argmax(1), proba.max(1)
    wrong = np.flatnonzero(guess != y[rows])
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]

    def group(name: str, units: np.ndarray, among: int) -> Group:
        notes = [f"held out: {classes[guess[at]]} {confidence[at]:.0%}" for at in units]
        return _group(name, rows[units], f"of {many(among, 'label')}", notes)

    groups = [group("All mistakes", wrong, len(rows))]
    pairs, counts = np.unique(np.c_[y[rows[wrong]], guess[wrong]], axis=0, return_counts=True)
    for label, taken in pairs[np.argsort(-counts, kind="stable")]:
        own = wrong[(y[rows[wrong]] == label) & (guess[wrong] == taken)]
        name = f"{classes[label]} taken for {classes[taken]}"
        groups.append(group(name, own, int((y[rows] == label).sum())))
    about = "Each label is guessed by a model that never heard its infant. Surest mistakes first."
    record = snapshot.record
    if record and (name := experiments.model_name(record)) != "head":
        about += f" The default head stands in for the {name}, whose five fits would take too long."
    return View(about=about + " Picks are hard on purpose, so this is no score.", groups=groups)


def suspects(snapshot: Snapshot) -> View:
    """Returns the labels that `audit` doubts, worst first. One on many clips is listed once."""
    training, classes = snapshot.for_folds, snapshot.classes
    doubts = doubt_labels(training, len(classes), snapshot.settings.encoder)
    is_judged = np.isfinite(doubts.score)
    if not is_judged.any():
        raise UserError(_TOO_FEW_INFANTS)
    rows = doubts.suspect_labels(training)
    judged = training[is_judged].counts(len(classes))

    def group(name: str, own: np.ndarray, among: int) -> Group:
        notes = [f"doubt {doubts.score[row]:.0%}: {classes[doubts.suggested[row]]}?" for row in own]
        return _group(name, own, f"of {many(among, 'label')}", notes)

    groups = [group("All suspects", rows, judged.sum())] + [
        group(f"Labelled {classes[label]}", rows[training.y[rows] == label], judged[label])
        for label in np.unique(training.y[rows])
    ]
    about = (
        "The labels likeliest to be wrong, as “cryloop audit” finds them. "
        "Listen, and ask again about those that you doubt too. No label is changed here."
    )
    if not doubts.is_learnable:
        about += " The models do no better than chance on these labels, so this list means little."
    return View(about=about, groups=groups)


def pseudo_labels(snapshot: Snapshot, guesses: Guesses) -> View:
    """Returns the clips that the model taught itself from, by class and confidence."""
    assert snapshot.record
    title = experiments.title(snapshot.record)
    if snapshot.level.marks_regions:
        raise UserError(
            "A region project pseudo-labels frames, and keeps only their number. "
            "Colour the map by guess or confidence to see what the model hears."
        )
    if (guesses.pseudo < 0).all():
        raise UserError(
            f"The model of {title} learnt from no pseudo-label: self-training was off, "
            "every clip had a label, or no guess was accepted."
        )
    groups = []
    for class_id, name in enumerate(snapshot.classes):
        rows = np.flatnonzero(guesses.pseudo == class_id)
        # The student may have come to another guess than its teacher.
        sureness = np.where(guesses.classes[rows] == class_id, guesses.confidence[rows], 0)
        rows, sureness = rows[np.argsort(sureness, kind="stable")], np.sort(sureness)
        for least, band in _BANDS:
            if (is_in := sureness >= least).any():
                groups.append(_group(name, rows[is_in], band))
            rows, sureness = rows[~is_in], sureness[~is_in]
    about = f"The guesses that taught the model of {title}, by class and confidence."
    return View(about=about, groups=groups)


def alike(snapshot: Snapshot, row: int) -> View:
    """Returns the clips that sound most like one: of all, of the pool, and of other infants."""
    vectors, infants = snapshot.layout.vectors, snapshot.corpus.infants
    is_other = np.arange(len(snapshot)) != row
    groups = []
    for name, remark, is_searched in (
        ("Most alike", "among all clips", is_other),
        ("Unlabelled", "those worth queueing", is_other & (snapshot.labels < 0)),
        ("Other infants", "the sound, and not the voice or the room", infants != infants[row]),
    ):
        if len(rows := np.flatnonzero(is_searched)):
            (similarity,), (found,) = nearest(vectors[[row]], vectors[rows], _ALIKE)
            notes = [f"likeness {value:.2f}" for value in similarity]
            groups.append(_group(name, rows[found], remark, notes))
    return View(
        about="The nearest clips in the encoder's space. A likeness of 1 is the same sound.",
        groups=groups,
    )
