"""Who is tested in which fold, and predictions for each from a model trained on the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cryloop.models.protocol import probabilities
from cryloop.rounds.core import ActiveLearner, FitResult
from cryloop.studies.study import Study
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.classification import Scored, by_unit
from cryloop_platform.evaluation.folds import infant_folds
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.results import Unit

ALWAYS_TRAINED = -1  # the fold of rows that are never tested


def column(study: Study, name: str) -> np.ndarray:
    """Returns each row's value in one of the manifest's further columns."""
    values = np.array([row.get(normalize_key(name), "") for row in study.metadata])
    if not (values != "").any():
        raise unknown("column", name, sorted({name for row in study.metadata for name in row}))
    return values


def by_infant(study: Study, count: int, seed: int) -> np.ndarray:
    """Returns the manifest's own split as a single fold, or else folds of whole infants."""
    if study.has_split:
        return np.where(study.labelled.corpus.is_test, 0, ALWAYS_TRAINED)
    return grouped_folds(study.labelled, study.never_test, count, seed)


def grouped_folds(labelled: Labelled, never_test: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Returns each row's fold, the same for all rows of an infant.

    An infant's unlabelled clips go with the rest, or they would teach the model tested on it.
    """
    tested = (labelled.y >= 0) & ~never_test
    # Numbered by first clip, which does not depend on the order of the manifest's rows.
    _, first, infant = np.unique(labelled.corpus.infants, return_index=True, return_inverse=True)
    fold_of = np.full(len(first), ALWAYS_TRAINED)
    fold_of[infant[tested]] = infant_folds(labelled.y[tested], first[infant[tested]], count, seed)
    return fold_of[infant]


def by_segment(study: Study, tested: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Returns the papers' folds of the `tested` rows, with which a model hears its test infants.

    It never hears the very sound that it is tested on: the copies of one share a fold.
    """
    y, sounds = study.labelled.y, study.sounds
    fold_of = np.full(len(y), ALWAYS_TRAINED)
    fold_of[sounds[tested]] = infant_folds(y[tested], sounds[tested], count, seed)
    return np.where(tested | (y < 0), fold_of[sounds], ALWAYS_TRAINED)


def by_site(study: Study, name: str) -> np.ndarray:
    """Returns one fold for each value of a column."""
    values = np.array([normalize_key(value) for value in column(study, name)])
    sites, folds = np.unique(values, return_inverse=True)
    if np.count_nonzero(sites) < 2:
        raise UserError(f"The column {name} has one value, so there is no other to hold out.")
    return np.where((values == "") | study.never_test, ALWAYS_TRAINED, folds)


@dataclass
class OutOfFold:
    """Each row's probabilities (rows, classes), from the model that was not trained on its fold."""

    labelled: Labelled
    folds: np.ndarray
    proba: np.ndarray  # NaN for rows that were not tested
    training_s: float = 0
    importances: list[dict[str, float]] = field(default_factory=list)

    @property
    def tested(self) -> np.ndarray:
        """Whether each row was predicted."""
        return ~np.isnan(self.proba[:, 0])

    def scored(self, rows: np.ndarray | bool = True, unit: Unit | None = None) -> Scored:
        """Returns the tested ones among `rows`, with one entry for each infant or each label."""
        rows, own = self.tested & rows, self.labelled
        infants = own.corpus.infants
        scored = by_unit(own.y[rows], self.proba[rows], infants[rows], own.units[rows], unit)
        return scored._replace(is_cross_validated=len(np.unique(self.folds[self.tested])) > 1)


def out_of_fold(
    labelled: Labelled,
    classes: int,
    settings: Settings,
    folds: np.ndarray,
    leaks: bool = False,
    wanted: np.ndarray | None = None,
    after_each: Callable[[FitResult, np.ndarray], None] | None = None,
) -> OutOfFold:
    """Trains a model without each fold, and predicts that fold with it.

    Args:
        labelled: All rows.
        classes: How many classes there are.
        settings: Name the model.
        folds: (rows,), each row's fold or `ALWAYS_TRAINED`.
        leaks: Whether an infant with a clip in the fold may have others in training.
        wanted: (rows,), which to predict; by default the labelled ones.
        after_each: Is shown each fit, with the rows that were held out of it.
    """
    wanted = labelled.y >= 0 if wanted is None else wanted
    result = OutOfFold(labelled, folds, np.full((len(labelled), classes), np.nan))
    infants = labelled.corpus.infants
    for fold in np.unique(folds[(folds != ALWAYS_TRAINED) & wanted]):
        held = folds == fold
        is_trained = ~held if leaks else ~np.isin(infants, infants[held])
        started = time.monotonic()
        learner = ActiveLearner(settings, classes)
        fitted = learner.learn(labelled[is_trained], np.random.default_rng(settings.seed))
        if not fitted.model:
            raise UserError(
                "A fold leaves fewer than two classes to train on. "
                "Each class needs several infants."
            )
        result.training_s += time.monotonic() - started
        result.proba[held & wanted] = probabilities(fitted.model, labelled.corpus[held & wanted])
        result.importances.append(fitted.model.importances())
        if after_each:
            after_each(fitted, held)
    return result
