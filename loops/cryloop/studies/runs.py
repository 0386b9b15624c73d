"""One preset under one protocol: its repeated cross-validation, and the same on shuffled labels."""

from dataclasses import dataclass, replace

import numpy as np

from cryloop.rounds.core import FitResult
from cryloop.studies import cross_validation
from cryloop.studies.cross_validation import OutOfFold
from cryloop.studies.design import Design, seed_of_repeat, unit_of_study
from cryloop.studies.results import Permutation
from cryloop.studies.study import Study
from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import Scored, balanced_accuracy, by_unit
from cryloop_platform.evaluation.clinical import threshold_for
from cryloop_platform.store.results import Unit
from cryloop_platform.system.progress import say_once, track

_INNER_FOLDS = 3  # of the training infants, for a model that has no held-out guesses of its own


@dataclass(frozen=True)
class Run:
    """The out-of-fold predictions of each repeat. All repeats test the same rows."""

    study: Study
    settings: Settings
    protocol: str
    repeats: list[OutOfFold]
    thresholds: np.ndarray | None  # (repeats, rows): each row's, for a fixed specificity

    def scored(self, rows: np.ndarray | bool = True) -> list[Scored]:
        """Returns each repeat's tested `rows`, in the study's unit."""
        unit = unit_of_study(self.study)
        return [repeat.scored(rows, unit) for repeat in self.repeats]

    def scored_by_clip(self) -> list[Scored]:
        """Returns each repeat's tested clips, one by one."""
        own = self.study.labelled
        apart = replace(own, units=np.arange(len(own)))
        return [replace(repeat, labelled=apart).scored(unit="clip") for repeat in self.repeats]

    def calls(self, positive: int) -> np.ndarray:
        """Returns whether each row of `scored` exceeds its fold's threshold, (repeats, rows)."""
        assert self.thresholds is not None
        margins = np.array([repeat.proba[:, positive] for repeat in self.repeats]) - self.thresholds
        unit = unit_of_study(self.study)
        return replace(self.repeats[0], proba=margins.T).scored(unit=unit).proba.T > 0


def run_repeats(
    study: Study, settings: Settings, design: Design, protocol: str, seed: int, repeats: int
) -> Run:
    """Trains and tests in every fold of every repeat. `seed` decides the folds."""
    leaks = protocol == "segment"
    positive = design.positive_id(study)
    thresholds = None
    if positive is not None and design.specificity and not leaks:
        thresholds = np.full((repeats, len(study.labelled)), np.nan)

    def one_repeat(repeat: int) -> OutOfFold:
        own = settings.model_copy(update={"seed": seed_of_repeat(settings.seed, repeat)})

        def set_threshold(fitted: FitResult, held: np.ndarray) -> None:
            if thresholds is not None and positive is not None and design.specificity:
                guesses = _held_out(fitted, own, len(study.classes), unit_of_study(study))
                negatives = guesses.proba[guesses.y != positive, positive]
                if not len(negatives):
                    raise UserError(
                        "A fold has too few training infants to fix a specificity. "
                        "--specificity 0 leaves that out."
                    )
                thresholds[repeat, held] = threshold_for(design.specificity, negatives)

        folds = design.draw_folds(study, protocol, seed_of_repeat(seed, repeat))
        return cross_validation.out_of_fold(
            study.labelled, len(study.classes), own, folds, leaks, after_each=set_threshold
        )

    done = [one_repeat(repeat) for repeat in track(range(repeats), "Repeats", repeats)]
    return Run(study, settings, protocol, done, thresholds)


def _held_out(fitted: FitResult, settings: Settings, classes: int, unit: Unit) -> Scored:
    """Returns the training labels, each guessed by a model that never heard its infant."""
    assert fitted.model
    own = fitted.training
    known = own.y >= 0
    proba = fitted.model.held_out_proba()
    if proba is None:
        say_once(
            f"Fixing the specificity takes {_INNER_FOLDS} more fits in each fold. "
            "--specificity 0 leaves that out."
        )
        folds = cross_validation.grouped_folds(own, ~known, _INNER_FOLDS, settings.seed)
        try:
            proba = cross_validation.out_of_fold(own, classes, settings, folds).proba
        except UserError as error:
            raise UserError(f"{error}\n--specificity 0 does without the inner folds.") from error
    known = known & ~np.isnan(proba[:, 0])
    return by_unit(own.y[known], proba[known], own.corpus.infants[known], own.units[known], unit)


def permutation_test(run: Run, observed: float, count: int) -> Permutation:
    """Cross-validates `count` times with the labels shuffled among infants.

    They are shuffled within each fold, so every fold keeps its classes' sizes, and a site or a
    test split keeps its own labels.

    Args:
        run: A run by infant, in which each infant has one class.
        observed: Its balanced accuracy.
        count: How many shuffles to try.
    """
    own = run.study.labelled
    known = np.flatnonzero(own.y >= 0)
    _, first, infant = np.unique(own.corpus.infants[known], return_index=True, return_inverse=True)
    rng = np.random.default_rng(run.settings.seed)
    scores = np.empty(count)
    for turn in track(range(count), "Permutations", count):
        folds = run.repeats[turn % len(run.repeats)].folds
        labels, fold_of = own.y[known[first]], folds[known[first]]
        for fold in np.unique(fold_of):
            labels[fold_of == fold] = rng.permutation(labels[fold_of == fold])
        y = own.y.copy()
        y[known] = labels[infant]
        shuffled = cross_validation.out_of_fold(
            replace(own, y=y), len(run.study.classes), run.settings, folds
        ).scored()
        scores[turn] = balanced_accuracy(shuffled.y, shuffled.proba.argmax(1))
    as_good = int(((scores > observed) | np.isclose(scores, observed)).sum())
    return Permutation(
        permutations=count, p_value=(as_good + 1) / (count + 1), shuffled_mean=float(scores.mean())
    )
