"""How often the 95% intervals of `evaluate` hold the truth, in studies where that is known.

    python benchmarks/interval_coverage.py [STUDIES [REPEATS]]

Each simulated infant is 20 normal features, with the classes' means apart along the first. The
model is the nearest class mean, and its rival sees only ten features. Both are cross-validated in
five folds. The truth is what the same model scores on new infants, averaged over training sets of
a fold's size.
"""

import sys

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from cryloop_platform.evaluation import clinical
from cryloop_platform.evaluation.classification import Scored, mean_difference, mean_score

FEATURES = 20
RIVAL_FEATURES = 10
FOLDS = 5
PREVALENCE = 0.1
TRAINING_SETS = 4000  # over which the truth is averaged
# Negative infants, positive infants, and the distance between the classes' means.
STUDIES = [(10, 10, 2), (10, 10, 4), (30, 30, 0), (30, 30, 1.5), (100, 15, 2), (100, 100, 1.5)]
MEASURES = ["balanced accuracy", "AUC", "sensitivity", "specificity", "PPV", "difference", "of AUC"]


def infants(y: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """Returns the features (infants, FEATURES) of new infants with these classes."""
    X = rng.normal(size=(len(y), FEATURES))
    X[:, 0] += distance * y
    return X


def fit(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the unit direction and the threshold of the nearest class mean."""
    negative, positive = X[y == 0].mean(0), X[y == 1].mean(0)
    direction = (positive - negative) / np.linalg.norm(positive - negative)
    return direction, direction @ (positive + negative) / 2


def cross_validated(X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> Scored:
    """Returns each infant's probabilities from the fit without its fold."""
    logits = np.empty(len(y))
    for fold in range(FOLDS):
        direction, threshold = fit(X[folds != fold], y[folds != fold])
        logits[folds == fold] = X[folds == fold] @ direction - threshold
    proba = np.column_stack([expit(-logits), expit(logits)])
    return Scored(y, proba, np.arange(len(y)), is_cross_validated=True)


def truths(y: np.ndarray, distance: float, rng: np.random.Generator) -> list[float]:
    """Returns the true value of each of MEASURES."""
    y = y[np.arange(len(y)) % FOLDS > 0]
    rates = np.empty((TRAINING_SETS, 2, 3))
    for own in rates:
        X = infants(y, distance, rng)
        for model, width in enumerate((FEATURES, RIVAL_FEATURES)):
            direction, threshold = fit(X[:, :width], y)
            apart = distance * direction[0]
            own[model] = apart - threshold, threshold, apart / np.sqrt(2)
    (sensitivity, specificity, auc), rival = norm.cdf(rates).mean(0)
    balanced = (sensitivity + specificity) / 2
    caught = PREVALENCE * sensitivity
    ppv = caught / (caught + (1 - PREVALENCE) * (1 - specificity))
    gains = [balanced - rival[:2].mean(), auc - rival[2]]
    return [balanced, auc, sensitivity, specificity, ppv, *gains]


def intervals(
    y: np.ndarray, distance: float, repeats: int, rng: np.random.Generator
) -> list[list[float]]:
    """Runs one study, and returns its interval for each of MEASURES."""
    X = infants(y, distance, rng)
    draws = [
        np.concatenate([rng.permutation(count) % FOLDS for count in np.bincount(y)])
        for _ in range(repeats)
    ]
    own = [cross_validated(X, y, folds) for folds in draws]
    rival = [cross_validated(X[:, :RIVAL_FEATURES], y, folds) for folds in draws]
    calls = np.array([repeat.proba.argmax(1) == 1 for repeat in own])
    rates = clinical.sensitivity_and_specificity(calls, own[0], 1)
    return [
        mean_score(own, ["negative", "positive"])["interval"],
        clinical.auc(own, [1]).interval,
        *(rate.interval for rate in rates),
        clinical.predictive_values(*rates, PREVALENCE)[0].interval,
        mean_difference(own, rival)["interval"],
        clinical.auc_difference(own, rival, [1]).interval,
    ]


def main(count: int = 400, repeats: int = 20) -> None:
    """Prints the coverage over `count` studies of each kind, as a Markdown table."""
    rng = np.random.default_rng(0)
    print("| Infants | True balanced accuracy |", " | ".join(MEASURES), "|")
    print("|---" * (2 + len(MEASURES)) + "|")
    for negatives, positives, distance in STUDIES:
        y = np.repeat([0, 1], [negatives, positives])
        truth = truths(y, distance, rng)
        found = [intervals(y, distance, repeats, rng) for _ in range(count)]
        low, high = np.array(found).transpose(2, 0, 1)
        shares = " | ".join(f"{share:.0%}" for share in ((low <= truth) & (truth <= high)).mean(0))
        print(f"| {negatives} and {positives} | {truth[0]:.2f} | {shares} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
