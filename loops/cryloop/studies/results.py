"""What `evaluate` and `tune` return, as typed dictionaries that are their own JSON."""

from typing import NotRequired, TypedDict

from cryloop_platform.evaluation.classification import Difference
from cryloop_platform.store.results import Score


class Roc(TypedDict):
    """The ROC curve of one class against the rest."""

    auc: float
    false_positive: list[float]
    true_positive: list[float]


class ProtocolScore(Score):
    """One preset's score under one protocol, with each label counted once."""

    inflated: bool  # the model has heard its test infants
    training_seconds: float
    by_clip: Score
    by_infant: Score  # with an infant's clips of one class averaged
    subgroups: dict[str, dict[str, Score]]  # by column, and then by value
    roc: NotRequired[dict[str, Roc]]
    importances: NotRequired[dict[str, float]]
    inflation: NotRequired[float]  # over the score by infant


class Comparison(Difference):
    """One preset against the first, on the same folds."""

    preset: str
    against: str


class MetadataScore(TypedDict):
    """How well one column of the manifest predicts the label with no audio."""

    balanced_accuracy: float
    interval: list[float]
    predicts_label: bool


class Evaluation(TypedDict):
    """What `evaluate` returns. The first preset's scores also stand under each protocol's name."""

    infant: NotRequired[ProtocolScore]
    segment: NotRequired[ProtocolScore]
    presets: dict[str, dict[str, ProtocolScore]]  # by preset, and then by protocol
    comparisons: list[Comparison]
    metadata_alone: dict[str, MetadataScore]
    classes: list[str]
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
