"""The peer's learning curve: the real scikit-activeml, with logistic regression."""

import functools
import warnings

import numpy as np
from skactiveml import pool as strategies
from skactiveml.classifier import SklearnClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from cryloop_platform.evaluation.classification import balanced_accuracy
from efficiency_tasks import Part, Task, vectors

STRATEGIES = {
    "random": strategies.RandomSampling,
    "margin": functools.partial(strategies.UncertaintySampling, method="margin_sampling"),
    "BADGE": strategies.Badge,
    "MaxHerding": strategies.MaxHerding,
}
_NEED_A_MODEL = ("margin", "BADGE")


def plain_vectors(task: Task, pool: Part, test: Part) -> tuple[np.ndarray, np.ndarray]:
    """Returns Whisper base's layer 2, as mean and deviation, standardised, at unit length."""
    X = np.asarray(vectors(task.corpus, layers=(2,), pooling="mean+std"))
    scaler = StandardScaler().fit(X[pool.rows])
    return normalize(scaler.transform(X[pool.rows])), normalize(scaler.transform(X[test.rows]))


def _by_task(task: Task, part: Part, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns one vector and one label for each thing that can be asked about."""
    if task.level == "clip":
        return X, part.y
    first = np.unique(part.groups, return_index=True)[1]
    return normalize(np.eye(len(first))[part.groups].T @ X), part.y[first]


def peer_curve(
    task: Task, seed: int, name: str, pool: Part, test: Part, X: np.ndarray, X_test: np.ndarray
) -> list[float]:
    """Returns the score at each of the task's steps, for the strategy of that name."""
    X, truth = _by_task(task, pool, X)
    X_test, test_y = _by_task(task, test, X_test)
    regression = LogisticRegression(C=30, class_weight="balanced", max_iter=500)
    classes = range(max(truth.max(), test_y.max()) + 1)
    model = SklearnClassifier(regression, classes=classes, missing_label=-1, random_state=seed)
    strategy = STRATEGIES[name](missing_label=-1, random_state=np.random.RandomState(seed))
    options = {"clf": model, "fit_clf": False} if name in _NEED_A_MODEL else {}
    y = np.full(len(truth), -1)
    scores = []
    with warnings.catch_warnings(action="ignore"):  # about fitting before two classes are known
        model.fit(X, y)
        for step in task.steps:
            if count := min(step, len(y)) - int((y >= 0).sum()):
                picks = strategy.query(X, y, batch_size=count, **options)
                y[picks] = truth[picks]
                model.fit(X, y)
            scores.append(balanced_accuracy(test_y, model.predict(X_test).astype(int)))
    return scores
