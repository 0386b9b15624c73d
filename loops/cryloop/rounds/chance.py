"""Whether a model has learnt anything, judged on held-out training infants alone."""

import numpy as np

from cryloop.models.protocol import Model
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.classification import Scored, by_unit


def above_chance(model: Model | None, training: Labelled) -> float | None:
    """Returns the `agreement_z` of a model's held-out guesses, or None if it has no such guesses.

    Args:
        model: The fitted model.
        training: The rows that it was fitted on.
    """
    if model is None or (proba := model.held_out_proba()) is None:
        return None
    rows = (training.y >= 0) & np.isfinite(proba).all(1)
    if not rows.any():
        return 0.0
    infants = training.corpus.infants[rows]
    return agreement_z(by_unit(training.y[rows], proba[rows], infants, training.units[rows]))


def agreement_z(held_out: Scored) -> float:
    """Returns by how many standard errors the probabilities follow the labels better than chance.

    This is their correlation, times the root of the number of independent labels. Accuracy would
    not do: picks are the clips that the model is least sure of, and it gets half of those wrong
    however much it has learnt. Here a guess counts as far as it is sure.
    """
    labels = np.eye(held_out.proba.shape[1])[held_out.y]
    labels -= labels.mean(0)
    guesses = held_out.proba - held_out.proba.mean(0)
    _, infant = np.unique(held_out.infants, return_inverse=True)
    # One infant's clips sound alike, so where their labels agree too they count as one.
    totals = np.zeros((infant.max() + 1, labels.shape[1]))
    np.add.at(totals, infant, labels)
    as_one = np.square(totals).sum(1)
    as_many = np.bincount(infant, np.square(labels).sum(1))
    free_classes = max(len(np.unique(held_out.y)) - 1, 1)
    spread = np.square(guesses).sum(1).mean() / free_classes
    variance = spread * np.maximum(as_one, as_many).sum()
    return float((labels * guesses).sum() / np.sqrt(variance + 1e-18))
