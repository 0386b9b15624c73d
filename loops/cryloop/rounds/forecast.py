"""How many more labels a target score is likely to take. No round or model acts on this."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cryloop_platform.store.results import Score

HORIZON = 10  # times the labels so far, beyond which nothing is forecast
OUT_OF_REACH_BELOW = 0.1  # the probability of reaching a target within the horizon
_QUANTILES = (0.05, 0.95)  # the ends of the range
_CURVES = 40_000  # drawn from the prior
_HALFWAY = (0.5, 1000)  # labels at which a curve may be halfway to its ceiling
_STEEPNESS = (0.5, 1.5)  # the power of the labels by which the gap to the ceiling closes
_LUCK = 0.2  # a score strays from the smooth curve by this over the root of the labels
_FITTED_AT = (1, 0.7, 0.5, 0.35, 0.25, 0.12)  # shares of the labels; closer rounds add nothing


class Forecast(NamedTuple):
    """What it takes to reach a target."""

    probability: float  # of reaching it within the horizon
    more_labels: tuple[int, int] | None  # if it is reached; None where it looks out of reach


def forecast(scores: Mapping[int, Score], target: float) -> Forecast:
    """Extends a learning curve to a target balanced accuracy.

    Curves that rise from chance to a ceiling are drawn at random, and each is weighed by how well
    it fits the scores.

    Args:
        scores: By the number of training labels, scores on the same test labels. None is withheld.
        target: The balanced accuracy to reach.
    """
    now = max(scores)
    chance = scores[now]["majority_baseline"]["balanced_accuracy"]
    rng = np.random.default_rng(0)
    rise = rng.uniform(0, 1 - chance, (_CURVES, 1))
    least, most = np.log(_HALFWAY)
    halfway = np.exp(rng.uniform(least, most, (_CURVES, 1)))
    steepness = rng.uniform(*_STEEPNESS, (_CURVES, 1))

    fitted = np.unique([min(scores, key=lambda n: abs(n - share * now)) for share in _FITTED_AT])
    weights = _likelihoods(chance + rise / (1 + (halfway / fitted) ** steepness), fitted, scores)
    # Each curve, solved for the target. One whose ceiling is lower needs labels without end.
    headroom = (rise / max(target - chance, 1e-9) - 1).clip(1e-9)
    needed = (halfway / headroom ** (1 / steepness)).ravel()
    reaches = needed <= HORIZON * now
    probability = float(weights[reaches].sum())
    if probability < OUT_OF_REACH_BELOW:
        return Forecast(probability, None)
    more = np.ceil(needed[reaches] - now).clip(0)
    low, high = np.quantile(more, _QUANTILES, weights=weights[reaches], method="inverted_cdf")
    return Forecast(probability, (int(low), int(high)))


def _likelihoods(curves: np.ndarray, labels: np.ndarray, scores: Mapping[int, Score]) -> np.ndarray:
    """Returns weights that sum to 1 for `curves`, (curves, labels), given the scores there."""
    low, high = scores[labels[-1]]["interval"]
    test_variance = ((high - low) / 3.92) ** 2
    # All scores are on the same test infants, so they share most of their error.
    covariance = test_variance + np.diag(_LUCK**2 / labels + test_variance / 4)
    gaps = curves - np.array([scores[count]["balanced_accuracy"] for count in labels])
    distances = (gaps @ np.linalg.inv(covariance) * gaps).sum(1)
    weights = np.exp((distances.min() - distances) / 2)
    return weights / weights.sum()
