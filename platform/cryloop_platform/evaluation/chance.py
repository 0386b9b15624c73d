"""How far labels are from being unrelated to the audio, in standard errors."""

import numpy as np

from cryloop_platform.evaluation.classification import Scored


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
