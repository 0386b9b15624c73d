"""Which model the settings ask for."""

from cryloop.models import pseudo_labels
from cryloop.models.head.model import HeadModel
from cryloop.models.protocol import Model
from cryloop.models.self_training import TrainedModel
from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError, unknown


def make_model(settings: Settings, classes: int) -> Model:
    method, kind = settings.pseudo.method, settings.model.kind
    if method not in pseudo_labels.METHODS:
        raise unknown("pseudo.method", method, pseudo_labels.METHODS)
    if method in ("fixmatch", "freematch") and kind != "network":
        raise UserError(
            f"{method} trains on changed audio, so it needs a network. Add a preset such as --preset light-cnn."
        )
    if settings.level == "region":
        from cryloop.models.frames.model import FrameModel

        return FrameModel(settings, classes)
    return (HeadModel if kind == "head" else TrainedModel)(settings, classes)
