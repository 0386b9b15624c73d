"""Which of a project's classes the outputs of an earlier round's model stand for."""

from pathlib import Path

import numpy as np

from cryloop.models.serialization import read_description
from cryloop.workspace.core import Workspace
from cryloop_platform.io.tables import normalize_key


def output_classes(workspace: Workspace, folder: Path) -> np.ndarray:
    """Returns the present class id of each of a saved model's outputs, or -1 if it was removed."""
    ids = workspace.store.classes.ids()
    names = read_description(folder)["classes"]
    return np.array([ids.get(normalize_key(name), -1) for name in names])


def fits_the_classes(workspace: Workspace, folder: Path) -> bool:
    """Returns whether each of a saved model's outputs is still the class with its number."""
    classes = output_classes(workspace, folder)
    return np.array_equal(classes, np.arange(len(classes)))


def by_present_class(workspace: Workspace, folder: Path, proba: np.ndarray) -> np.ndarray:
    """Returns a saved model's probabilities, (clips, outputs), as (clips, present classes)."""
    classes = output_classes(workspace, folder)
    present = np.zeros((len(proba), len(workspace.classes)))
    present[:, classes[classes >= 0]] = proba[:, classes >= 0]
    return present
