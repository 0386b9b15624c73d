"""What a label in a user's file means: a class, a reason to leave something out, or a mistake."""

import functools
from collections.abc import Sequence

from cryloop_platform.config.settings import CohortSettings
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store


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

    def keeps(self, label: str) -> bool:
        """Returns whether `--only` keeps a span with this label."""
        return not self.only or normalize_label(label) in self.only

    def excludes(self, label: str) -> bool:
        """Returns whether `cohort.exclude` leaves out what has this label."""
        name = normalize_label(label)
        return name in self.excluded or ("*" in self.excluded and self._is_unknown(name))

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
        return self.ids.get(name)

    def _is_unknown(self, name: str) -> bool:
        return bool(name) and name not in self.ids and name not in self.only
