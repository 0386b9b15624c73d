"""Scores and their intervals."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from cryloop_platform.evaluation.classification import (
    Scored,
    balanced_accuracy,
    by_unit,
    mean_score,
    paired_difference,
    score,
)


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


def test_the_other_common_measures_agree_with_scikit_learn_over_repeats():
    rng = np.random.default_rng(0)
    y = rng.choice(3, size=90, p=[0.6, 0.25, 0.15])
    repeats = [Scored(y, rng.dirichlet([1, 1, 1], 90), np.arange(90)) for _ in range(2)]
    guesses = [repeat.proba.argmax(1) for repeat in repeats]
    result = mean_score(repeats, ["a", "b", "c"])
    for name, measure in {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "confusion": metrics.confusion_matrix,
    }.items():
        assert np.allclose(result[name], np.mean([measure(y, own) for own in guesses], axis=0))
    assert balanced_accuracy(y, guesses[0]) == pytest.approx(
        metrics.balanced_accuracy_score(y, guesses[0])
    )
    is_right = np.concatenate([repeat.is_right for repeat in repeats])
    confidence = np.concatenate([repeat.proba.max(1) for repeat in repeats])
    seen, claimed = calibration_curve(is_right, confidence, n_bins=10)
    assert result["calibration"]["accuracy"] == pytest.approx(seen)
    assert result["calibration"]["confidence"] == pytest.approx(claimed)


def test_the_unit_is_the_infant_only_where_each_has_one_class():
    infants, clips = np.arange(40) // 2, np.arange(40)
    y = infants % 2
    # Each infant has a sure right clip and an unsure wrong one.
    proba = np.where(clips[:, None] % 2, np.eye(2)[y], 0.6 - 0.2 * np.eye(2)[y])
    own = score(by_unit(y, proba, infants, clips), ["a", "b"])
    assert (own["unit"], own["scored"], own["balanced_accuracy"]) == ("infant", 20, 1)
    y[0] = 1
    mixed = score(by_unit(y, proba, infants, clips), ["a", "b"])
    assert (mixed["unit"], mixed["scored"]) == ("clip", 40)


def test_a_score_by_infant_is_never_paired_with_one_by_clip():
    infants = np.arange(40) // 2
    rows = (infants % 2, np.eye(2)[infants % 2], infants, np.arange(40))
    with pytest.raises(ValueError, match="same rows"):
        paired_difference(by_unit(*rows), by_unit(*rows, unit="clip"))
