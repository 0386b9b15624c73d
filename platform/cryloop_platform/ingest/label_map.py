"""What a label in a user's file means: a class, a reason to exclude the infant, or a mistake."""

from collections.abc import Sequence

from cryloop_platform.config.settings import CohortSettings
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store


def normalize_label(label: str) -> str:
    """WaveSurfer turns spaces into underscores, so the two count as the same."""
    return normalize_key(label.replace("_", " "))


class LabelMap:
    def __init__(self, store: Store, cohort: CohortSettings, only: Sequence[str] = ()) -> None:
        self.classes = store.classes.names()
        self.ids = {
            normalize_label(name): class_id for name, class_id in store.classes.ids().items()
        }
        for label, name in cohort.merge.items():
            if normalize_label(name) not in self.ids:
                raise UserError(
                    f"cohort.merge turns {label!r} into {name!r}, which is not a class."
                )
            self.ids[normalize_label(label)] = self.ids[normalize_label(name)]
        self.excluded = {normalize_label(label) for label in cohort.exclude}
        self.only = {normalize_label(label) for label in only}

    def keeps(self, label: str) -> bool:
        return not self.only or normalize_label(label) in self.only

    def excludes(self, label: str) -> bool:
        name = normalize_label(label)
        is_other = bool(name) and name not in self.ids and name not in self.only
        return name in self.excluded or (is_other and "*" in self.excluded)

    def class_of(self, label: str, where: str) -> int | None:
        """None for no label, for an excluded one, and for one that only chose the spans."""
        name = normalize_label(label)
        if self.excludes(label):
            return None
        if name and name not in self.ids and name not in self.only:
            raise UserError(
                f"{where}: the label {label!r} is not one of the classes ({', '.join(self.classes)}). "
                "Add the class, map it with cohort.merge or cohort.exclude, or pick spans by it with --only."
            )
        return self.ids.get(name)
