"""Choosing what to ask.

A new strategy is one file here and one line in STRATEGIES, or `module:function` elsewhere.
"""

from typing import Annotated, Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_array

from cryloop.models.head import inputs
from cryloop.models.head.learner import Learner
from cryloop.models.head.pool import Pool
from cryloop.selection import uncertainty
from cryloop.selection.badge import badge
from cryloop.selection.herding import herding
from cryloop.selection.k_centre import k_centre
from cryloop.selection.query import Query
from cryloop.selection.shortlist import Strategy
from cryloop.selection.typiclust import typiclust
from cryloop.selection.variance import variance_reduction
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.system.arguments import Within, checked
from cryloop_platform.system.own_code import OwnCode
from cryloop_platform.system.progress import warn
from cryloop_platform.system.threads import one_thread

STRATEGIES: dict[str, Strategy] = {
    "default": variance_reduction,
    "random": uncertainty.random,
    "least_confidence": uncertainty.least_confidence,
    "margin": uncertainty.margin,
    "entropy": uncertainty.entropy,
    "k_centre": k_centre,
    "badge": badge,
    "typiclust": typiclust,
    "herding": herding,
}


def find_strategy(name: str | Strategy) -> Strategy:
    """Returns the strategy that a name, `module:function` or `file.py:function` stands for."""
    if callable(name):
        return name
    if ":" not in name:
        if (key := name.lower().replace("-", "_")) not in STRATEGIES:
            raise unknown("strategy", name, STRATEGIES)
        return STRATEGIES[key]
    return OwnCode.read(name, "selection.strategy").load()


@one_thread
def choose(
    strategy: str | Strategy,
    n: int,
    vectors: np.ndarray,
    y: np.ndarray,
    proba: np.ndarray | None,
    groups: np.ndarray,
    *,
    queued: np.ndarray,
    askable: np.ndarray | bool = True,
    recordings: np.ndarray | None = None,
    seed: Any = 0,
) -> np.ndarray:
    """Returns up to `n` rows, best first, under vectors and probabilities that a model has given.

    The arrays are those of `Query`. Only rows that are `askable` and not `queued` are picked.
    """
    pick, covered = find_strategy(strategy), (y >= 0) | queued
    free = ~covered & askable
    if not (n := min(n, int(free.sum()))):
        return np.zeros(0, int)
    if proba is not None and np.count_nonzero(proba.any(0)) < 2:
        proba = None
    recordings = np.arange(len(y)) if recordings is None else recordings
    query = Query(
        vectors,
        y,
        proba,
        free.copy(),
        covered,
        groups,
        recordings,
        np.ones(len(y)),
        n,
        np.random.default_rng(seed),
    )
    picks = np.asarray(pick(query), int)
    if picks.shape != (n,) or len(set(picks.tolist()) & set(np.flatnonzero(free).tolist())) != n:
        raise UserError(
            f"The strategy {strategy} must return {n} distinct rows where query.free is true."
        )
    return picks


@checked
def select(
    X: Any,
    y: Any,
    n: Annotated[int, Within(0)] = 20,
    groups: Any = None,
    strategy: str | Strategy = "default",
    seed: Annotated[int, Within(0)] | np.random.Generator | None = 0,
    exclude: Any = None,
    proba: Any = None,
) -> np.ndarray:
    """Returns the row numbers to label next, best first; fewer than `n` when the pool runs out.

    Args:
        X: (rows, columns), from `embed` or any other matrix.
        y: (rows,), names or whole numbers, and -1 or NaN where there is no label.
            None is no label at all.
        n: How many rows to pick.
        groups: (rows,), the infant of each row. By default each row has another.
        strategy: A name in STRATEGIES, a function, or `module:function`.
        seed: Fixes whatever the strategy draws by lot.
        exclude: Rows already queued, as numbers or a mask. Picks keep away from them.
        proba: (rows, classes), another model's probabilities, in place of the default head's.

    Example:
        >>> picks = select(X, y, n=20, groups=infants)
    """
    find_strategy(strategy)
    pool = Pool.of(X, groups)
    y = np.full(len(pool), -1) if y is None else inputs.as_labels(y, len(pool))
    if inputs.may_be_minus_one_and_one(y):  # as it is after a first batch of one class
        warn(inputs.MINUS_ONE_AND_ONE)
    _, numbered = inputs.numbered(y)
    if proba is not None:
        with inputs.checking("proba must be a matrix of probabilities"):
            proba = check_array(proba, dtype=float, input_name="proba")
        if len(proba) != len(pool):
            raise UserError(f"X has {len(pool)} rows, so proba must be a matrix of as many rows.")
    queued = np.zeros(len(y), bool)
    if exclude is not None:
        try:
            if rows := list(exclude):
                queued[np.asarray(rows)] = True
        except (IndexError, TypeError) as error:
            raise UserError(
                f"exclude takes row numbers below {len(pool)}, or a mask of that length."
            ) from error
    if numbered.max() < 1:
        vectors = pool.label_free_vectors()
    else:
        learner = Learner().fit(pool, numbered)
        vectors = learner.embed(pool)
        if proba is None and strategy == "default":
            # It sets its own temperature, which spares it the five fits of calibration.
            proba = softmax(learner.logits(pool), axis=1)
        elif proba is None:
            proba = learner.predict_proba(pool)
    return choose(strategy, n, vectors, numbered, proba, pool.groups, queued=queued, seed=seed)
