"""The default head and its self-training, as a scikit-learn estimator."""

import numbers
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from cryloop.models.head import inputs
from cryloop.models.head.classifier import EXPECTED_INVERSE_TEMPERATURE, Head, HeadFitter
from cryloop.models.head.metrics import METRICS
from cryloop.models.head.pool import Pool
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
# So the need grows with the number of labels, which are the keys.
_NEEDED_OF_PICKS = {50: 2.6, 100: 3.4}
_NEEDED_OF_ALL = 1.0  # where every row has a label, so that none was picked
_GRACE_PER_LABEL = 0.115  # what is waived for each label short of _LABELS_TO_SHOW
_LABELS_TO_SHOW = 50  # fewer often show no sign of a task that can be learnt
_LEAST_CREDIT = 0.05  # keeps the order of the probabilities
_ROWS_AT_ONCE = 4096  # that are projected, which bounds the memory


@dataclass
class _Calibration:
    """What is worked out only once probabilities are asked for, since it takes five more fits."""

    folds: dict[int, np.ndarray | float] = field(default_factory=dict)  # their held-out logits
    inverse_temperature: float | None = None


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
            y: (rows,), names or whole numbers. -1, NaN and None mark the rows with no label.
                Labels of only -1 and 1 are refused, since they may mean two classes.
            groups: (rows,), the infant of each row. By default each distinct row has another.
            sample_weight: (rows,), how much each label counts. 0 leaves its row out.
        """
        self._check_parameters()
        X = X if isinstance(X, Pool) else self._checked(X, reset=True)
        y = inputs.as_labels(y, len(X))
        if not (known := inputs.is_labelled(y)).any():
            raise UserError("No row has a label. `select` picks the first ones to label.")
        weights = inputs.as_weights(sample_weight, known)
        self._has_seen_minus_one = bool(inputs.is_minus_one(y).any())
        if isinstance(X, Pool):  # from a round, which numbers the classes itself
            pool, self._weights, self._places = X, weights.clip(1e-9), np.arange(len(y))
        elif inputs.may_be_minus_one_and_one(y):
            raise UserError(inputs.MINUS_ONE_AND_ONE)
        else:
            pool, y = self._pool_of(X, y, groups, weights)
        self.classes_, self._y = inputs.numbered(y)
        self._pool = pool
        self.projection_ = pool.projection
        self.n_features_in_ = pool.projection.width
        self.pseudo_labels_ = np.full(len(self._places), -1)
        self._generations = 0
        self._calibration = _Calibration()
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

    def _check_parameters(self) -> None:
        if self.pseudo not in _METHODS:
            raise unknown("pseudo-labelling method for a head", str(self.pseudo), _METHODS)
        if not isinstance(self.threshold, numbers.Real) or not 0 <= float(self.threshold) <= 1:
            raise UserError(f"threshold is a probability, so it cannot be {self.threshold!r}.")
        if not isinstance(self.rounds, numbers.Integral) or self.rounds < 0:
            raise UserError(f"rounds is a whole number from 0, so it cannot be {self.rounds!r}.")

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        """Returns `X` as a matrix. Unless `reset`, its columns must be those that `fit` saw."""
        matrix = inputs.as_matrix(X)
        with inputs.checking("X"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return matrix

    def _pool_of(
        self, X: np.ndarray, y: np.ndarray, groups: Any, weights: np.ndarray
    ) -> tuple[Pool, np.ndarray]:
        """Returns the rows that count, and their labels. It notes their weights and places.

        With no groups, copies of a row become one heavier row. As infants of their own, they
        would give each other's label away when one is held out.
        """
        counted = np.flatnonzero(weights > 0)
        rows, places = counted, np.arange(len(counted))
        if groups is not None:
            groups = inputs.as_groups(groups, len(X))[rows]
        else:
            first, merged = inputs.distinct_rows(X[counted], inputs.numbered(y)[1][counted])
            if len(first) < len(X) or (weights != 1).any():  # otherwise the rows stay as they are
                rows, places = counted[first], merged
        self._places = np.full(len(X), -1)  # of each of the caller's rows, in the pool
        self._places[counted] = places
        self._weights = np.bincount(places, weights[counted])
        is_unchanged = np.array_equal(rows, np.arange(len(X)))
        return Pool.of(X if is_unchanged else X[rows], groups), y[rows]

    def _as_given(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Returns the pool's values for the caller's rows, and `fill` for those left out."""
        given = values[self._places]
        given[self._places < 0] = fill
        return given

    @one_thread
    def self_train(self) -> Self:
        """Runs one more round, in which the present model teaches the next."""
        check_is_fitted(self)
        sample = self._pool.sample
        if len(self.classes_) > 1 and self.pseudo != "none" and (self._y[sample] < 0).any():
            taught = np.full(len(self._y), -1)
            self.head_, taught[sample] = self._fitter.student(
                self.head_, self.pseudo, self.threshold
            )
            self.pseudo_labels_ = self._as_given(taught, -1)
            self._generations += 1
            self._calibration = _Calibration()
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
        guesses = self.predict(X)
        y = inputs.as_labels(y, len(guesses))
        if not (known := inputs.is_labelled(y)).any():
            raise UserError("No row has a label, so there is nothing to score.")
        if inputs.may_be_minus_one_and_one(y) and not self._has_seen_minus_one:
            raise UserError(inputs.MINUS_ONE_AND_ONE)
        if isinstance(y[known][0], str) != isinstance(guesses[0], str):
            raise UserError(
                f"y holds {y[known].tolist()[0]!r}, but the classes are {self.classes_.tolist()}."
            )
        weights = inputs.as_weights(sample_weight, known)
        return float(np.average(guesses[known] == y[known], weights=weights[known]))

    def logits(self, X: Any) -> np.ndarray:
        """Returns uncalibrated scores, (rows, classes)."""
        vectors = self._projected(X)
        return self.head_.logits(vectors)

    def embed(self, X: Any) -> np.ndarray:
        """Returns unit vectors (rows, dimensions), under the metric that the labels chose."""
        vectors = self._projected(X)
        return self.head_.embed(vectors).astype(np.float32)

    def _projected(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, Pool):
            return X.vectors
        X = np.asarray(self._checked(X, reset=False))
        # In single precision, a row's result would depend on how many others come with it.
        parts = (X[rows].astype(float) for rows in gen_batches(len(X), _ROWS_AT_ONCE))
        return np.vstack([self.projection_.transform(part) for part in parts])

    def held_out_proba(self) -> np.ndarray:
        """Returns `held_out_logits` as calibrated probabilities."""
        return softmax(self.inverse_temperature() * self.held_out_logits(), axis=1)

    def held_out_logits(self, enough: float = np.inf) -> np.ndarray:
        """Returns (rows, classes) from heads that never heard the labels of each row's group.

        Each fold chooses its metric and self-trains anew. Unlabelled rows are NaN, and so are
        those of the folds that are left once `enough` rows have logits.
        """
        check_is_fitted(self)
        return self._as_given(self._held_out_logits(enough), np.nan)

    @one_thread
    def _held_out_logits(self, enough: float) -> np.ndarray:
        logits = np.full((len(self._y), len(self.classes_)), np.nan)
        if len(self.classes_) == 1:
            return logits
        groups, known = self._pool.groups, self._y >= 0
        _, first = np.unique(groups[known], return_index=True)
        by_class = groups[known][first[np.argsort(self._y[known][first], kind="stable")]]
        for fold in range(min(_FOLDS, len(by_class))):
            held = np.isin(groups, by_class[fold::_FOLDS])
            if fold not in self._calibration.folds:
                self._calibration.folds[fold] = self._logits_without(held)
            logits[held & known] = self._calibration.folds[fold]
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
        check_is_fitted(self)
        if self._calibration.inverse_temperature is None:
            logits = self._held_out_logits(_ENOUGH_TO_CALIBRATE)
            scored = ~np.isnan(logits[:, 0])
            weights = np.sqrt(self._stands_for()[scored])
            fitted = fit_inverse_temperature(
                logits[scored], self._y[scored], EXPECTED_INVERSE_TEMPERATURE, weights
            )
            self._calibration.inverse_temperature = fitted * self._credit(logits, scored)
        return self._calibration.inverse_temperature

    def _credit(self, logits: np.ndarray, scored: np.ndarray) -> float:
        """Returns near 1 if the held-out `logits` show that anything was learnt, else near 0."""
        if not scored.any():
            return 1.0
        proba = softmax(logits[scored], axis=1)
        z = agreement_z(Scored(self._y[scored], proba, self._pool.groups[scored]))
        labels = int((self._y >= 0).sum())
        needed = _NEEDED_OF_ALL
        if labels < len(self._y):
            counts, errors = list(_NEEDED_OF_PICKS), list(_NEEDED_OF_PICKS.values())
            needed = float(np.interp(labels, counts, errors))
        needed -= _GRACE_PER_LABEL * max(_LABELS_TO_SHOW - labels, 0)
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
        learner._has_seen_minus_one = False
        learner._calibration = _Calibration({}, state["inverse_temperature"].item())
        return learner
