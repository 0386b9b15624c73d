"""One stage of a network's training: what it learns from, and what it is validated on."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from cryloop_platform.config.settings import TrainingSettings
from cryloop_platform.evaluation.calibration import balanced_weights, fit_inverse_temperature
from cryloop_platform.training.fixmatch import FixMatch

_POOL_EPOCHS = 12  # passes over a pool, which may be fifty times the size of the labels


@dataclass(frozen=True)
class Stage:
    """The targets of a corpus's rows, with the settings to train by.

    Attributes:
        targets: (rows, classes), each class's probability. A row with no target holds zeros.
        weights: (rows,), before classes are balanced.
        is_held: (rows,), the rows of validation infants. Their targets validate, and never train.
        settings: The epochs, rates and augmentations.
        consistency: The loss on rows with no target, if there is one.
        guesses: How many of the training rows' targets are guesses, and not labels.
    """

    targets: np.ndarray
    weights: np.ndarray
    is_held: np.ndarray
    settings: TrainingSettings
    consistency: FixMatch | None = None
    guesses: int = 0

    @property
    def training_rows(self) -> np.ndarray:
        return np.flatnonzero(self.targets.any(1) & ~self.is_held)

    @property
    def validation_rows(self) -> np.ndarray:
        return np.flatnonzero(self.targets.any(1) & self.is_held)

    @property
    def consistency_rows(self) -> np.ndarray:
        if not self.consistency:
            return np.zeros(0, int)
        return np.flatnonzero(~self.targets.any(1) & ~self.is_held)

    def balanced_weights(self) -> np.ndarray:
        """Returns weights (rows,) under which the classes of the training rows weigh the same."""
        rows = self.training_rows
        relative = self.weights[rows] / self.weights[rows].mean()
        balanced = np.zeros(len(self.targets))
        balanced[rows] = balanced_weights(self.targets[rows].argmax(1), relative)
        return balanced

    def validation_scores(self, logits: np.ndarray) -> dict[str, float]:
        """Returns the class-balanced `loss` and `error` of the validation rows' logits."""
        rows, classes, shares = self._outcomes()
        weights = balanced_weights(classes, shares)
        loss = -np.average(log_softmax(logits, axis=1)[rows, classes], weights=weights)
        error = np.average(logits.argmax(1)[rows] != classes, weights=weights)
        return {"loss": float(loss), "error": float(error)}

    def inverse_temperature(self, logits: np.ndarray) -> float:
        """Returns the factor that calibrates the validation rows' logits."""
        rows, classes, shares = self._outcomes()
        return fit_inverse_temperature(logits[rows], classes, weights=shares)

    def _outcomes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each class that a validation row may have: its row, class and probability."""
        targets = self.targets[self.validation_rows]
        rows, classes = np.nonzero(targets)
        return rows, classes, targets[rows, classes]


def one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    """Returns the targets (rows, classes) of labels (rows,), which are -1 where there is none."""
    return (y[:, None] == np.arange(classes)).astype(float)


def over_pool(settings: TrainingSettings, labelled_share: float) -> TrainingSettings:
    """Returns the settings for a stage whose epochs pass over the pool, and not the labels alone.

    It gets fewer epochs, but never fewer steps than the labels alone had.
    """
    same_steps = math.ceil(settings.epochs * labelled_share)
    epochs = min(settings.epochs, max(same_steps, _POOL_EPOCHS))
    return settings.model_copy(update={"epochs": epochs})
