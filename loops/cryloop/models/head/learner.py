"""The default head and its self-training, as a scikit-learn estimator."""

from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from cryloop.models import pseudo_labels as rules
from cryloop.models.head.classifier import Head, Teacher
from cryloop.models.head.projection import Arrays, Pool, as_matrix, joined, project
from cryloop.models.head.regression import choose_kernel, prior_weights
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.calibration import fit_inverse_temperature
from cryloop_platform.system.threads import one_thread

_PSEUDO_WEIGHT = 0.3
_FOLDS, _ENOUGH_TO_CALIBRATE = 5, 1000
_EXPECTED_SHARPNESS = 1.5


def is_labelled(y: np.ndarray) -> np.ndarray:
    """-1 marks a row with no label, also among names; so do NaN, None and the empty name."""
    if y.dtype.kind in "iub":
        return y != -1
    return np.array(
        [label == label and label not in (-1, "-1", "", None) for label in y.tolist()], bool
    )


class Learner(ClassifierMixin, BaseEstimator):
    """`fit` takes labelled and unlabelled rows together: `y` is -1 where there is no label.

    `pseudo` is default, none, threshold, adaptive or propagation, and `rounds` is how often it is applied.
    Probabilities are calibrated on held-out groups, for equally frequent classes.
    """

    def __init__(self, pseudo: str = "default", threshold: float = 0.85, rounds: int = 1) -> None:
        self.pseudo, self.threshold, self.rounds = pseudo, threshold, rounds

    @one_thread
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        if self.pseudo not in (known_methods := ("default", "none", *rules.RULES)):
            raise unknown("pseudo-labelling method for a head", self.pseudo, known_methods)
        pool, y = Pool.of(X, groups), np.asarray(y)
        if y.shape != (len(pool),):
            raise UserError(
                f"X has {len(pool)} rows, so y must be {len(pool)} labels, not of shape {y.shape}."
            )
        if not (known := is_labelled(y)).any():
            raise UserError("No row has a label. `select` picks the first ones to label.")
        self.classes_, numbered = np.unique(y[known], return_inverse=True)
        self._y = np.full(len(y), -1)
        self._y[known] = numbered
        self._pool = pool
        self._weights = (
            np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        )
        self._maps, self._rounds_done = pool.arrays, 0
        self.n_features_in_ = len(pool.arrays["view0"]) * pool.arrays["views"].item()
        self.space_weights_ = prior_weights(len(pool.spaces))
        if len(self.classes_) > 1:
            self.space_weights_, self._sharpness = choose_kernel(
                [space[known] for space in pool.spaces], numbered, pool.groups[known]
            )
        self._vectors = joined(pool.spaces, self.space_weights_)
        self.pseudo_labels_ = np.full(len(y), -1)
        self._temperature: float | None = None
        self._folds: dict[int, np.ndarray | float] = {}
        self._head: Head | None = None
        if len(self.classes_) > 1:
            self._teacher = self._teacher_of(self._y, self._weights)
            self._head = self._teacher.supervised()
        for _ in range(self.rounds):
            self.self_train()
        return self

    def _teacher_of(
        self, y: np.ndarray, weights: np.ndarray, sample: np.ndarray | None = None
    ) -> Teacher:
        return Teacher(
            self._vectors,
            y,
            weights,
            self._pool.groups,
            self._pool.sample if sample is None else sample,
            self._sharpness,
        )

    @one_thread
    def self_train(self) -> Self:
        """One more round, in which the present model teaches the next. `pseudo_labels_` indexes `classes_`."""
        if self._head and self.pseudo != "none" and (self._y[self._pool.sample] < 0).any():
            temperature = 1.0 if self.pseudo == "default" else self._calibrated()
            self._head, self.pseudo_labels_[self._pool.sample] = self._taught(
                self._teacher, self._head, self._y, self._pool.sample, temperature
            )
            self._temperature, self._folds = None, {}
            self._rounds_done = self._rounds_done + 1
        return self

    def _taught(
        self, teacher: Teacher, head: Head, y: np.ndarray, sample: np.ndarray, temperature: float
    ) -> tuple[Head, np.ndarray]:
        if self.pseudo == "default":
            return teacher.self_trained(head)
        proba = softmax(temperature * head.logits(teacher.pool), axis=1)
        accepted = rules.pseudo_labels(
            self.pseudo, proba, teacher.pool_y, teacher.pool, self.threshold
        )
        targets, weights = y.copy(), self._weights.copy()
        targets[sample[accepted >= 0]], weights[sample[accepted >= 0]] = (
            accepted[accepted >= 0],
            _PSEUDO_WEIGHT,
        )
        return self._teacher_of(targets, weights, sample).supervised(), accepted

    @one_thread
    def held_out_logits(self, enough: float = np.inf) -> np.ndarray:
        """For labelled rows, from heads that never heard their group, self-training included. NaN for other rows.

        It fits no further fold once `enough` rows have logits.
        """
        logits = np.full((len(self._y), len(self.classes_)), np.nan)
        groups, known = self._pool.groups, self._y >= 0
        _, first = np.unique(groups[known], return_index=True)
        by_class = groups[known][first[np.argsort(self._y[known][first], kind="stable")]]
        for fold in range(min(_FOLDS, len(by_class)) if self._head else 0):
            held = np.isin(groups, by_class[fold::_FOLDS])
            if fold not in self._folds:
                self._folds[fold] = self._logits_without(held)
            logits[held & known] = self._folds[fold]
            if np.isfinite(logits[:, 0]).sum() >= enough:
                break
        return logits

    def _logits_without(self, held: np.ndarray) -> np.ndarray | float:
        y, rest = np.where(held, -1, self._y), self._pool.sample[~held[self._pool.sample]]
        if len(np.unique(y[y >= 0])) < len(self.classes_) or not len(rest):
            return np.nan
        teacher = self._teacher_of(y, self._weights, rest)
        head = teacher.supervised()
        for _ in range(self._rounds_done):
            head, _ = self._taught(teacher, head, y, rest, _EXPECTED_SHARPNESS)
        return head.logits(self._vectors[held & (self._y >= 0)])

    def _calibrated(self) -> float:
        """Worked out when first needed, since it takes up to five more fits."""
        if self._temperature is None:
            logits = self.held_out_logits(_ENOUGH_TO_CALIBRATE)
            scored = ~np.isnan(logits[:, 0])
            weights = np.sqrt(self._stands_for()[scored])
            self._temperature = fit_inverse_temperature(
                logits[scored], self._y[scored], _EXPECTED_SHARPNESS, weights
            )
        return self._temperature

    def _stands_for(self) -> np.ndarray:
        """For a labelled row, itself and the pool's rows nearest to it. Picks crowd where clips are hardest."""
        known, others = (
            np.flatnonzero(self._y >= 0),
            self._pool.sample[self._y[self._pool.sample] < 0],
        )
        closest = nearest(self._vectors[others], self._vectors[known], 1)[1][:, 0]
        return 1 + np.bincount(known[closest], minlength=len(self._y))

    def held_out_proba(self) -> np.ndarray:
        return softmax(self._calibrated() * self.held_out_logits(), axis=1)

    def spaces(self, X: Any) -> list[np.ndarray]:
        """`X` under the label-free transforms. A Pool or a list of spaces is taken as already there."""
        check_is_fitted(self)
        if isinstance(X, Pool) or (isinstance(X, list) and np.ndim(X[0]) == 2):
            return X.spaces if isinstance(X, Pool) else X
        if (X := as_matrix(X)).shape[1] != self.n_features_in_:
            raise UserError(
                f"X has {X.shape[1]} features, but Learner is expecting {self.n_features_in_} features as input."
            )
        return project(X, self._maps)

    def embed(self, X: Any) -> np.ndarray:
        """Unit vectors, in the mixture of spaces that the labels chose."""
        return joined(self.spaces(X), self.space_weights_)

    @one_thread
    def logits(self, X: Any) -> np.ndarray:
        """Uncalibrated, one column for each of `classes_`."""
        vectors = self.embed(X)
        if self._head is None:
            return np.zeros((len(vectors), 1))
        return np.vstack(
            [self._head.logits(vectors[at : at + 8192]) for at in range(0, len(vectors), 8192)]
        )

    def predict(self, X: Any) -> np.ndarray:
        best = self.logits(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.logits(X) * self._calibrated(), axis=1)

    def state(self) -> Arrays:
        assert self._head
        own = {
            "classes": self.classes_,
            "weights": self.space_weights_,
            "temperature": np.array(self._calibrated()),
        }
        parts = {"maps": self._maps, "head": asdict(self._head)}
        return own | {
            f"{part}.{name}": value
            for part, arrays in parts.items()
            for name, value in arrays.items()
        }

    @classmethod
    def from_state(cls, state: Arrays) -> "Learner":
        """One that predicts as the saved one did. It holds no labels, so it cannot go on training."""
        learner = cls()
        learner.classes_ = state["classes"]
        learner.space_weights_ = state["weights"]
        learner._temperature = state["temperature"].item()
        learner._maps = {
            name.removeprefix("maps."): value
            for name, value in state.items()
            if name.startswith("maps.")
        }
        learner._head = Head(**{field.name: state[f"head.{field.name}"] for field in fields(Head)})
        learner.n_features_in_ = len(learner._maps["view0"]) * learner._maps["views"].item()
        return learner
