"""A table with one row an infant: the diagnosis, and any other columns."""

from pathlib import Path

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.enrolment import enrol
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.statements import dump_metadata
from cryloop_platform.io.tables import normalize_key, read_table
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.records import Subject


def read_infant_table(
    store: Store, settings: Settings, path: Path, label_map: LabelMap
) -> dict[Topic, list[Statement]]:
    """Enrols a table's infants, and returns what it says about each, by id."""
    said: dict[Topic, list[Statement]] = {}
    places: dict[int, str] = {}
    rows = read_table(path, "infant")
    infants = enrol(store, settings, filter(None, (row.cells["infant"] for row in rows)))
    for row in rows:
        columns = {name: cell for name, cell in row.cells.items() if cell}
        if not (name := columns.pop("infant", "")):
            raise UserError(f"{row.where} names no infant.")
        if (infant := infants.get(normalize_key(name))) is None:
            continue
        if infant in places:
            raise UserError(f"{row.where}: infant {name} already has a row ({places[infant]}).")
        places[infant] = row.where
        diagnosis = columns.pop("diagnosis", "") or columns.pop("label", "")
        said[infant] = [
            Statement(
                Subject(infant),
                class_id=label_map.class_of(diagnosis, row.where),
                excluded=diagnosis if label_map.excludes(diagnosis) else None,
                metadata=dump_metadata(columns),
            )
        ]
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
