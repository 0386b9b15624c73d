"""Dealing new infants to the training and test splits."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Infant


def deal_splits(
    store: Store,
    settings: Settings,
    rows_of: Mapping[int, Sequence[Row]],
    label_map: LabelMap,
    result: Ingested,
) -> set[int]:
    """Gives a split to each infant who has none, and returns those who got theirs by lot.

    The rows' own split comes first, then the one that the infant had before a restore.
    """
    infants = [store.infants.get(number) for number in rows_of]
    remembered = store.ledger.splits(infant.name for infant in infants if not infant.split)
    undecided = []
    moved = store.identity.moved_to_training()
    for infant in infants:
        rows = rows_of[infant.id]
        if infant.id in moved:
            if any(row.split == "test" for row in rows):
                result.remark(
                    f"infant {infant.name}",
                    "trains since its id was mended, though a row says test",
                )
            continue
        stated = _stated_split(infant, rows)
        if infant.split:
            continue
        if split := stated or remembered.get(infant.name):
            store.infants.set_split(infant.id, split)
        else:
            undecided.append(infant)
    if undecided:
        _draw(store, settings, undecided, _strata(store, rows_of, label_map))
    return {infant.id for infant in undecided}


def _stated_split(infant: Infant, rows: Sequence[Row]) -> str | None:
    """Returns the split that an infant has or that its rows give, which must all agree."""
    split = infant.split
    for row in rows:
        if row.split and split and row.split != split:
            raise UserError(
                f"{row.where}: infant {row.infant} is in the {split} split, and no infant changes "
                "its split. Give it that split, or none."
            )
        split = split or row.split
    return split


def _strata(
    store: Store, rows_of: Mapping[int, Sequence[Row]], label_map: LabelMap
) -> dict[int, int | None]:
    """Returns each infant's commonest class in the rows, or else its diagnosis, if it has any."""
    strata = {
        subject.infant: label.class_id
        for subject, label in store.labels.current().items()
        if not subject.recording
    }
    for infant, rows in rows_of.items():
        classes = Counter(label_map.class_of(row.label, row.where) for row in rows)
        classes.pop(None, None)
        if classes:
            strata[infant] = classes.most_common(1)[0][0]
    return strata


def _draw(
    store: Store, settings: Settings, infants: list[Infant], strata: Mapping[int, int | None]
) -> None:
    """Tests every nth infant of a shuffled list, class by class, so that the share is exact."""

    def place(infant: Infant) -> tuple[str, bytes]:
        lot = hashlib.sha256(f"{settings.seed} {normalize_key(infant.name)}".encode())
        return str(strata.get(infant.id)), lot.digest()

    owed = store.facts.test_infants_owed
    for infant in sorted(infants, key=place):
        owed += settings.clips.test_infants
        store.infants.set_split(infant.id, "test" if owed >= 1 else "train", is_drawn=True)
        owed %= 1
    store.facts.test_infants_owed = owed
