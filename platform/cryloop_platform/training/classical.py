"""The papers' SVM and random forest, fitted by scikit-learn and kept as arrays, not pickles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.calibration import balanced_weights, fit_inverse_temperature
from cryloop_platform.evaluation.folds import infant_folds
from cryloop_platform.networks.frontends import SUMMARY_COLUMNS, Front, Summaries, Windows, prepared
from cryloop_platform.system import devices
from cryloop_platform.system.precision import training_precision
from cryloop_platform.training.calibrated import ABSENT_LOGIT
from cryloop_platform.training.estimator import Arrays, Estimator, Outputs

_KERNELS = ("linear", "rbf", "poly", "sigmoid")
_FOLDS = 3  # by infant, to choose from the grid and to calibrate
_EMBEDDING_WIDTH = 1000  # features are thinned to about this many for selection


def _kernel(rows: np.ndarray, fitted: Arrays) -> np.ndarray:
    metric = _KERNELS[fitted["kernel"].item()]
    return pairwise_kernels(
        rows, fitted["support"], metric, filter_params=True, gamma=fitted["gamma"].item(), coef0=0
    )


def fit_svm(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    classes: int,
    seed: int,
    kernel: str = "rbf",
    gamma: float = 0,
    **options: Any,
) -> Arrays:
    """One class against the rest. With no `gamma`, it is one over the number of features."""
    fitted = {
        "support": X,
        "kernel": np.array(_KERNELS.index(kernel)),
        "gamma": np.array(gamma or 1 / X.shape[1]),
    }
    gram = _kernel(X, fitted)
    dual = np.zeros((len(X), classes))
    bias = np.full(classes, ABSENT_LOGIT)
    for label in np.unique(y):
        machine = SVC(kernel="precomputed", random_state=seed, **options).fit(
            gram, y == label, weights
        )
        dual[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    used = dual.any(1)
    importance = np.abs(X.T @ dual).mean(1) if kernel == "linear" else np.zeros(0)
    return {
        **fitted,
        "support": X[used],
        "dual": dual[used],
        "bias": bias,
        "importance": importance,
    }


def svm_logits(fitted: Arrays, X: np.ndarray) -> np.ndarray:
    """Returns the decision values (rows, classes) of what `fit_svm` returned."""
    return _kernel(X, fitted) @ fitted["dual"] + fitted["bias"]


def fit_forest(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int, seed: int, **options: Any
) -> Arrays:
    """All trees' nodes in one table. A leaf points at itself."""
    forest = RandomForestClassifier(random_state=seed, n_jobs=-1, **options).fit(X, y, weights)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    votes = np.zeros((roots[-1], classes))
    votes[:, forest.classes_] = np.vstack([tree.value[:, 0] for tree in trees])
    children = [
        root
        + np.where(
            tree.children_left < 0,
            np.arange(tree.node_count),
            [tree.children_left, tree.children_right],
        )
        for root, tree in zip(roots, trees, strict=False)
    ]
    return {
        "roots": roots[:-1],
        "children": np.hstack(children),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "votes": votes,
        "importance": forest.feature_importances_,
    }


def forest_logits(fitted: Arrays, X: np.ndarray) -> np.ndarray:
    """Returns the log of the mean vote (rows, classes) of what `fit_forest` returned."""
    nodes = np.tile(fitted["roots"], (len(X), 1))
    while True:
        goes_right = np.take_along_axis(X, fitted["feature"][nodes], 1) > fitted["threshold"][nodes]
        below = fitted["children"][goes_right.astype(int), nodes]
        if (below == nodes).all():
            return np.log(fitted["votes"][nodes].mean(1) + 1e-3)
        nodes = below


KINDS: dict[str, tuple[Callable[..., Arrays], Callable[[Arrays, np.ndarray], np.ndarray]]] = {
    "svm": (fit_svm, svm_logits),
    "forest": (fit_forest, forest_logits),
}


class ClassicalModel(Estimator):
    """Each window of a clip is a row, and a clip's logits are the mean of its windows'."""

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.classes = classes
        self.train, self.logits = KINDS[settings.model.kind]

    def _front(self, pretrained: bool) -> Front:
        model = self.settings.model
        front = (
            Summaries(model, pretrained) if model.features[0] in SUMMARY_COLUMNS else Windows(model)
        )
        front.precision = training_precision(self.settings.training.precision)
        return front.to(devices.device())

    def _rows(self, clips: Clips) -> tuple[np.ndarray, np.ndarray]:
        inputs = prepared(self.front, clips)
        return torch.cat(inputs).flatten(1).numpy(), np.repeat(
            np.arange(len(inputs)), [len(clip) for clip in inputs]
        )

    def _fitted(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, options: dict[str, Any]
    ) -> Arrays:
        deviation = X.std(0)
        scaling = {"mean": X.mean(0), "deviation": np.where(deviation > 1e-6, deviation, 1)}
        try:
            return scaling | self.train(
                _scaled(X, scaling),
                y,
                balanced_weights(y, weights),
                self.classes,
                self.settings.seed,
                **options,
            )
        except (TypeError, ValueError) as error:
            raise UserError(
                f"model.grid does not suit the {self.settings.model.kind}: {error}"
            ) from error

    def fit(self, corpus: Corpus, y: np.ndarray, weights: np.ndarray) -> None:
        """Chooses from the grid, and calibrates, by infant-wise folds."""
        self.front = self._front(pretrained=True)
        self.corpus = corpus
        self.y = y
        self.weights = weights
        self.is_held = np.zeros(len(y), bool)
        X, clip = self._rows(corpus[y >= 0])
        rows = np.flatnonzero(y >= 0)[clip]
        y, weights = y[rows], weights[rows]
        folds = infant_folds(y, corpus.infants[rows], _FOLDS, self.settings.seed)
        usable = [fold for fold in np.unique(folds) if set(y[folds != fold]) == set(y)]
        held = np.concatenate(
            [np.flatnonzero(folds == fold) for fold in usable] or [np.zeros(0, int)]
        )
        grid = list(ParameterGrid(self.settings.model.grid))
        self.options, self.inverse_temperature = grid[0], 1.0
        if len(held):
            logits = [
                np.vstack(
                    [self._held_out(X, y, weights, folds == fold, options) for fold in usable]
                )
                for options in grid
            ]
            best = int(
                np.argmax(
                    [(found.argmax(1) == y[held]) @ balanced_weights(y[held]) for found in logits]
                )
            )
            self.options = grid[best]
            self.inverse_temperature = fit_inverse_temperature(logits[best], y[held])
        self.arrays = self._fitted(X, y, weights, self.options)

    def _held_out(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        held: np.ndarray,
        options: dict[str, Any],
    ) -> np.ndarray:
        fitted = self._fitted(X[~held], y[~held], weights[~held], options)
        return self.logits(fitted, _scaled(X[held], fitted))

    def refit(self, pseudo: np.ndarray) -> None:
        """Fits anew with pseudo-labels beside the labels, under the options that `fit` chose."""
        targets = np.where(self.y >= 0, self.y, pseudo)
        weights = np.where(self.y >= 0, self.weights, 1.0)
        X, clip = self._rows(self.corpus[targets >= 0])
        rows = np.flatnonzero(targets >= 0)[clip]
        self.arrays = self._fitted(X, targets[rows], weights[rows], self.options)

    def outputs(self, clips: Clips) -> Outputs:
        """Returns calibrated probabilities, and standardised features as the embeddings."""
        X, clip = self._rows(clips)
        X = _scaled(X, self.arrays)
        starts = np.flatnonzero(np.diff(clip, prepend=-1))
        counts = np.bincount(clip)[:, None]
        logits = np.add.reduceat(self.logits(self.arrays, X), starts) / counts
        thinned = X[:, :: 1 + X.shape[1] // _EMBEDDING_WIDTH]
        embeddings = np.add.reduceat(thinned, starts) / counts
        return Outputs(softmax(logits * self.inverse_temperature, axis=1), embeddings)

    def importances(self) -> dict[str, float]:
        """Shares by feature, for a forest or a linear SVM on named features. VGG16's are summed."""
        shares: dict[str, float] = {}
        if isinstance(self.front, Summaries) and (total := self.arrays["importance"].sum()):
            for column, value in zip(
                self.front.columns, self.arrays["importance"] / total, strict=True
            ):
                name = "vgg16" if column.startswith("vgg16") else column
                shares[name] = shares.get(name, 0) + float(value)
        return shares

    def state(self) -> Arrays:
        front = {
            f"front.{name}": value.cpu().numpy() for name, value in self.front.state_dict().items()
        }
        return {**self.arrays, **front, "sharpness": np.array(self.inverse_temperature)}

    def load_state(self, state: Arrays) -> None:
        self.front = self._front(pretrained=False)
        self.arrays = state
        self.inverse_temperature = state["sharpness"].item()
        self.front.load_state_dict(
            {name: torch.from_numpy(state[f"front.{name}"]) for name in self.front.state_dict()}
        )


def _scaled(X: np.ndarray, scaling: Arrays) -> np.ndarray:
    return (X - scaling["mean"]) / scaling["deviation"]
