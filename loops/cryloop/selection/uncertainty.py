"""Random picks, and three classical scores of uncertainty, which are random until there is a model."""

import numpy as np
from scipy.special import entr

from cryloop.selection.query import Query


def random(query: Query) -> np.ndarray:
    return query.best(np.zeros(len(query.y)))


def least_confidence(query: Query) -> np.ndarray:
    return random(query) if query.proba is None else query.best(-query.proba.max(1))


def margin(query: Query) -> np.ndarray:
    return query.best(-query.margins())


def entropy(query: Query) -> np.ndarray:
    return random(query) if query.proba is None else query.best(entr(query.proba).sum(1))
