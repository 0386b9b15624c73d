"""Whether a model has learnt anything, judged on the labels of training infants alone."""

import numpy as np

from cryloop.models.protocol import Model
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.classification import Scored, by_unit

# Later picks lie on the boundary that earlier labels drew, which gives those labels away even
# when they are held out. With labels dealt at random, that adds about this many standard errors
# for each root of the number of picks.
_LEAK = 0.2
_COMPARED = 2000  # the most labelled clips whose pairs are compared


def above_chance(model: Model | None, training: Labelled, picks: int | None = None) -> float | None:
    """Returns by how many standard errors the audio predicts the labels better than chance.

    It joins two measures. `agreement_z` sees all that the model can learn, but picks flatter it.
    `likeness_z` sees less, and picks do not flatter it.

    Args:
        model: The fitted model. The result is None unless it makes held-out guesses.
        training: The rows that it was fitted on.
        picks: How many of the labels are of a model's choosing. By default, all.
    """
    if model is None or (proba := model.held_out_proba()) is None:
        return None
    y, infants = training.y, training.corpus.infants
    rows = np.flatnonzero((y >= 0) & np.isfinite(proba).all(1))
    if not len(rows):
        return 0.0
    agreement = agreement_z(by_unit(y[rows], proba[rows], infants[rows], training.units[rows]))
    if picks is None:
        picks = len(np.unique(training.units[y >= 0]))
    rows = rows[:_COMPARED]
    likeness = likeness_z(model.cold_vectors(training.corpus)[rows], y[rows], infants[rows])
    return float((agreement - _LEAK * np.sqrt(picks) + likeness) / np.sqrt(2))


def likeness_z(vectors: np.ndarray, y: np.ndarray, infants: np.ndarray) -> float:
    """Returns by how many standard errors different infants' clips of one class are more alike.

    Args:
        vectors: (clips, dimensions), made with no label.
        y: (clips,), the class of each.
        infants: (clips,), who made each.
    """
    order = infants.argsort()
    labels = np.eye(y.max() + 1)[y[order]]
    labels -= labels.mean(0)
    centred = vectors[order] - vectors.mean(0)
    by_clip = (centred @ centred.T) * (labels @ labels.T)
    _, starts = np.unique(infants[order], return_index=True)
    by_infant = np.add.reduceat(np.add.reduceat(by_clip, starts, axis=0), starts, axis=1)
    pairs = by_infant[np.triu_indices(len(starts), 1)]
    return float(pairs.sum() / np.sqrt(np.square(pairs).sum() + 1e-18))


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
