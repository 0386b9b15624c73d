"""Runs the model of a project's round as if it had been exported."""

from cryloop.models import serialization
from cryloop.rounds.experiments import chosen_round, model_folder
from cryloop.serving.export import familiar_sound
from cryloop.serving.gate_fitting import gate_for
from cryloop.serving.predictor import Predictor
from cryloop.workspace.core import Workspace
from cryloop_platform.data.levels import level_of
from cryloop_platform.embedding.brought import brought_width, is_brought
from cryloop_platform.errors import UserError


class RoundPredictor(Predictor):
    """The model of the round with this number or name, or else the latest."""

    def __init__(self, workspace: Workspace, reference: str | int | None) -> None:
        if level_of(workspace.settings).marks_regions:
            raise UserError("This project marks regions. `segment` runs its model.")
        record = chosen_round(workspace, reference)
        folder = model_folder(workspace, record)
        self.description = serialization.read_description(folder) | {"detection": None}
        self.clips = workspace.settings.clips
        self.classes = workspace.classes[: len(self.description["classes"])]
        labelled = workspace.labelled()
        training = labelled[~labelled.corpus.is_test]
        self.known = familiar_sound(training)
        self.model = serialization.load_model(folder, workspace.settings)
        self.gate = gate_for(self.model, training, self.classes, workspace.settings)
        settings = serialization.settings_of(folder, workspace.settings)
        if settings.model.kind == "head" and is_brought(settings.encoder.name):
            self.description["vector_width"] = brought_width(labelled.corpus, settings.encoder.name)
