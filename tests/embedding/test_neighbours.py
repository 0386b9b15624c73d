"""Nearest neighbours, against a search of all pairs."""

import numpy as np

from cryloop_platform.embedding.neighbours import nearest, nearest_in_other_groups


def test_faiss_agrees_with_plain_numpy():
    X = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    groups = np.where(np.arange(200) < 90, 0, np.arange(200) // 3)
    assert (nearest(X[:20], X, 5)[1] == np.argsort(-X[:20] @ X.T, 1)[:, :5]).all()
    assert (
        nearest_in_other_groups(X, groups, 4)[1]
        == np.argsort(np.where(groups[:, None] == groups, 99, -X @ X.T), 1)[:, :4]
    ).all()
