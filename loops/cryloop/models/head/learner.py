"""The default head and its self-training, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from cryloop.models.head.classifier import EXPECTED_INVERSE_TEMPERATURE, Head, HeadFitter
from cryloop.models.head.metrics import METRICS
from cryloop.models.head.pool import Pool, as_matrix, is_missing
from cryloop.models.head.projection import Projection
from cryloop.models.protocol import Arrays
from cryloop.models.pseudo_labels import RULES
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.calibration import fit_inverse_temperature
from cryloop_platform.evaluation.chance import agreement_z
from cryloop_platform.evaluation.classification import Scored
from cryloop_platform.system.threads import one_thread

_METHODS = ("default", "none", *RULES)
_FOLDS = 5
_ENOUGH_TO_CALIBRATE = 1000  # held-out rows, after which no further fold is fitted
# Standard errors by which held-out guesses must beat chance before half of their confidence stays.
# Picks lie on the boundary that earlier labels drew, which gives those labels away when held out.
_NEEDED_OF_PICKS = 2.6
_NEEDED_OF_ALL = 1.0  # where every row has a label, so that none was picked
_GRACE_PER_LABEL = 0.115  # what is waived for each label short of _LABELS_TO_SHOW
_LABELS_TO_SHOW = 50  # fewer often show no sign of a task that can be learnt
_LEAST_CREDIT = 0.05  # keeps the order of the probabilities


def is_labelled(y: np.ndarray) -> np.ndarray:
    """Returns which rows have a label. -1, NaN, None and the empty name mark those with none."""
    if y.dtype.kind in "iub":
        return y != -1
    return ~is_missing(y) & ~np.isin(y.astype(str), ["-1", "-1.0"])


class Learner(ClassifierMixin, BaseEstimator):
    """A classifier that learns from labelled and unlabelled rows together.

    Its probabilities are calibrated on held-out groups, for equally frequent classes.

    Args:
        pseudo: The pseudo-labelling method: default, none, threshold, adaptive or propagation.
        threshold: The confidence from which the method `threshold` accepts a guess.
        rounds: How many times a model teaches the next.

    Attributes:
        classes_: The labels that `fit` saw, sorted.
        pseudo_labels_: (rows,), the index in `classes_` that each row was taught as, or -1.
        metric_weights_: The weight that the labels gave to discounting each kind of variation.

    Example:
        >>> Learner().fit(X, y, groups=infants).predict(X_new)
    """

    def __init__(self, pseudo: str = "default", threshold: float = 0.85, rounds: int = 1) -> None:
        self.pseudo = pseudo
        self.threshold = threshold
        self.rounds = rounds

    @one_thread
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fits on the labels, then self-trains on the other rows.

        Args:
            X: (rows, columns), from `embed` or any other matrix.
            y: (rows,), numbers or names, and -1 where there is no label.
            groups: (rows,), the infant of each row. By default each row has another.
            sample_weight: (rows,), how much each label counts.
        """
        if self.pseudo not in _METHODS:
            raise unknown("pseudo-labelling method for a head", self.pseudo, _METHODS)
        pool, y = Pool.of(X, groups), np.asarray(y)
        if y.shape != (len(pool),):
            raise UserError(
                f"X has {len(pool)} rows, so y must be {len(pool)} labels, not of shape {y.shape}."
            )
        if not (known := is_labelled(y)).any():
            raise UserError("No row has a label. `select` picks the first ones to label.")
        self._y = np.full(len(y), -1)
        self.classes_, self._y[known] = np.unique(y[known], return_inverse=True)
        self._weights = np.ones(len(y))
        if sample_weight is not None:
            self._weights = np.asarray(sample_weight, float).clip(1e-9)
        self._pool = pool
        self.projection_ = pool.projection
        self.n_features_in_ = pool.projection.width
        self.pseudo_labels_ = np.full(len(y), -1)
        self._generations = 0
        self._inverse_temperature: float | None = None
        self._folds: dict[int, np.ndarray | float] = {}
        if len(self.classes_) > 1:
            self._fitter = HeadFitter(pool, self._y, self._weights, pool.sample)
            self.head_ = self._fitter.supervised()
            metric_weights = self._fitter.metric_weights
        else:
            metric_weights = pool.metrics.prior
            metric = pool.metrics.mixed(metric_weights)
            self.head_ = Head(metric, np.zeros((len(metric) + 1, 1)))
        self.metric_weights_ = dict(zip(METRICS, metric_weights.tolist(), strict=True))
        for _ in range(self.rounds):
            self.self_train()
        return self

    @one_thread
    def self_train(self) -> Self:
        """Runs one more round, in which the present model teaches the next."""
        sample = self._pool.sample
        if len(self.classes_) > 1 and self.pseudo != "none" and (self._y[sample] < 0).any():
            self.head_, self.pseudo_labels_[sample] = self._fitter.student(
                self.head_, self.pseudo, self.threshold
            )
            self._generations += 1
            self._inverse_temperature = None
            self._folds = {}
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Returns the likeliest of `classes_` for each row of `X`."""
        likeliest = self.logits(X).argmax(1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns calibrated probabilities, (rows, classes)."""
        return softmax(self.logits(X) * self.inverse_temperature(), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy on the rows that have a label."""
        y = np.asarray(y)
        if not (known := is_labelled(y)).any():
            raise UserError("No row has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(self.predict(X)[known] == y[known], weights=weights))

    def logits(self, X: Any) -> np.ndarray:
        """Returns uncalibrated scores, (rows, classes)."""
        vectors = self._projected(X)
        return self.head_.logits(vectors)

    def embed(self, X: Any) -> np.ndarray:
        """Returns unit vectors (rows, dimensions), under the metric that the labels chose."""
        vectors = self._projected(X)
        return self.head_.embed(vectors)

    def _projected(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, Pool):
            return X.vectors
        X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise UserError(
                f"X has {X.shape[1]} features, "
                f"but Learner is expecting {self.n_features_in_} features as input."
            )
        return self.projection_.transform(X)

    def held_out_proba(self) -> np.ndarray:
        """Returns `held_out_logits` as calibrated probabilities."""
        return softmax(self.inverse_temperature() * self.held_out_logits(), axis=1)

    @one_thread
    def held_out_logits(self, enough: float = np.inf) -> np.ndarray:
        """Returns (rows, classes) from heads that never heard the labels of each row's group.

        Each fold chooses its metric and self-trains anew. Unlabelled rows are NaN, and so are
        those of the folds that are left once `enough` rows have logits.
        """
        logits = np.full((len(self._y), len(self.classes_)), np.nan)
        if len(self.classes_) == 1:
            return logits
        groups, known = self._pool.groups, self._y >= 0
        _, first = np.unique(groups[known], return_index=True)
        by_class = groups[known][first[np.argsort(self._y[known][first], kind="stable")]]
        for fold in range(min(_FOLDS, len(by_class))):
            held = np.isin(groups, by_class[fold::_FOLDS])
            if fold not in self._folds:
                self._folds[fold] = self._logits_without(held)
            logits[held & known] = self._folds[fold]
            if np.isfinite(logits[:, 0]).sum() >= enough:
                break
        return logits

    def _logits_without(self, held: np.ndarray) -> np.ndarray | float:
        y = np.where(held, -1, self._y)
        rest = self._pool.sample[~held[self._pool.sample]]
        if len(np.unique(y[y >= 0])) < len(self.classes_) or not len(rest):
            return np.nan
        fitter = HeadFitter(self._pool, y, self._weights, rest)
        head = fitter.supervised()
        for _ in range(self._generations):
            head, _ = fitter.student(head, self.pseudo, self.threshold)
        return head.logits(self._pool.vectors[held & (self._y >= 0)])

    def inverse_temperature(self) -> float:
        """Returns the factor that calibrates the logits. The first call takes five more fits."""
        if self._inverse_temperature is None:
            logits = self.held_out_logits(_ENOUGH_TO_CALIBRATE)
            scored = ~np.isnan(logits[:, 0])
            weights = np.sqrt(self._stands_for()[scored])
            fitted = fit_inverse_temperature(
                logits[scored], self._y[scored], EXPECTED_INVERSE_TEMPERATURE, weights
            )
            self._inverse_temperature = fitted * self._credit(logits, scored)
        return self._inverse_temperature

    def _credit(self, logits: np.ndarray, scored: np.ndarray) -> float:
        """Returns near 1 if the held-out `logits` show that anything was learnt, else near 0."""
        if not scored.any():
            return 1.0
        proba = softmax(logits[scored], axis=1)
        z = agreement_z(Scored(self._y[scored], proba, self._pool.groups[scored]))
        needed = _NEEDED_OF_PICKS if (self._y < 0).any() else _NEEDED_OF_ALL
        needed -= _GRACE_PER_LABEL * max(_LABELS_TO_SHOW - (self._y >= 0).sum(), 0)
        return max(float(expit(4 * (z - needed))), _LEAST_CREDIT)

    def _stands_for(self) -> np.ndarray:
        """Counts each label with the pool's rows nearest to it, as picks crowd where it is hard."""
        sample = self._pool.sample
        known, others = np.flatnonzero(self._y >= 0), sample[self._y[sample] < 0]
        queries, base = (self.head_.embed(self._pool.vectors[rows]) for rows in (others, known))
        closest = nearest(queries, base, 1)[1][:, 0]
        return 1 + np.bincount(known[closest], minlength=len(self._y))

    def state(self) -> Arrays:
        """Returns all that predicting needs. No array has a row for a clip or an infant."""
        return self.projection_.state() | {
            "classes": self.classes_,
            "metric": self.head_.metric,
            "coefficients": self.head_.coefficients,
            "inverse_temperature": np.array(self.inverse_temperature()),
        }

    @classmethod
    def from_state(cls, state: Arrays) -> Self:
        """Returns a learner that predicts as the saved one did, but cannot go on training."""
        learner = cls()
        learner.classes_ = state["classes"]
        learner.projection_ = Projection.from_state(state)
        learner.n_features_in_ = learner.projection_.width
        learner.head_ = Head(state["metric"], state["coefficients"])
        learner._inverse_temperature = state["inverse_temperature"].item()
        return learner
