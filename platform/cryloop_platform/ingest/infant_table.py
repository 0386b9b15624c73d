"""A table with one row an infant: the diagnosis, and any other columns."""

from collections.abc import Sequence
from typing import NamedTuple

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.enrolment import enrol
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.rows import Skipped
from cryloop_platform.ingest.statements import dump_metadata
from cryloop_platform.io.tables import Columns, normalize_key, read_table
from cryloop_platform.io.tables.frames import Table
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.records import Subject


class InfantRow(NamedTuple):
    """What the table says about one infant."""

    where: str  # for messages
    infant: str
    diagnosis: str
    metadata: dict[str, str]


def infant_table_rows(path: Table, columns: Columns, remarks: list[Skipped]) -> list[InfantRow]:
    """Reads a table of infants. In `columns`, `diagnosis` and `label` mean the same."""
    own = {name: header for name, header in columns.items() if name != "diagnosis"}
    if "diagnosis" in columns:
        own["label"] = columns["diagnosis"]
    preferred = ("label",) if "label" in own else ("diagnosis", "label")
    unread: list[str] = []
    rows = []
    for row in read_table(path, "infant", own, ("infant", "label"), unread):
        cells = {name: cell for name, cell in row.cells.items() if cell}
        if not (infant := cells.pop("infant", "")):
            raise UserError(f"{row.where} names no infant.")
        diagnosis = next((cells.pop(name) for name in preferred if name in cells), "")
        rows.append(InfantRow(row.where, infant, diagnosis, cells))
    remarks += [Skipped(str(path), reason) for reason in unread]
    return rows


def read_infant_table(
    store: Store, settings: Settings, rows: Sequence[InfantRow], label_map: LabelMap
) -> dict[Topic, list[Statement]]:
    """Enrols a table's infants, and returns what it says about each, by id."""
    said: dict[Topic, list[Statement]] = {}
    places: dict[str, str] = {}
    infants = enrol(store, settings, (row.infant for row in rows))
    for where, name, diagnosis, metadata in rows:
        if (infant := infants.get(normalize_key(name))) is None:
            continue
        if (folded := normalize_key(name)) in places:
            raise UserError(f"{where}: infant {name} already has a row ({places[folded]}).")
        places[folded] = where
        # Two ids that were merged may each have a row.
        said.setdefault(infant, []).append(
            Statement(
                Subject(infant),
                class_id=label_map.class_of(diagnosis, where),
                excluded=diagnosis if label_map.excludes(diagnosis) else None,
                metadata=dump_metadata(metadata),
            )
        )
    return said


def unmatched(store: Store, in_table: set[Topic]) -> dict[str, list[str]]:
    """Returns the names of a table's infants who have no recording, and of those it lacks."""
    recorded = store.infants.with_clips()
    infants = store.infants.all()
    return {
        "without_recordings": [
            i.name for i in infants if i.id in in_table and i.id not in recorded
        ],
        "without_a_row": [i.name for i in infants if i.id in recorded and i.id not in in_table],
    }
