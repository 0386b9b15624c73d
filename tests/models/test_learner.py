import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles
from sklearn.model_selection import cross_val_score

from cryloop import Learner, UserError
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


def test_labels_that_mean_nothing_leave_it_unsure():
    confidence = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = with_few_labels(rng.normal(size=(600, 20)), rng.integers(2, size=600), 20)
        confidence.append(
            Learner().fit(X, y).predict_proba(rng.normal(size=(300, 20))).max(1).mean()
        )
    assert np.mean(confidence) < 0.6


def test_the_labels_choose_the_space():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=200)
    telling = rng.normal(size=(200, 12)) + 3 * truth[:, None] * (np.arange(12) < 3)
    clusters = [make_blobs(200, 12, centers=6, random_state=seed)[0] for seed in range(2)]
    shallow = Learner().fit(Embeddings(np.hstack([telling, *clusters]), "abc"), truth)
    deep = Learner().fit(Embeddings(np.hstack([*clusters, telling]), "abc"), truth)
    assert shallow.space_weights_[1] > 0.9 and deep.space_weights_[0] > 0.9


def test_the_regression_is_the_exact_posterior_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 5))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    K = regression.kernel(x @ x.T, 2)
    weights = rng.uniform(0.5, 2, 30)
    groups = rng.integers(6, size=30)
    targets = rng.normal(size=(30, 2))
    covariance = K + np.diag(0.5 / weights) + 0.3 * (groups[:, None] == groups)
    fitted = regression.Regression(K, K, weights, groups)
    assert np.allclose(fitted.surprise(targets), np.linalg.solve(covariance, targets), atol=0.01)
    assert np.allclose(
        K @ fitted.coefficients(targets), K @ np.linalg.solve(covariance, targets), atol=0.01
    )
