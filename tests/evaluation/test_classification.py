"""Scores and their intervals."""

import numpy as np
import pytest
from sklearn import metrics

from cryloop_platform.evaluation.classification import Scored, score


def test_scores_agree_with_scikit_learn_and_intervals_are_over_infants():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    proba = rng.dirichlet([1, 1, 1], 90)
    infants = np.arange(90) // 3
    result = score(Scored(y, proba, infants), ["a", "b", "c"])
    assert result["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, proba.argmax(1))
    )
    for name, expected in zip(
        ("precision", "recall", "f1"),
        metrics.precision_recall_fscore_support(y, proba.argmax(1)),
        strict=False,
    ):
        assert list(result[name].values()) == pytest.approx(expected)
    more_clips = score(
        Scored(*(np.repeat(rows, 50, axis=0) for rows in (y, proba, infants))), ["a", "b", "c"]
    )
    assert more_clips["interval"] == pytest.approx(result["interval"])
    assert score(Scored(y, proba, infants % 4), ["a", "b", "c"])["balanced_accuracy"] is None
