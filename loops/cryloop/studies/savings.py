"""What simulated rounds come to: each arm's mean curve, and the labels that it saves."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from cryloop_platform.evaluation import learning_curves
from cryloop_platform.evaluation.intervals import interval


class Arm(NamedTuple):
    """One way of running the loop."""

    strategy: str
    pseudo: str


class CurvePoint(NamedTuple):
    """One simulated round, as a row of curves.csv."""

    strategy: str
    pseudo: str
    seed: int
    labels: int
    balanced_accuracy: float
    pseudo_labels: int
    stop_advised: int  # 0 or 1


class ArmSummary(TypedDict):
    """One arm over all seeds. Its intervals come from resampling those."""

    strategy: str
    pseudo: str
    mean: list[float]  # balanced accuracy at each count of labels
    interval: list[list[float]]  # the lower curve and the upper
    area: float
    labels_to_target: float | None  # None if it never gets there, as are the next two
    saving: float | None  # how many times as many labels the baseline needs
    saving_interval: list[float] | None
    saving_is_bound: bool  # the baseline never got there, so the true saving is larger


class Savings(TypedDict):
    """All arms, against the baseline of random picks."""

    labels: list[int]
    all_labels: float  # the score with every training label
    chance: float
    target: float
    baseline: tuple[str, str]
    arms: list[ArmSummary]


def summarise(
    points: Sequence[CurvePoint], arms: Sequence[Arm], ceiling: float, classes: int
) -> Savings:
    """Returns each arm's curve and saving.

    Args:
        points: Every round of every arm and seed, in the order in which they were played.
        arms: The arms, of which one at least picks at random.
        ceiling: The score with all labels, which sets the target.
        classes: How many classes there are.
    """
    labels, curves = _curves(points, arms)
    target = learning_curves.target_score(1 / classes, ceiling)
    baseline = Arm("random", "none")
    if baseline not in arms:
        baseline = next(arm for arm in arms if arm.strategy == "random")
    return Savings(
        labels=labels.tolist(),
        all_labels=ceiling,
        chance=1 / classes,
        target=target,
        baseline=(baseline.strategy, baseline.pseudo),
        arms=[_arm_summary(arm, labels, curves[arm], curves[baseline], target) for arm in arms],
    )


def _curves(
    points: Sequence[CurvePoint], arms: Sequence[Arm]
) -> tuple[np.ndarray, dict[Arm, np.ndarray]]:
    """Returns the counts of labels (steps,), and each arm's scores (seeds, steps)."""
    runs: dict[Arm, dict[int, list[CurvePoint]]] = {arm: {} for arm in arms}
    for point in points:
        runs[Arm(point.strategy, point.pseudo)].setdefault(point.seed, []).append(point)
    longest = max(runs[arms[0]].values(), key=lambda run: run[-1].labels)
    labels = np.array([point.labels for point in longest])

    def curve(run: list[CurvePoint]) -> np.ndarray:
        # A seed whose pool ran out early stays at its last score.
        scores = [point.balanced_accuracy for point in run]
        return np.interp(labels, [point.labels for point in run], scores)

    return labels, {arm: np.array([curve(run) for run in runs[arm].values()]) for arm in arms}


def _arm_summary(
    arm: Arm, labels: np.ndarray, curves: np.ndarray, baseline: np.ndarray, target: float
) -> ArmSummary:
    needed = learning_curves.labels_to_target(labels, curves.mean(0), target)
    baseline_needs = learning_curves.labels_to_target(labels, baseline.mean(0), target)
    baseline_draws = learning_curves.resampled_labels(labels, baseline, target)
    own_draws = learning_curves.resampled_labels(labels, curves, target)
    return ArmSummary(
        strategy=arm.strategy,
        pseudo=arm.pseudo,
        mean=curves.mean(0).tolist(),
        interval=learning_curves.seed_interval(curves).tolist(),
        area=float(learning_curves.area(labels, curves).mean()),
        labels_to_target=needed,
        saving=float(baseline_needs or labels[-1]) / needed if needed else None,
        saving_interval=interval(baseline_draws / own_draws) if needed else None,
        saving_is_bound=baseline_needs is None,
    )
