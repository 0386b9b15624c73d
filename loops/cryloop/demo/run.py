"""`demo`: the whole loop on synthetic cries, with a simulated annotator."""

import shutil
from pathlib import Path
from typing import Any

from cryloop.demo import synthetic
from cryloop.project import Project
from cryloop.report import messages
from cryloop.report.progress import progress_of
from cryloop.report.publish import publish_rounds
from cryloop.rounds.runner import run_round
from cryloop.workspace.core import STORE
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.system.arguments import Overrides, Place, checked
from cryloop_platform.system.files import file_hash
from cryloop_platform.system.progress import say

SYNTHETIC = (
    "The audio is synthetic and the annotator simulated: "
    "this shows how the loop works, not how accurate it is."
)
_MARK = ".cryloop-demo"  # the file that tells a demo's folder from a real project's
_ROUNDS = 10  # enough for the learning curve to flatten


@checked
def run_demo(
    folder: Place = "cryloop-demo", preset: Place | None = None, overrides: Overrides = ()
) -> dict[str, Any]:
    """Makes a project of synthetic audio in `folder`, and runs rounds on it.

    Returns:
        What `Project.report` does, with the paths of the project and of its learning curve.
    """
    folder = Path(folder)
    _clear(folder)
    say(SYNTHETIC)
    project = Project.init(
        folder,
        synthetic.CLASSES,
        None,
        preset,
        ["selection.batch=10", "selection.test_share=0.4", *overrides],
    )
    (folder / _MARK).touch()
    project.store.facts.note = SYNTHETIC
    project.store.facts.is_synthetic = True
    manifest = synthetic.write_corpus(folder)
    say(messages.ingested(project.ingest(folder / "audio", infant_from="folder")))
    truth = {
        file_hash(row.path): synthetic.CLASSES.index(row.label) for row in read_source(manifest)[0]
    }
    annotator = SimulatedTeam(project.store, lambda subject: truth[subject.recording or ""])
    for _ in range(_ROUNDS):
        say(messages.round_done(run_round(project, annotator)))
    publish_rounds(project)
    picture = folder / "learning-curve.png"
    if curve := progress_of(project).pictures.get("learning_curve"):
        picture.write_bytes(curve)
    return {"synthetic": True, "project": str(folder), "picture": str(picture), **project.report()}


def _clear(folder: Path) -> None:
    """Clears an earlier demo from `folder`.

    It removes only what a demo writes, and spares one that was put to real use.
    """
    if not folder.exists() or not any(folder.iterdir()):
        return
    is_demo = (
        (folder / _MARK).exists() and not (folder / "studio").exists() and (folder / STORE).exists()
    )
    if not is_demo or len(Project(folder).store.recordings.sources()) > 1:
        raise UserError(f"{folder} is not empty. Give the demo a new folder.")
    for name in ("cache", "rounds", "wandb"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (STORE, f"{STORE}-wal", f"{STORE}-shm", "cryloop.yaml"):
        (folder / name).unlink(missing_ok=True)
