"""Fits the gate: the project's cries against sounds that cryloop makes, and its other labels."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

from cryloop.models.protocol import Model, probabilities
from cryloop.serving.gate import Gate, directions, log_odds
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.classification import by_unit, score
from cryloop_platform.features.melody import melody
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.results import Score
from cryloop_platform.synthesis import KINDS, cries, other_sound
from cryloop_platform.system.progress import say, warn

LEAST_CRIES = 30  # with fewer, the gate would turn away too many real ones
LEAST_INFANTS = 5  # among those cries: one for each fold
_CRY_NAMES = ("cry", "cries", "crying")  # of a class that holds any cry, alone or after these:
_WHOSE = ("", "baby", "infant")
_MOST_CLIPS = 400  # of cries, and of other labelled clips
_ENOUGH_CRIES = 200  # below which the model's guesses about the pool make up the number
_POOL_CLIPS = 1000  # in which to look for those
_SYNTHETIC_CLIPS = 60 * len(KINDS)
# What each kind of example weighs in all. A cry weighs 1, and so does a cry in another room.
_SYNTHETIC_WEIGHT = 1.0
_DISTORTED_WEIGHT = 1.0
_OTHER_LABELS_WEIGHT = 0.4
_PENALTY = 0.15  # of the ridge regression, before it is divided by the number of cries
_DEVIATION_FLOOR = 0.1  # of the mean deviation, so that a rare measure is not blown up
# The gate shuts this many deviations below the mean of held-out cries. Few cries tell their
# spread poorly, so the second figure, over the root of their number, is added.
_SHUTS_BELOW = 1.85
_SHUTS_BELOW_IF_FEW = 6
_LEAST_SPREAD = 0.4  # so that a project of very like cries does not shut out all others
_LEAST_LOG_ODDS = 0.1  # that count as a model's usual confidence


class GateEffect(TypedDict):
    """What the gate changes on the labelled clips of test infants."""

    target: str
    cries: int  # that the classifier calls a cry
    cries_turned_away: int
    others: int  # clips of other classes that it calls a cry
    others_turned_away: int
    score: Score  # of the classifier and the gate together


class _Examples(NamedTuple):
    measures: np.ndarray  # (clips, measures)
    groups: np.ndarray  # (clips,): the infant, or a negative number for a synthetic sound
    weight: float  # of all of them together; negative for sounds that are no cry


def means_any_cry(name: str) -> bool:
    """Returns whether a class is named like "cry" or "baby_crying", and unlike "pain cry"."""
    letters = "".join(filter(str.isalpha, normalize_key(name)))
    return any(letters == whose + word for whose in _WHOSE for word in _CRY_NAMES)


def cry_class(classes: Sequence[str], settings: Settings) -> int | None:
    """Returns the number of the class that a gate would guard, or None if there is none.

    A diagnosis, or a reason for crying, has no such class: all of its clips are cries.
    """
    found = [number for number, name in enumerate(classes) if means_any_cry(name)]
    return found[0] if found and settings.level == "clip" and settings.export.gate else None


def gate_for(
    model: Model, training: Labelled, classes: Sequence[str], settings: Settings
) -> Gate | None:
    """Returns the gate that a model gets on export, if any. `settings` are the project's."""
    target = cry_class(classes, settings)
    if target is None:
        return None
    gate = fit_gate(model, training[training.y < len(classes)], target, settings.seed)
    if not gate:
        warn(
            f"The model has no gate, so it may take a beep or a bark for {classes[target]}. "
            f"A gate needs {LEAST_CRIES} cries, from {LEAST_INFANTS} training infants."
        )
    return gate


def fit_gate(model: Model, training: Labelled, target: int, seed: int) -> Gate | None:
    """Returns the gate for a model, or None where the project has too few cries to fit one.

    Args:
        model: Fitted on `training`.
        training: The clips of training infants.
        target: The number of the class that is a cry.
        seed: Decides the rooms in which the cries are heard again.
    """
    rows, proba = _cry_rows(model, training, target)
    is_caught = proba.argmax(1) == target
    caught_infants = np.unique(training.corpus.infants[rows[is_caught]])
    if is_caught.sum() < LEAST_CRIES or len(caught_infants) < LEAST_INFANTS:
        return None
    say(f"Fitting the gate on {len(rows)} cries and {_SYNTHETIC_CLIPS} synthetic sounds.")
    examples = [*_from_cries(training.corpus[rows], seed), _synthetic()]
    others = training.corpus[(training.y >= 0) & (training.y != target)][:_MOST_CLIPS]
    if len(others):
        measures = {row: melody(wave).measures for row, wave in others.waves()}
        in_order = np.array([measures[row] for row in range(len(others))])
        share = min(len(others) / len(rows), 1)  # a handful of clips must not weigh like hundreds
        examples.append(_Examples(in_order, others.infants, -_OTHER_LABELS_WEIGHT * share))
    usual = max(np.median(log_odds(proba[is_caught, target])), _LEAST_LOG_ODDS)
    return _fitted(examples, is_caught, target, usual)


def gate_effect(
    gate: Gate, test: Labelled, alone: np.ndarray, gated: np.ndarray, classes: list[str]
) -> GateEffect:
    """Compares the probabilities (clips, classes) of labelled test clips, `alone` and `gated`."""
    target = gate.target.item()
    is_cry, is_called = test.y == target, alone.argmax(1) == target
    is_turned_away = is_called & (gated.argmax(1) != target)
    return GateEffect(
        target=classes[target],
        cries=int((is_called & is_cry).sum()),
        cries_turned_away=int((is_turned_away & is_cry).sum()),
        others=int((is_called & ~is_cry).sum()),
        others_turned_away=int((is_turned_away & ~is_cry).sum()),
        score=score(by_unit(test.y, gated, test.corpus.infants, test.units), classes),
    )


def _cry_rows(model: Model, training: Labelled, target: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of the cries to learn from, and the model's probabilities for them.

    Rows lie in the order of hashes, so the first ones are a sample.
    """
    rows = np.flatnonzero(training.y == target)[:_MOST_CLIPS]
    if not len(rows):
        return rows, np.zeros((0, 1))
    if len(rows) < _ENOUGH_CRIES:
        rows = np.concatenate([rows, np.flatnonzero(training.y < 0)[:_POOL_CLIPS]])
    proba = probabilities(model, training.corpus[rows])
    is_cry = (training.y[rows] == target) | (proba.argmax(1) == target)
    return rows[is_cry][:_MOST_CLIPS], proba[is_cry][:_MOST_CLIPS]


def _from_cries(corpus: Corpus, seed: int) -> list[_Examples]:
    """Returns the cries as they are, in other rooms, and distorted until they are none."""
    measures = {}
    for row, wave in corpus.waves():
        rng = np.random.default_rng([seed, corpus.keys[row]])
        forms = (wave, cries.elsewhere(wave, rng), cries.distorted(wave, rng))
        measures[row] = [melody(form).measures for form in forms]
    plain, elsewhere, distorted = np.stack([measures[row] for row in range(len(corpus))], 1)
    return [
        _Examples(plain, corpus.infants, 1),
        _Examples(elsewhere, corpus.infants, 1),
        _Examples(distorted, corpus.infants, -_DISTORTED_WEIGHT),
    ]


@functools.cache
def _synthetic() -> _Examples:
    numbers = range(_SYNTHETIC_CLIPS)
    measures = np.array([melody(other_sound(number)).measures for number in numbers])
    return _Examples(measures, -1 - np.array(numbers), -_SYNTHETIC_WEIGHT)


def _fitted(
    examples: Sequence[_Examples], is_caught: np.ndarray, target: int, usual_log_odds: float
) -> Gate:
    """Fits the likeness, and scales it by how held-out infants' cries score.

    The first `examples` are the plain cries, and `is_caught` says which the model takes for one.
    """
    measures = np.vstack([part.measures for part in examples]).astype(float)
    groups = np.concatenate([part.groups for part in examples])
    signed = np.concatenate(
        [np.full(len(part.groups), part.weight / len(part.groups)) for part in examples]
    )
    y, weights = np.sign(signed), np.abs(signed)
    mean = np.average(measures, 0, weights)
    deviation = np.sqrt(np.average(np.square(measures - mean), 0, weights))
    deviation += _DEVIATION_FLOOR * deviation.mean()
    X = directions(measures, mean, deviation)
    ridge = Ridge(_PENALTY / len(is_caught))
    held_out = cross_val_predict(
        ridge, X, y, groups=groups, cv=GroupKFold(LEAST_INFANTS), params={"sample_weight": weights}
    )
    of_cries = held_out[: len(is_caught)][is_caught]
    ridge.fit(X, y, weights)
    spread = max(of_cries.std(), _LEAST_SPREAD)
    shuts_at = of_cries.mean() - spread * (
        _SHUTS_BELOW + _SHUTS_BELOW_IF_FEW / np.sqrt(len(of_cries))
    )
    return Gate(
        target=np.array(target),
        mean=mean,
        deviation=deviation,
        weights=ridge.coef_ / spread,
        bias=np.array((ridge.intercept_ - shuts_at) / spread),
        usual_log_odds=np.array(usual_log_odds),
    )
