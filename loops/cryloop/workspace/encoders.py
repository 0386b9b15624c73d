"""The encoders that `adapt` made in a project: which one is in use, and whom each has heard."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.pretrained import ENCODERS
from cryloop_platform.store import Store
from cryloop_platform.system.files import atomic_write, remove
from cryloop_platform.system.own_code import read_once

_HEARD = "heard.json"  # in an encoder's folder: the hashes of the recordings that trained it
_CHOICE = "choice.json"  # beside those folders


class _Choice(TypedDict):
    """The adapted encoder that the labels preferred, and the settings that it stands in for."""

    folder: str
    name: str
    layers: list[int]


def note_heard(encoder: Path, recordings: Iterable[str]) -> None:
    """Writes into an encoder's folder the hashes of the recordings that trained it."""
    (encoder / _HEARD).write_text(json.dumps(sorted(recordings)))


def has_heard(encoder: Path, recordings: Iterable[str]) -> bool:
    """Returns whether an encoder may have trained on any of these hashes' recordings."""
    try:
        return not set(json.loads((encoder / _HEARD).read_text())).isdisjoint(recordings)
    except (OSError, ValueError):
        return True


def prefer(project: Path, encoder: Path | None, configured: EncoderSettings) -> None:
    """Makes a project use an adapted encoder for the configured one, or with None stop doing so."""
    path = project / ENCODERS / _CHOICE
    if encoder is None:
        remove(path)
        return
    choice = _Choice(folder=encoder.name, name=configured.name, layers=configured.layers)
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(choice))


def in_use(project: Path, store: Store, configured: EncoderSettings) -> EncoderSettings:
    """Returns the settings of the preferred encoder, or else `configured`.

    The preference lapses when the settings change, when the encoder is deleted, and when a
    recording that it has heard comes to belong to a test infant.
    """
    read_once.cache_clear()  # an encoder of the user's own is taken as its file now stands
    try:
        choice: _Choice = json.loads((project / ENCODERS / _CHOICE).read_text())
    except (OSError, ValueError):
        return configured
    if (choice["name"], choice["layers"]) != (configured.name, configured.layers):
        return configured
    encoder = project / ENCODERS / choice["folder"]
    tested = {infant.id for infant in store.infants.all() if infant.split == "test"}
    files = store.recordings.all().values()
    if has_heard(encoder, (file.hash for file in files if file.infant in tested)):
        return configured
    return configured.model_copy(update={"name": str(encoder)})


def those_that_heard(project: Path, recordings: list[str]) -> list[Path]:
    """Returns the folders of a project's encoders that may have heard these hashes' recordings."""
    folders = filter(Path.is_dir, sorted((project / ENCODERS).glob("*")))
    return [encoder for encoder in folders if has_heard(encoder, recordings)]
