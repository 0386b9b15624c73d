"""What a label in a user's file means: a class, a reason to leave something out, or a mistake."""

import functools
from collections.abc import Sequence

from cryloop_platform.config.settings import CohortSettings
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store

MEANINGS = "meanings"  # the option of a source that holds its `Meanings`

# The class that each of a source's labels counted as, or None where it was excluded.
Meanings = dict[str, str | None]


@functools.lru_cache(maxsize=4096)
def normalize_label(label: str) -> str:
    """Returns a label as it is compared. WaveSurfer turns spaces into underscores."""
    return normalize_key(label.replace("_", " "))


class LabelMap:
    """Looks labels up in a project's classes, its cohort settings and `--only`."""

    def __init__(self, store: Store, cohort: CohortSettings, only: Sequence[str] = ()) -> None:
        self.classes = store.classes.names()
        self.ids = {normalize_label(name): number for name, number in store.classes.ids().items()}
        for label, name in cohort.merge.items():
            if normalize_label(name) not in self.ids:
                raise UserError(
                    f"cohort.merge turns {label!r} into {name!r}, which is not a class."
                )
            self.ids[normalize_label(label)] = self.ids[normalize_label(name)]
        self.excluded = {normalize_label(label) for label in cohort.exclude}
        self.only = {normalize_label(label) for label in only}
        self.meanings: Meanings = {}  # of the labels that were looked up

    def keeps(self, label: str) -> bool:
        """Returns whether `--only` keeps a span with this label."""
        return not self.only or normalize_label(label) in self.only

    def excludes(self, label: str) -> bool:
        """Returns whether `cohort.exclude` leaves out what has this label."""
        name = normalize_label(label)
        is_excluded = name in self.excluded or ("*" in self.excluded and self._is_unknown(name))
        if is_excluded:
            self.meanings[name] = None
        return is_excluded

    def class_of(self, label: str, where: str) -> int | None:
        """Returns a label's class id, or refuses an unknown label, naming the place `where`.

        Returns None for no label, for an excluded one, and for one that only chose the spans.
        """
        if self.excludes(label):
            return None
        name = normalize_label(label)
        if self._is_unknown(name):
            raise UserError(
                f"{where}: the label {label!r} is not one of the classes "
                f"({', '.join(self.classes)}). Add the class, map it with cohort.merge or "
                "cohort.exclude, or pick spans by it with --only."
            )
        if name in self.ids:
            self.meanings[name] = self.classes[self.ids[name]]
        return self.ids.get(name)

    def has_changed(self, label: str, meaning: str | None) -> bool:
        """Returns whether a label now means something else than it did.

        One that means nothing now may have been mapped for a single command, and keeps its meaning.
        """
        if self.excludes(label):
            return meaning is not None
        if label not in self.ids:
            return False
        return meaning is None or self.ids[label] != self.ids.get(normalize_label(meaning))

    def _is_unknown(self, name: str) -> bool:
        return bool(name) and name not in self.ids and name not in self.only


def check_cohort(store: Store, cohort: CohortSettings) -> None:
    """Refuses to go on with labels that were ingested under other cohort settings than these."""
    label_map = LabelMap(store, cohort)
    for source in store.sources.all():
        for label, meaning in source.options.get(MEANINGS, {}).items():
            if label_map.has_changed(label, meaning):
                was = f"counted as {meaning}" if meaning else "was left out"
                raise UserError(
                    f"The label {label!r} {was} when {source.path} was ingested, and the cohort "
                    "settings or the classes now say otherwise. Ingest it again."
                )
