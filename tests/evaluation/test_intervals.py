"""Intervals hold the truth as often as they say, and never claim certainty from a few infants."""

import numpy as np
import pytest

from cryloop_platform.evaluation.classification import (
    Scored,
    mean_score,
    paired_difference,
    score,
)
from cryloop_platform.evaluation.frames import f1_scores

CLASSES = ["a", "b"]


def guessed(y: np.ndarray, is_right: np.ndarray, infants: np.ndarray | None = None) -> Scored:
    infants = np.arange(len(y)) if infants is None else infants
    return Scored(y, np.eye(2)[np.where(is_right, y, 1 - y)], infants)


def test_fourteen_infants_who_are_all_right_leave_doubt():
    y = np.arange(14) % 2
    perfect = guessed(y, np.ones(14, bool))
    low, high = score(perfect, CLASSES)["interval"]
    assert (low, high) == pytest.approx((0.05 ** (1 / 14), 1), abs=0.03)
    low, high = paired_difference(perfect, perfect)["interval"]
    assert low < -0.1 and high > 0.1
    assert f1_scores(np.full((14, 4), 500), np.arange(14))["frame_interval"][0] < 0.85


@pytest.mark.parametrize(("wins", "is_significant"), [(3, False), (6, True)])
def test_a_difference_is_significant_where_mcnemars_test_says_so(wins, is_significant):
    y = np.arange(40) % 2
    paired = paired_difference(guessed(y, np.ones(40, bool)), guessed(y, np.arange(40) >= wins))
    assert paired["difference"] == pytest.approx(wins / 40)
    assert (paired["interval"][0] > 0) == is_significant


def test_repeats_that_disagree_widen_the_interval():
    y = np.arange(400) % 2
    good, poor = (guessed(y, np.arange(400) >= wrong) for wrong in (40, 120))
    both = mean_score([good, poor], CLASSES)
    assert both["balanced_accuracy"] == pytest.approx(0.8)
    assert both["interval"][0] < 0.7 and both["interval"][1] > 0.9


@pytest.mark.parametrize(
    ("infants", "clips", "truth"), [((7, 7), 1, 0.93), ((6, 40), 1, 0.8), ((10, 10), 8, 0.85)]
)
def test_intervals_cover_the_truth(infants, clips, truth):
    rng = np.random.default_rng(0)
    infant = np.repeat(np.arange(sum(infants)), clips)
    y = (infant >= infants[0]).astype(int)
    covered = []
    for _ in range(200):
        ease = rng.beta(2 * truth, 2 * (1 - truth), sum(infants))
        is_right = rng.random(len(y)) < ease[infant]
        low, high = score(guessed(y, is_right, infant), CLASSES)["interval"]
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.92
