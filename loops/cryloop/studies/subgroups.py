"""A study's further columns: as subgroups to score, and as rivals of the audio."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cryloop.studies import cross_validation
from cryloop.studies.cross_validation import ALWAYS_TRAINED, OutOfFold
from cryloop.studies.design import unit_of_study
from cryloop.studies.results import MetadataScore
from cryloop.studies.study import Study
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import MIN_INFANTS, mean_score
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.io.tables.cells import NUMBER

EMPTY = "(empty)"  # the subgroup of rows with no value
_MOST_VALUES = 50  # in a column; with more it is an id, not a category
_MOST_CODES = 8  # distinct numbers that may be codes, such as of sites; more are a measurement
_MOST_BINS = 4


class Groups(NamedTuple):
    """The subgroups that one column makes."""

    names: list[str]
    of_row: np.ndarray  # (rows,), an index into `names`


def groups_by(study: Study, column: str) -> Groups:
    """Returns the subgroups for `--by`, and refuses a column that makes too many."""
    groups = _groups(study, column)
    if len(groups.names) > _MOST_VALUES:
        raise UserError(
            f"The column {column} has {len(groups.names):,} values, and --by takes "
            f"{_MOST_VALUES} at most. Group them in a column of its own."
        )
    return groups


def _groups(study: Study, column: str) -> Groups:
    """Returns a subgroup for each value, or for each bin of a column of measurements."""
    texts, text_of_row = np.unique(cross_validation.column(study, column), return_inverse=True)
    numbers = np.array([_as_number(text) for text in texts])
    is_number = np.isfinite(numbers)
    spelt: dict[str, str] = {}
    names = [spelt.setdefault(normalize_key(text), text or EMPTY) for text in texts.tolist()]
    if len(np.unique(numbers[is_number])) > _MOST_CODES:
        bins = np.searchsorted(_bin_edges(study, numbers[text_of_row]), numbers)
        for index in np.unique(bins[is_number]):
            members = np.flatnonzero(is_number & (bins == index))
            ends = dict.fromkeys(f"{end:g}" for end in np.sort(numbers[members])[[0, -1]])
            for member in members:
                names[member] = " to ".join(ends)
    rising = np.lexsort((texts == "", numbers))  # then words, and last the empty cell
    ordered = {name: at for at, name in enumerate(dict.fromkeys(names[text] for text in rising))}
    return Groups(list(ordered), np.array([ordered[name] for name in names])[text_of_row])


def _as_number(text: str) -> float:
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text.strip()) else np.nan


def _bin_edges(study: Study, numbers: np.ndarray) -> np.ndarray:
    """Returns edges that give each bin about as many infants, and enough of them for a score."""
    own = study.labelled
    is_tested = own.corpus.is_test if study.has_split else ~study.never_test
    rows = (own.y >= 0) & is_tested & np.isfinite(numbers)
    if not rows.any():
        return np.zeros(0)
    infants, y = own.corpus.infants[rows], own.y[rows]
    fewest = min(len(np.unique(infants[y == class_id])) for class_id in np.unique(y))
    bins = np.clip(fewest // (2 * MIN_INFANTS), 2, _MOST_BINS)
    once_an_infant = np.unique(np.column_stack([infants, numbers[rows]]), axis=0)[:, 1]
    return np.quantile(once_an_infant, np.arange(1, bins) / bins, method="lower")


def metadata_alone(study: Study, draws: Sequence[np.ndarray]) -> dict[str, MetadataScore]:
    """Scores each column as a classifier, on `draws` of folds. One that does well may be learnt."""
    classes = study.classes
    unit = unit_of_study(study)
    found = {}
    for column in sorted({name for row in study.metadata for name, cell in row.items() if cell}):
        groups = _groups(study, column)
        if not 1 < len(groups.names) <= _MOST_VALUES:
            continue
        guesses = [_guesses(study, groups, folds) for folds in draws]
        score = mean_score([repeat.scored(unit=unit) for repeat in guesses], classes)
        if score["balanced_accuracy"] is not None:
            found[column] = MetadataScore(
                unit=unit,
                balanced_accuracy=score["balanced_accuracy"],
                interval=score["interval"],
                predicts_label=score["interval"][0] > 1 / len(classes),
            )
    return found


def _guesses(study: Study, groups: Groups, folds: np.ndarray) -> OutOfFold:
    """Returns as probabilities how common each row's subgroup is in each class, in other folds."""
    y = study.labelled.y
    tested = (folds != ALWAYS_TRAINED) & (y >= 0)
    proba = np.full((len(y), len(study.classes)), np.nan)
    for fold in np.unique(folds[tested]):
        trained, held = (folds != fold) & (y >= 0), (folds == fold) & tested
        counts = np.zeros((len(groups.names), len(study.classes)))
        np.add.at(counts, (groups.of_row[trained], y[trained]), 1)
        proba[held] = (counts / counts.sum(0).clip(1))[groups.of_row[held]]
    return OutOfFold(study.labelled, folds, proba)
