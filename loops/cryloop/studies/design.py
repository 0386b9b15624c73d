"""The design of an evaluation: what was asked for, and who is tested in each draw of the folds."""

from dataclasses import dataclass

import numpy as np

from cryloop.studies import cross_validation
from cryloop.studies.cross_validation import ALWAYS_TRAINED
from cryloop.studies.results import Validation
from cryloop.studies.study import Study
from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.classification import unit_of
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.results import Unit

PROTOCOLS = {"infant": ["infant"], "segment": ["segment"], "both": ["infant", "segment"]}
_MOST_REPEATS = 200  # each then still has ten of an interval's draws
_MOST_PERMUTATIONS = 10_000
# The most clips for each default number of repeats. A small study varies most with its folds,
# and costs least: with 64 people, 20 repeats bring the figure's deviation down to about 0.01.
_DEFAULT_REPEATS = {500: 20, 2500: 5}


@dataclass(frozen=True)
class Design:
    """The options of `evaluate` that decide its figures. That function says what each means."""

    protocol: str
    folds: int
    repeats: int | None
    hold_out: str | None
    positive: str | None
    prevalence: float | None
    specificity: float | None
    permutations: int

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown("protocol", self.protocol, PROTOCOLS)
        if self.folds < 2:
            raise UserError("Cross-validation needs 2 folds or more.")
        if self.repeats is not None and not 1 <= self.repeats <= _MOST_REPEATS:
            raise UserError(f"--repeats takes a number from 1 to {_MOST_REPEATS}.")
        if not 0 <= self.permutations <= _MOST_PERMUTATIONS:
            raise UserError(f"--permutations takes a number up to {_MOST_PERMUTATIONS:,}.")
        if self.permutations and self.protocol == "segment":
            raise UserError("--permutations tests the split by infant. Use --protocol both.")
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise UserError("--prevalence is a share between 0 and 1, such as 0.05 for 5%.")
        if self.specificity is not None and not 0 <= self.specificity < 1:
            raise UserError("--specificity is a share below 1, such as 0.95 for 95%.")
        if not self.positive and (self.prevalence or self.specificity):
            raise UserError("--prevalence and --specificity need --positive CLASS.")

    def check(self, study: Study) -> None:
        """Refuses what cannot be done with this study, before any model is trained."""
        self.positive_id(study)
        if self.permutations and unit_of_study(study) != "infant":
            raise UserError(
                "--permutations shuffles labels among infants, and some here have clips of "
                "two classes. Leave it out, and compare the interval with chance."
            )

    def positive_id(self, study: Study) -> int | None:
        """Returns the number of the positive class, if one was named."""
        if not self.positive:
            return None
        keys = [normalize_key(name) for name in study.classes]
        if normalize_key(self.positive) not in keys:
            raise unknown("class", self.positive, study.classes)
        return keys.index(normalize_key(self.positive))

    def validation(self, study: Study) -> Validation:
        """Returns how the tested infants are chosen."""
        if self.hold_out:
            return "hold_out"
        return "split" if study.has_split else "folds"

    def repeats_for(self, study: Study, settings: Settings) -> int:
        """Returns how often to draw the folds: as asked, or else several times if that is cheap."""
        if self.repeats:
            return self.repeats
        if self.validation(study) != "folds" or settings.model.kind != "head":
            return 1
        clips = len(study.labelled)
        return next((count for most, count in _DEFAULT_REPEATS.items() if clips <= most), 1)

    def draw_folds(self, study: Study, protocol: str, seed: int) -> np.ndarray:
        """Returns each row's fold. Both protocols test the same rows, so that they compare."""
        if self.hold_out:
            folds = cross_validation.by_site(study, self.hold_out)
        elif study.has_split:
            folds = cross_validation.by_infant(study, self.folds, seed)
        else:
            folds = _folds_of_labels(study, self.folds, seed)
        if protocol == "infant":
            return folds
        tested = (folds != ALWAYS_TRAINED) & (study.labelled.y >= 0)
        return cross_validation.by_segment(study, tested, self.folds, seed)


def unit_of_study(study: Study) -> Unit:
    """Returns what all of a study's scores count, those of its subgroups included."""
    known = study.labelled.y >= 0
    return unit_of(study.labelled.y[known], study.labelled.corpus.infants[known])


def seed_of_repeat(seed: int, repeat: int) -> int:
    """Returns `seed` for the first repeat, and for later ones a seed that no other would give."""
    return int(np.random.default_rng([seed, repeat]).integers(2**31)) if repeat else seed


def _folds_of_labels(study: Study, count: int, seed: int) -> np.ndarray:
    """Returns folds of whole infants that depend on the recordings and the labels alone.

    Presets that cut the recordings into different clips then have the same folds.
    """
    own = study.labelled
    infants = own.corpus.infants
    known = np.flatnonzero(own.y >= 0)
    known = known[np.argsort([own.corpus.recording(row).hash for row in known], kind="stable")]
    groups = infants if unit_of_study(study) == "infant" else own.units
    rows = known[np.sort(np.unique(groups[known], return_index=True)[1])]
    fold_of = np.full(infants.max() + 1, ALWAYS_TRAINED)
    fold_of[infants[rows]] = cross_validation.grouped_folds(
        own[rows], study.never_test[rows], count, seed
    )
    return fold_of[infants]
