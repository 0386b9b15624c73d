"""Infants: their split, drawn once, and the table that describes them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io.tables import normalize_key, read_table
from cryloop_platform.store import Store
from cryloop_platform.store.records import Label, Subject


def _enrol(store: Store, name: str) -> int | None:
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
            if (infant := _enrol(store, own[0].infant)) is None:
                continue
            ids[name] = infant
            if excluded := next((row.label for row in own if label_map.excludes(row.label)), None):
                store.infants.set_excluded(infant, excluded)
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


def import_infant_table(store: Store, path: Path, label_map: LabelMap) -> set[int]:
    """Takes each row's columns, and its diagnosis if there is one. Returns the ids of the table's infants."""
    seen: dict[int, str] = {}
    with store.transaction():
        known = store.labels.current()
        for row in read_table(path, "infant"):
            columns = {name: cell for name, cell in row.cells.items() if cell}
            if not (name := columns.pop("infant", "")):
                raise UserError(f"{row.where} names no infant.")
            if (infant := _enrol(store, name)) is None:
                continue
            if infant in seen:
                raise UserError(f"{row.where}: infant {name} already has a row ({seen[infant]}).")
            seen[infant] = row.where
            diagnosis = columns.pop("diagnosis", "") or columns.pop("label", "")
            store.infants.update_metadata(infant, columns)
            if diagnosis:
                excluded = diagnosis if label_map.excludes(diagnosis) else None
                store.infants.set_excluded(infant, excluded)
            label = Label(
                Subject(infant), label_map.class_of(diagnosis, row.where), source=path.name
            )
            if label.class_id is not None and known.get(label.subject) != label:
                store.labels.add([label])
    return set(seen)


def unmatched(store: Store, in_table: set[int]) -> dict[str, list[str]]:
    heard = store.infants.with_recordings()
    infants = [(infant.id, infant.name, infant.id in heard) for infant in store.infants.all()]
    return {
        "without_recordings": [
            name for infant, name, is_heard in infants if infant in in_table and not is_heard
        ],
        "without_a_row": [
            name for infant, name, is_heard in infants if infant not in in_table and is_heard
        ],
    }
