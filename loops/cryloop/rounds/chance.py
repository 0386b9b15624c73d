"""Whether a model has learnt anything, judged on the labels of training infants alone."""

import numpy as np

from cryloop.models.protocol import Model
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.chance import agreement_z, likeness_z
from cryloop_platform.evaluation.classification import by_unit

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
