"""Random picks, and three classical scores of uncertainty.

Until there is a model, all of them pick at random.
"""

import numpy as np
from scipy.special import entr

from cryloop.selection.query import Query


def random(query: Query) -> np.ndarray:
    """Picks rows by lot."""
    return query.best(np.zeros(len(query.y)))


def least_confidence(query: Query) -> np.ndarray:
    """Picks the rows whose likeliest class is least likely."""
    return random(query) if query.proba is None else query.best(-query.proba.max(1))


def margin(query: Query) -> np.ndarray:
    """Picks the rows whose two likeliest classes are closest."""
    return query.best(-query.margins())


def entropy(query: Query) -> np.ndarray:
    """Picks the rows whose probabilities have the highest entropy."""
    return random(query) if query.proba is None else query.best(entr(query.proba).sum(1))
