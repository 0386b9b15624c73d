"""The models of benchmarks/rooms.py: projects on the cry uploads alone, with default settings."""

from cryloop import Project
from shared import CACHE, data

FOLDER = CACHE / "rooms"
PRESETS = {"head": None, "detector": "detector"}


def trained(name: str) -> Project:
    """Returns the project of one of the PRESETS. It is trained once, and kept in FOLDER."""
    folder = FOLDER / name
    if not folder.exists():
        project = Project.init(
            folder, ["cry", "not_cry"], preset=PRESETS[name], overrides=["wandb.mode=disabled"]
        )
        project.ingest(data() / "cries/manifest.csv")
    project = Project(folder)
    if project.status()["model_round"] is None:
        project.train()
    return project
