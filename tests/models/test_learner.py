import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from cryloop import Learner, UserError, select
from cryloop.models import pseudo_labels
from cryloop.models.head import regression
from cryloop_platform.embedding.matrix import Embeddings
from cryloop_platform.evaluation.classification import calibration


def with_few_labels(X, truth, each):
    known = np.concatenate([np.flatnonzero(truth == c)[:each] for c in np.unique(truth)])
    return X, np.where(np.isin(np.arange(len(X)), known), truth, -1)


def test_it_is_a_scikit_learn_estimator():
    X, truth = make_blobs(150, 8, random_state=0)
    names = np.array(["cry", "babble", "noise"], object)[truth]
    assert cross_val_score(clone(Learner(pseudo="adaptive")), X, names, cv=3).min() > 0.95
    learner = Learner().fit(X, np.where(np.arange(150) < 20, names, -1))
    assert learner.classes_.tolist() == ["babble", "cry", "noise"]
    proba = pickle.loads(pickle.dumps(learner)).predict_proba(X)
    assert np.allclose(proba.sum(1), 1)
    assert (learner.classes_[proba.argmax(1)] == learner.predict(X)).all()
    assert np.allclose(learner.predict_proba(X[:1]), proba[:1], atol=1e-4)


@pytest.mark.parametrize(
    "data",
    [
        make_blobs(300, centers=[[-8], [0], [8]], random_state=0),
        make_blobs(400, centers=[[x, y] for x in (-8, 0, 8) for y in (-8, 0, 8)], random_state=0),
        make_circles(300, factor=0.3, noise=0.05, random_state=0),
    ],
)
def test_classes_that_only_distance_from_the_centre_tells_apart(data):
    assert Learner().fit(*with_few_labels(*data, each=8)).score(*data) > 0.95


def test_one_class_and_no_class():
    X, _ = make_blobs(20, random_state=0)
    assert set(Learner().fit(X, [4] + [-1] * 19).predict(X)) == {4}
    with pytest.raises(UserError, match="No row has a label"):
        Learner().fit(X, [-1] * 20)
    with pytest.raises(UserError, match="NaN"):
        Learner().fit(X * np.nan, [0, 1] * 10)


@pytest.mark.parametrize("method", ["default", "adaptive", "propagation"])
def test_pseudo_labels_help_where_classes_are_clusters(method):
    gains = []
    for seed in range(5):
        X, truth = make_blobs(400, 30, centers=4, cluster_std=9, random_state=seed)
        taught, alone = (
            Learner(name).fit(*with_few_labels(X, truth, 2)) for name in (method, "none")
        )
        assert (taught.pseudo_labels_ >= 0).sum() > 100 and (alone.pseudo_labels_ < 0).all()
        gains.append(taught.score(X, truth) - alone.score(X, truth))
    assert np.mean(gains) > 0.01


def test_the_default_backs_off_where_a_class_joins_unlike_clusters():
    X, cluster = make_blobs(600, 3, centers=12, cluster_std=0.4, random_state=1)
    X, y = with_few_labels(X, cluster, 2)
    taught, alone = (
        Learner(name).fit(X, np.where(y < 0, -1, y % 2)).score(X, cluster % 2)
        for name in ("default", "none")
    )
    assert taught >= alone - 0.01


def test_the_threshold_rules():
    proba = np.array(
        [[0.9, 0.1], [0.99, 0.01], [0.97, 0.03], [0.86, 0.14], [0.84, 0.16], [0.3, 0.7], [0.4, 0.6]]
    )
    y = np.array([0, -1, -1, -1, -1, -1, -1])
    assert pseudo_labels.above(proba, y, 0.85).tolist() == [-1, 0, 0, 0, -1, -1, -1]
    assert pseudo_labels.most_confident(proba, y).tolist() == [-1, 0, 0, -1, -1, 1, -1]


def test_confidence_is_calibrated():
    X, truth = make_blobs(3000, 10, centers=2, cluster_std=14, random_state=0)
    proba = Learner().fit(*with_few_labels(X[:1000], truth[:1000], 100)).predict_proba(X[1000:])
    is_right = proba.argmax(1) == truth[1000:]
    assert 0.7 < is_right.mean() < 0.95
    assert calibration(proba.max(1), is_right)["error"] < 0.06


def test_picked_labels_that_mean_nothing_leave_it_unsure():
    confidence = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, truth = rng.normal(size=(300, 20)), rng.integers(2, size=300)
        y = np.full(300, -1)
        for _ in range(5):
            picks = select(X, y, 10)
            y[picks] = truth[picks]
        proba = Learner().fit(X, y).predict_proba(rng.normal(size=(300, 20)))
        confidence.append(proba.max(1).mean())
    assert np.mean(confidence) < 0.55


def test_where_labels_are_the_infants_so_are_pseudo_labels():
    rng = np.random.default_rng(0)
    infants = np.arange(400) // 10
    truth = infants % 2
    X = rng.normal(size=(400, 30)) + 0.3 * truth[:, None]
    learner = Learner().fit(X, np.where(infants < 10, truth, -1), infants)
    by_infant = learner.pseudo_labels_.reshape(40, 10)
    assert (by_infant == by_infant[:, :1]).all()
    assert (by_infant[10:, 0] == np.arange(10, 40) % 2).mean() > 0.8


def test_one_recording_of_many_kinds_of_noise_is_not_taken_for_its_mean():
    X, cluster = make_blobs(600, 30, centers=6, random_state=0)
    is_cry = cluster == 0
    infants = np.where(is_cry, np.arange(600) % 20, 99)
    assert Learner().fit(X, is_cry.astype(int), infants).score(X, is_cry) > 0.98


@pytest.mark.parametrize("follows", ["infant", "sound"])
def test_the_labels_choose_what_to_discount(follows):
    rng = np.random.default_rng(0)
    infants, sounds = np.arange(400) % 20, rng.integers(20, size=400)
    by_infant, by_sound = rng.normal(size=(2, 20, 60))
    X = by_infant[infants] + by_sound[sounds] + 0.3 * rng.normal(size=(400, 60))
    truth = (infants if follows == "infant" else sounds) % 2
    weights = Learner().fit(X, np.where(np.arange(400) < 200, truth, -1), infants).metric_weights_
    # What differs between neighbours, who make the same sound, is the infant too.
    suitable = {"infant": ["within infants"], "sound": ["between infants", "between neighbours"]}
    assert max(weights, key=weights.get) in suitable[follows]


def test_what_the_halves_of_a_clip_disagree_on_is_discounted():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    steady = rng.normal(size=(300, 10)) + 1.5 * truth[:, None]
    passing = rng.normal(size=(2, 300, 4)) @ rng.normal(size=(4, 90))
    halves = np.concatenate([steady + 0.1 * rng.normal(size=(2, 300, 10)), passing], axis=2)
    scores = []
    for differences in (halves[1] - halves[0], None):
        X = Embeddings(halves.mean(0), ["layer1"], half_differences=differences)
        scores.append(Learner().fit(*with_few_labels(X, truth, 2)).score(X, truth))
    assert scores[0] > 0.9 and scores[0] > scores[1] + 0.1


def test_a_saved_head_has_no_row_for_a_clip():
    def state(clips):
        X, truth = make_blobs(clips, 140, random_state=0)
        learner = Learner().fit(*with_few_labels(X, truth, clips // 10))
        saved = Learner.from_state(learner.state())
        assert np.allclose(saved.predict_proba(X), learner.predict_proba(X))
        return {name: array.shape for name, array in learner.state().items()}

    assert state(200) == state(900)


@pytest.fixture
def labels():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 5))
    weights = rng.uniform(0.5, 2, 30)
    return regression.Labels(vectors, rng.integers(3, size=30), weights, np.arange(30) % 6, 3)


def test_the_regression_is_the_exact_posterior_mean(labels):
    features = regression.with_intercept(labels.vectors)
    K = features @ features.T
    covariance = K + np.diag(regression.NOISE / labels.weights) + 0.3 * labels.same_infant
    coefficients = regression.posterior_mean(regression.NormalEquations.of(labels, 0.3))
    assert np.allclose(features @ coefficients, K @ np.linalg.solve(covariance, labels.targets))


def test_leaving_an_infant_out_equals_fitting_without_it(labels):
    held = labels.groups == 2
    others = regression.Labels(*(column[~held] for column in labels[:4]), labels.classes)
    coefficients = regression.posterior_mean(regression.NormalEquations.of(others))
    expected = regression.with_intercept(labels.vectors[held]) @ coefficients
    assert np.allclose(regression.leave_one_infant_out(labels)[held], expected)


@pytest.mark.parametrize("nothing", [-1, "-1", -1.0, None, np.nan, "", pd.NA])
def test_rows_with_no_label_neither_teach_nor_count_in_the_score(nothing):
    X, truth = make_blobs(60, 8, centers=2, random_state=0)
    y = np.array(["None", "nan"], object)[truth]
    y[20:] = nothing
    learner = Learner().fit(X, y)
    assert learner.classes_.tolist() == ["None", "nan"]
    assert learner.score(X, y) == 1


@pytest.mark.slow
def test_it_passes_scikit_learns_checks_but_for_labels_of_minus_one_and_one():
    results = check_estimator(Learner(), on_fail=None, on_skip=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert len(results) > 55 and list(failed) == ["check_classifiers_classes"]
    assert "only -1 and 1" in str(failed["check_classifiers_classes"])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([-1, 1] * 10, "only -1 and 1"),
        (np.array([-1.0, 1.0, np.nan, 1.0] * 5), "only -1 and 1"),
        (["-1", "1"] * 10, "only -1 and 1"),
        (np.linspace(0, 1, 20), "continuous"),
        ([0.5, None] * 10, "continuous"),
        (np.eye(20, 2), "one label"),
        (pd.Series([["cry", "cough"], ["cry"]] * 10), "one label"),
        (["cry", 2] * 10, "all names or all whole numbers"),
        ([0, 1], "as many labels"),
    ],
)
def test_labels_that_could_be_misread_are_refused(y, message):
    X, truth = make_blobs(20, centers=2, random_state=0)
    with pytest.raises(UserError, match=message):
        Learner().fit(X, y)
    with pytest.raises(UserError, match=message):
        Learner().fit(X, truth).score(X, y)


def test_a_fold_whose_labels_are_all_1_is_scored_once_minus_one_has_meant_no_label():
    X, truth = make_blobs(40, centers=2, cluster_std=0.1, random_state=0)
    learner = Learner().fit(*with_few_labels(X, truth, 5))
    assert learner.score(X, np.where(truth == 1, 1, -1)) == 1


def test_select_says_how_it_reads_minus_one_and_one(caplog):
    X, _ = make_blobs(20, random_state=0)
    assert set(select(X, [-1, 1] * 10, 5) % 2) == {0}
    assert "only -1 and 1" in caplog.text


def test_results_by_row_keep_the_callers_order_through_copies_and_weights_of_zero():
    X, truth = make_blobs(60, 8, centers=2, random_state=0)
    X, truth = np.tile(X, (2, 1)), np.tile(truth, 2)
    is_known = np.arange(120) % 60 < 20
    weights = np.arange(120) != 3
    learner = Learner().fit(X, np.where(is_known, truth, -1), sample_weight=weights)
    assert (learner.pseudo_labels_ == np.where(is_known, -1, truth)).all()
    held_out = learner.held_out_proba()
    is_scored = is_known & weights
    assert (np.isnan(held_out[:, 0]) == ~is_scored).all()
    assert (held_out[is_scored].argmax(1) == truth[is_scored]).all()


def test_a_dataframes_columns_must_stay_in_order():
    X, truth = make_blobs(30, 3, random_state=0)
    frame = pd.DataFrame(X, columns=["pitch", "views", "level"])
    learner = Learner().fit(frame, pd.Series(truth).astype("Int64").mask(np.arange(30) > 20))
    assert learner.score(frame, truth) > 0.9
    with pytest.raises(UserError, match="same order"):
        learner.predict(frame[["level", "views", "pitch"]])
