"""Which model the settings ask for."""

from cryloop.models import pseudo_labels
from cryloop.models.head.model import HeadModel
from cryloop.models.protocol import Model
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.system.own_code import is_code


def make_model(settings: Settings, classes: int) -> Model:
    """Returns an unfitted model of the kind that `settings` name, for that many classes."""
    method = settings.pseudo.method
    if method not in pseudo_labels.METHODS:
        raise unknown("pseudo.method", method, pseudo_labels.METHODS)
    if method in ("fixmatch", "freematch") and settings.model.kind != "network":
        raise UserError(
            f"{method} trains on changed audio, so it needs a network. "
            "Add a preset such as --preset light-cnn."
        )
    # The other kinds are imported late, because they load torch and the head does not.
    if level_of(settings).marks_regions:
        if settings.model.kind == "network" and is_code(settings.model.network):
            raise UserError("A region project classifies frames, so it takes no network of clips.")
        from cryloop.models.frames.model import FrameModel

        return FrameModel(settings, classes)
    if settings.model.kind == "head":
        return HeadModel(settings, classes)
    from cryloop.models.self_training import TrainedModel

    return TrainedModel(settings, classes)
