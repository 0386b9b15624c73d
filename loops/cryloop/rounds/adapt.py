"""`adapt`: training a project's encoder on its own audio, and using it if the labels prefer it."""

import hashlib
from pathlib import Path
from typing import TypedDict

import numpy as np

from cryloop.rounds.encoder_choice import Comparison, compare_encoders
from cryloop.workspace import encoders
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write, private_folder
from cryloop_platform.training.contrastive import adapt_encoder

_LEAST_CLIPS = 8  # with fewer, a crop has too little to be told from


class Adapted(TypedDict):
    """What `adapt` made, and what the labels said of it."""

    encoder: str  # its folder
    clips: int
    infants: int
    is_new: bool  # False where the same audio and settings had made it before
    comparison: Comparison | None  # None where the labels cannot judge
    is_used: bool


def adapt(workspace: Workspace, steps: int) -> Adapted:
    """Adapts the configured encoder to the training infants' clips, and lets the labels judge."""
    if steps < 1:
        raise UserError("steps must be 1 or more.")
    with workspace.lock("adapt"):
        labelled = workspace.labelled()
        training = labelled[~labelled.corpus.is_test]
        corpus = training.corpus
        if len(corpus) < _LEAST_CLIPS:
            raise UserError(
                f"Adapting needs {_LEAST_CLIPS} clips of training infants, and the project has "
                f"{len(corpus)}. Add some with `cryloop ingest SOURCE`."
            )
        settings = workspace.settings.model_copy(update={"encoder": workspace.configured_encoder})
        folder = _folder_for(workspace, corpus, settings, steps)
        is_new = not folder.exists()
        if is_new:
            heard = np.unique(corpus.clips["recording"]).tolist()
            with atomic_write(folder) as partial:
                adapt_encoder(corpus, settings, steps, partial)
                encoders.note_heard(partial, (corpus.recordings[n].hash for n in heard))
        comparison = compare_encoders(training, settings, str(folder), len(workspace.classes))
        is_used = comparison is not None and comparison["is_preferred"]
        encoders.prefer(workspace.folder, folder if is_used else None, settings.encoder)
        workspace.choose_encoder()
    return Adapted(
        encoder=str(folder),
        clips=len(corpus),
        infants=len(np.unique(corpus.infants)),
        is_new=is_new,
        comparison=comparison,
        is_used=is_used,
    )


def _folder_for(workspace: Workspace, corpus: Corpus, settings: Settings, steps: int) -> Path:
    """Returns a folder named by all that decides the encoder, so that none is trained twice."""
    job = f"{settings.encoder.name} {settings.encoder.layers} {settings.seed} {steps}"
    name = hashlib.sha256(job.encode() + corpus.keys.tobytes()).hexdigest()[:12]
    return private_folder(workspace.folder / encoders.ENCODERS) / name
