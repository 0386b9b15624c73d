"""A round's record and the scores in it, as the store, `--json` and the Python API give them.

They are typed dictionaries, so mypy checks every key and each record is its own JSON.
Stored projects hold these keys: add one as `NotRequired`, and rename none.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict

Unit = Literal["clip", "infant", "frame"]  # what a score counts


class Baseline(TypedDict):
    """The score of always guessing the commonest class."""

    balanced_accuracy: float
    accuracy: float


class Calibration(TypedDict):
    """A reliability diagram, with one entry for each bin of confidence that holds a guess."""

    confidence: list[float]
    accuracy: list[float]
    count: list[int]
    error: float  # the mean gap between confidence and accuracy


class SegmentScore(TypedDict):
    """How well marked regions agree with the reviewed ones, with 95% intervals over infants."""

    frame_f1: float
    frame_interval: list[float]
    event_f1: float
    event_interval: list[float]


class Score(TypedDict, total=False):
    """A model's figures on test infants. With too few of those, `withheld` replaces them."""

    unit: Unit  # absent from scores that the first release stored
    scored: Required[int]  # how many of those
    balanced_accuracy: Required[float | None]  # None when withheld
    withheld: str  # the reason
    infants: dict[str, int]  # by class
    interval: list[float]  # 95%, over infants
    accuracy: float
    majority_baseline: Baseline
    precision: dict[str, float]
    recall: dict[str, float]
    f1: dict[str, float]
    confusion: list[list[float]]  # a row for each label, and a column for each guess
    calibration: Calibration
    left_out: list[str]  # at the region level: classes that too few test infants have
    segments: dict[str, SegmentScore]  # at the region level: the model, and the rules beside it


class PseudoLabels(TypedDict):
    """The pseudo-labels that taught one model."""

    pool: int  # the unlabelled clips that it was given
    accepted: dict[str, int]  # by class
    by_source: dict[str, dict[str, int]]
    confidence: list[int]  # a histogram of the pool, from 0 to 1


class PseudoAccuracy(TypedDict):
    """How many of a round's pseudo-labels got a label later, and how many of those were right."""

    checked: int
    right: int


Teacher = Literal["head", "itself"]


class Evidence(TypedDict):
    """What a student is judged against, on validation infants. No test infant takes part."""

    source: Literal["labels", "head"]  # their labels, or the head's guesses where labels are few
    count: int  # of those labels or guesses
    infants: int


class Verdict(TypedDict):
    """Whether one student replaced the model before it."""

    teacher: Teacher
    is_kept: bool
    evidence: Evidence | None  # None for a student that is kept unjudged
    losses: list[float] | None  # against the evidence: the earlier model's, then the student's


class Generation(TypedDict):
    """One model of a round. The first learns from labels alone, and each teaches the next."""

    score: Score
    pseudo: PseudoLabels
    students: NotRequired[list[Verdict]]  # those that were tried for it, in order


class Step(TypedDict):
    """What the advice on stopping reads of a round, live or simulated."""

    labels: int  # of training infants
    labels_by_class: dict[str, int]
    movement: float | None  # the share of the pool's guesses that changed since the round before
    above_chance: NotRequired[float | None]  # in standard errors, on held-out training infants


class RoundRecord(Step):
    """All that a stored round says about itself."""

    round: int  # from 1
    at: str  # ISO 8601, in UTC
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    last_answer: int
    news: list[Any]  # the fingerprint of its inputs
    training_infants: int
    test_labels: int
    answers: dict[str, int]  # by the task's purpose
    expert_minutes: float
    answers_a_day: float
    agreement: float | None
    has_model: bool
    generations: list[Generation]
    score: Score | None  # of the last generation, as is `pseudo`
    pseudo: PseudoLabels | None
    queued: dict[str, int] | None  # new tasks by purpose; None for a round that asked nobody
    queue_depth: int
    seconds: float
    name: NotRequired[str]  # given by `train --name`
    test_digest: NotRequired[str]  # of the test labels on which `score` was got
    is_thinned: NotRequired[bool]  # its model was deleted to save space
    heard_forgotten: NotRequired[bool]  # its model heard an infant who was forgotten since
    is_tainted: NotRequired[bool]  # an infant or a sound was in both of its splits
    pseudo_accuracy: NotRequired[PseudoAccuracy]  # stored when thinned, and given by `history`
    score_then: NotRequired[Score | None]  # given by `history`, which scores `score` anew
