"""Whether training labels prefer an adapted encoder to the one that it was made from."""

from typing import TypedDict

import numpy as np

from cryloop.rounds.core import ActiveLearner
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.evaluation.calibration import balanced_weights
from cryloop_platform.evaluation.classification import MIN_INFANTS, Scored, by_unit

_STANDARD_ERRORS = 2  # by which the loss must fall; chance alone passes 1 about one time in six
_LEAST_PROBABILITY = 1e-3  # so that one wrong label cannot decide


class Comparison(TypedDict):
    """The default head's loss with each encoder, in infant-wise folds of the training labels."""

    loss_before: float
    loss_adapted: float
    standard_error: float  # of their difference, over infants
    infants: int
    is_preferred: bool


def compare_encoders(
    training: Labelled, settings: Settings, adapted: str, classes: int
) -> Comparison | None:
    """Compares the encoder of `settings` with the one in the folder `adapted`.

    Returns None for regions, and where under two classes have labels of enough infants.
    """
    infants = [np.unique(training.corpus.infants[training.y == c]) for c in range(classes)]
    if level_of(settings).marks_regions or sum(len(own) >= MIN_INFANTS for own in infants) < 2:
        return None
    before, after = (
        _held_out(training, settings, name, classes) for name in (settings.encoder.name, adapted)
    )
    weights = balanced_weights(before.y) / len(before.y)
    gains = _losses(before) - _losses(after)
    gain = gains @ weights
    infant = np.unique(before.infants, return_inverse=True)[1]
    standard_error = float(np.linalg.norm(np.bincount(infant, (gains - gain) * weights)))
    return Comparison(
        loss_before=float(_losses(before) @ weights),
        loss_adapted=float(_losses(after) @ weights),
        standard_error=standard_error,
        infants=int(infant.max()) + 1,
        is_preferred=bool(gain > _STANDARD_ERRORS * standard_error),
    )


def _held_out(training: Labelled, settings: Settings, encoder: str, classes: int) -> Scored:
    """Returns each label with its probabilities from a head that never had its infant's labels."""
    with_head = load_settings(
        settings, model={"kind": "head"}, pseudo={"method": "default"}, encoder={"name": encoder}
    )
    fitted = ActiveLearner(with_head, classes).learn(training, np.random.default_rng(settings.seed))
    assert fitted.model
    proba = fitted.model.held_out_proba()
    assert proba is not None
    is_scored = np.isfinite(proba).all(1)
    rows = fitted.training[is_scored]
    return by_unit(rows.y, proba[is_scored], rows.corpus.infants, rows.units)


def _losses(scored: Scored) -> np.ndarray:
    return -np.log(scored.proba[np.arange(len(scored.y)), scored.y].clip(_LEAST_PROBABILITY))
