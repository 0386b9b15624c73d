"""Learning rates as a function of the epoch and of validation so far, with no state to resume."""

import itertools
import math
from collections.abc import Sequence

from cryloop_platform.config.settings import TrainingSettings

_LEAST_IMPROVEMENT = 0.0025  # relative; the paper names a threshold and gives no value


def learning_rate(settings: TrainingSettings, epoch: int, errors: Sequence[float]) -> float:
    """Returns the rate of pretrained layers in `epoch` (from 0), given earlier epochs' errors."""
    if settings.schedule == "anneal":
        pairs = itertools.pairwise(errors)
        stalls = sum(before - after <= _LEAST_IMPROVEMENT * before for before, after in pairs)
        return settings.rate * settings.anneal_factor**stalls
    done = epoch / max(settings.epochs - 1, 1)
    left = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[
        settings.schedule
    ]
    return settings.final_rate + (settings.rate - settings.final_rate) * left
