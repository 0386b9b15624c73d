"""What `evaluate` and `tune` return, as typed dictionaries that are their own JSON."""

from typing import Literal, NotRequired, TypedDict

from cryloop_platform.evaluation.classification import Difference
from cryloop_platform.store.results import Calibration, Score, Unit

# Who is tested: drawn folds of infants, the stated test split, or each value of a column.
Validation = Literal["folds", "split", "hold_out"]


class Roc(TypedDict):
    """The ROC curve of one class against the rest."""

    auc: float
    false_positive: list[float]
    true_positive: list[float]


class ClinicalScore(Score, total=False):
    """A score with the measures of a diagnostic test, unless it is withheld.

    Each `_interval` is 95%, over infants and draws of the folds.
    """

    auc: float  # of the positive class; with none, the mean over classes
    auc_interval: list[float]
    sensitivity: float  # this and the rest come with a positive class
    sensitivity_interval: list[float]
    specificity: float
    specificity_interval: list[float]


class PredictiveValues(TypedDict):
    """How often a positive and a negative call are right, at one prevalence."""

    prevalence: float
    is_stated: bool  # by the user; otherwise it is the study's own
    ppv: float
    ppv_interval: list[float]
    npv: float
    npv_interval: list[float]


class AtSpecificity(TypedDict):
    """What thresholds reach on tested infants, each set on the training infants of its fold."""

    target: float
    sensitivity: float
    sensitivity_interval: list[float]
    specificity: float
    specificity_interval: list[float]


class Permutation(TypedDict):
    """How often labels that were shuffled among infants score as well as the true ones."""

    permutations: int
    p_value: float
    shuffled_mean: float  # their balanced accuracy


class ProtocolScore(ClinicalScore):
    """One preset's score under one protocol, in its `unit`, as the mean over the repeats."""

    inflated: bool  # the model has heard its test infants
    training_seconds: float
    by_repeat: list[float]  # the balanced accuracy of each
    by_clip: Score
    by_infant: NotRequired[Score]  # only where each infant has one class
    subgroups: dict[str, dict[str, ClinicalScore]]  # by column, and then by value
    roc: NotRequired[dict[str, Roc]]
    predictive_values: NotRequired[PredictiveValues]
    at_specificity: NotRequired[AtSpecificity]
    positive_calibration: NotRequired[Calibration]  # of the probability of the positive class
    permutation: NotRequired[Permutation]
    importances: NotRequired[dict[str, float]]
    inflation: NotRequired[float]  # over the split by infant, on the same rows
    inflation_interval: NotRequired[list[float]]


class Comparison(Difference):
    """One preset against the first, on the same folds."""

    preset: str
    against: str
    auc_difference: float
    auc_interval: list[float]


class MetadataScore(TypedDict):
    """How well one column of the manifest predicts the label with no audio."""

    unit: Unit
    balanced_accuracy: float
    interval: list[float]
    predicts_label: bool


class Cohort(TypedDict):
    """The labelled audio that a preset was evaluated on."""

    infants: int
    infants_by_class: dict[str, int]
    tested_infants: int
    recordings: int
    clips: int
    seconds: float
    unlabelled_clips: int  # beside those


class Evaluation(TypedDict):
    """What `evaluate` returns. The first preset's scores also stand under each protocol's name."""

    infant: NotRequired[ProtocolScore]
    segment: NotRequired[ProtocolScore]
    presets: dict[str, dict[str, ProtocolScore]]  # by preset, and then by protocol
    comparisons: list[Comparison]
    not_compared: list[str]  # presets whose infants, labels or classes differ from the first's
    metadata_alone: dict[str, MetadataScore]
    cohorts: dict[str, Cohort]  # by preset
    classes: list[str]
    positive: str | None
    validation: Validation
    folds: int  # that were made, by infant
    repeats: int
    hold_out: str | None
    out: str


class Trial(TypedDict):
    """One point of a search."""

    settings: dict[str, str]
    search_score: float | None


class Tuning(TypedDict):
    """What `tune` returns."""

    best: dict[str, str]
    score: Score  # on infants that had no say in the search
    trials: list[Trial]
    choosing_infants: int
    preset: str  # the file that holds the best settings
