"""Infants: their split, drawn once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store


def enrol(store: Store, name: str) -> int | None:
    """The infant's id, or None for one who was forgotten."""
    if store.forgotten.holds(name):
        return None
    known = store.infants.named(name)
    return known.id if known else store.infants.add(name)


def enrol_and_split(
    store: Store, settings: Settings, rows: Sequence[Row], label_map: LabelMap
) -> dict[str, int]:
    """Ids by folded name. New infants get the split that their rows give, or else a drawn one."""
    rows_of = defaultdict(list)
    for row in rows:
        rows_of[normalize_key(row.infant)].append(row)
    ids, undecided = {}, []
    with store.transaction():
        diagnoses = {
            subject.infant: label.class_id
            for subject, label in store.labels.current().items()
            if not subject.recording
        }
        for name, own in rows_of.items():
            if (infant := enrol(store, own[0].infant)) is None:
                continue
            ids[name] = infant
            split = store.infants.get(infant).split
            for row in own:
                if row.split and split and row.split != split:
                    raise UserError(
                        f"{row.where}: infant {row.infant} is in the {split} split, and no infant changes its split."
                    )
                split = split or row.split
            if split:
                store.infants.set_split(infant, split)
            else:
                labels = Counter(label_map.class_of(row.label, row.where) for row in own)
                labels.pop(None, None)
                stratum = labels.most_common(1)[0][0] if labels else diagnoses.get(infant)
                undecided.append(
                    (
                        str(stratum),
                        hashlib.sha256(f"{settings.seed} {name}".encode()).digest(),
                        infant,
                    )
                )
        # Every nth infant of a shuffled list, class by class, keeps the share exact for small cohorts too.
        owed = store.facts.test_infants_owed
        for *_, infant in sorted(undecided):
            owed += settings.clips.test_infants
            store.infants.set_split(infant, "test" if owed >= 1 else "train")
            owed %= 1
        store.facts.test_infants_owed = owed
    return ids
