"""What the store knows of an infant, gathered before `forget` erases it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cryloop_platform.errors import UserError
from cryloop_platform.store import Store
from cryloop_platform.store.records import Recording

_MOST_NAMESAKES = 3  # an id in the paths of more infants, such as 1, is a common word


@dataclass(frozen=True)
class Footprint:
    """All by which an infant's data can be found. Little is left of one who was forgotten."""

    identifiers: list[str]  # its present and former ids, and its audio's hashes
    others: np.ndarray  # the keys of all other infants' clips
    is_training: bool = False
    recordings: list[Recording] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)  # of its recordings and their duplicates
    tasks: list[str] = field(default_factory=list)
    same_sound_under: list[str] = field(default_factory=list)  # other ids, which may be its too
    in_paths_of: list[str] = field(default_factory=list)  # other ids whose files bear its name


def footprint_of(store: Store, name: str) -> Footprint:
    """Returns an infant's footprint, or raises a `UserError` if the project never had it."""
    infant = store.infants.named(name)
    if not infant and store.forgotten.holds(name):
        return Footprint([name], store.clips.keys())
    if not infant:
        raise UserError(f"The project has no infant {name!r}.")
    recordings = store.recordings.of_infant(infant.id)
    return Footprint(
        identifiers=store.forgotten.identifiers(infant.id),
        others=store.clips.keys(without_infant=infant.id),
        is_training=infant.split == "train",
        recordings=recordings,
        paths={*(file.path for file in recordings), *store.recordings.duplicates_of(infant.id)},
        tasks=store.tasks.keys_of(infant.id),
        same_sound_under=_sharing_sound(store, infant.id),
        in_paths_of=_bearing_name(store, infant.id, infant.name),
    )


def as_word(name: str) -> re.Pattern[str]:
    """Returns a pattern that finds an id in a path, where it is no part of a longer word."""
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)


def _bearing_name(store: Store, infant: int, name: str) -> list[str]:
    """Returns the other infants with `name` in a recording's path, as a misfiled one has."""
    word, names = as_word(name), store.infants.names()
    recordings = store.recordings.all().values()
    others = {r.infant for r in recordings if word.search(str(r.path))} - {infant}
    return sorted(names[other] for other in others) if len(others) <= _MOST_NAMESAKES else []


def _sharing_sound(store: Store, infant: int) -> list[str]:
    """Returns the names of the other infants who have a recording of the same sound."""
    recordings, names = store.recordings.all(), store.infants.names()
    pairs = [{recordings[a].infant, recordings[b].infant} for a, b in store.sounds.repeats()]
    return sorted({names[other] for pair in pairs if infant in pair for other in pair - {infant}})
