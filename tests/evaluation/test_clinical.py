"""The measures of a diagnostic test."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from cryloop_platform.evaluation import clinical
from cryloop_platform.evaluation.classification import Scored


def scored(y, logits):
    return Scored(y, np.column_stack([expit(-logits), expit(logits)]), np.arange(len(y)))


def test_auc_agrees_with_scikit_learn_with_ties_repeats_and_three_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=60)
    repeats = [Scored(y, rng.integers(5, size=(60, 3)) / 5, np.arange(60) // 2) for _ in range(2)]
    areas = [[roc_auc_score(y == c, own.proba[:, c]) for c in range(3)] for own in repeats]
    assert clinical.auc(repeats, range(3)).value == pytest.approx(np.mean(areas))
    difference = clinical.auc_difference(repeats[:1], repeats[1:], [2])
    assert difference.value == pytest.approx(areas[0][2] - areas[1][2])


def test_predictive_values_follow_bayes_rule():
    is_positive = np.arange(200) < 100
    calls = np.isin(np.arange(200), [*range(90), *range(100, 120)])
    rates = clinical.sensitivity_and_specificity(calls[None], scored(is_positive, calls * 1.0), 1)
    assert [rate.value for rate in rates] == pytest.approx([0.9, 0.8])
    assert rates[0].interval == pytest.approx([0.829, 0.948], abs=0.01)  # mid-p, for 90 of 100
    ppv, npv = clinical.predictive_values(*rates, 0.05)
    assert (ppv.value, npv.value) == pytest.approx((0.045 / 0.235, 0.76 / 0.765))
    assert ppv.interval[0] < ppv.value < ppv.interval[1]


def test_a_perfect_test_of_few_infants_leaves_doubt_in_every_measure():
    y = np.arange(14) % 2
    rates = clinical.sensitivity_and_specificity(y[None] == 1, scored(y, y - 0.5), 1)
    area = clinical.auc([scored(y, y - 0.5)], [1])
    for estimate in (*rates, *clinical.predictive_values(*rates, 0.5), area):
        assert estimate.value == pytest.approx(1) and estimate.interval[0] < 0.85


def test_a_threshold_keeps_its_specificity_on_new_negatives():
    rng = np.random.default_rng(0)
    reached = [clinical.threshold_for(0.9, rng.random(25)) for _ in range(500)]
    assert 0.9 <= np.mean(reached) < 0.94


def test_intervals_of_auc_and_of_its_paired_difference_cover_the_truth():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    truth = norm.cdf(np.array([1.5, 1]) / np.sqrt(2))
    covered = []
    for _ in range(200):
        noise = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(y))
        first, second = [scored(y, 1.5 * y + noise[:, 0])], [scored(y, y + noise[:, 1])]
        low, high = clinical.auc(first, [1]).interval
        least, most = clinical.auc_difference(first, second, [1]).interval
        covered.append([low <= truth[0] <= high, least <= truth[0] - truth[1] <= most])
    assert np.mean(covered, 0).min() >= 0.92
