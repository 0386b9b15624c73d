"""`ingest` on a project."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace
from cryloop.workspace.infants import infant_rows
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.annotation_files import AnnotationFiles
from cryloop_platform.ingest.infant_table import (
    InfantRow,
    infant_table_rows,
    read_infant_table,
    unmatched,
)
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.pipeline import Ingest, replace_source
from cryloop_platform.ingest.precedence import IS_EXPORT
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Row, Skipped, is_manifest, read_source
from cryloop_platform.ingest.succession import ADDS_ONLY
from cryloop_platform.io.tables import Columns, headers_of
from cryloop_platform.io.tables.frames import Table
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Topic
from cryloop_platform.system.progress import track

# The fields of `Source` that say nothing about how its own rows are read.
_NOT_OPTIONS = ("path", "split", "infants", "annotations", "adds_only")


@dataclass(frozen=True)
class Source:
    """Where recordings come from, and how to read them. The fields are `ingest`'s options."""

    path: Table | None
    infant_from: str | None = None
    label_from: str | None = None
    split: str | None = None
    infants: Table | None = None
    annotations: Path | None = None
    only: Sequence[str] = ()
    adds_only: bool = False  # for a manifest that a program writes anew for each new file
    columns: Columns = field(default_factory=dict)  # the tables' own headers
    tiers: Sequence[str] = ()

    def rows(self, remarks: list[Skipped] | None = None) -> tuple[list[Row], list[Skipped]]:
        """Returns the source's rows, and the files in a folder that give none.

        `remarks` gets an entry for each part of a manifest that was not read.
        """
        if self.split not in (None, "train", "test"):
            raise UserError(f"--split is train or test, not {self.split!r}.")
        if not self.path:
            return [], []
        columns, _ = self._columns_by_table()
        rows, skipped = read_source(self.path, self.infant_from, self.label_from, columns, remarks)
        if not self.split:
            return rows, skipped
        for row in rows:
            if row.split not in ("", self.split):
                raise UserError(
                    f"{row.where} is in the {row.split} split, "
                    f"which --split {self.split} contradicts."
                )
        return [replace(row, split=self.split) for row in rows], skipped

    def infant_rows(self, remarks: list[Skipped] | None = None) -> list[InfantRow]:
        """Returns the rows of the table of infants, if there is one."""
        if not self.infants:
            return []
        _, columns = self._columns_by_table()
        return infant_table_rows(self.infants, columns, [] if remarks is None else remarks)

    def _columns_by_table(self) -> tuple[Columns, Columns]:
        """Returns those of `columns` that the manifest has, and those that the table has."""
        if not self.columns or not self.infants:
            return self.columns, {}
        if not self.path or not is_manifest(self.path):
            return {}, self.columns
        in_manifest = headers_of(self.path, self.columns)
        in_table = headers_of(self.infants, self.columns) | {"diagnosis"}
        for_manifest = (in_manifest | (self.columns.keys() - in_table)) - {"diagnosis"}
        return (
            {name: header for name, header in self.columns.items() if name in for_manifest},
            {name: header for name, header in self.columns.items() if name in in_table},
        )

    def reading_options(self) -> dict[str, Any]:
        """Returns the options that decide what the source's rows say."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_OPTIONS}

    def stored_options(self, store: Store) -> dict[str, Any]:
        """Returns how the source was last read, which is nothing for a new one."""
        stored = self.path and store.sources.find("recordings", self.path.resolve())
        return stored.options if stored else {}

    def as_last_read(self, store: Store) -> Self:
        """Returns the source with the options of its last ingest, where it gives none itself."""
        stored = self.stored_options(store).get("reading", {})
        return replace(self, **{k: v for k, v in stored.items() if not getattr(self, k)})


class IngestJob:
    """An ingest that has passed its checks. One that is refused leaves the project as it was."""

    def __init__(self, workspace: Workspace, source: Source) -> None:
        if not source.path and not source.infants:
            raise UserError(
                "Name a manifest or a folder to ingest, or a table of infants with --infants."
            )
        self.store = store = workspace.store
        settings = workspace.settings
        self.source = source
        remarks: list[Skipped] = []
        self.rows, skipped = source.rows(remarks)
        infant_table = source.infant_rows(remarks)
        self.files = len({row.path for row in self.rows})
        self.ingested = Ingested(skipped=skipped, remarks=remarks)
        self.in_table: set[Topic] | None = None
        self.ingest: Ingest | None = None
        if source.path:
            options: dict[str, Any] = {
                "reading": source.reading_options(),
                ADDS_ONLY: source.adds_only,
                IS_EXPORT: label_files.is_export(workspace, source.path.resolve()),
            }
            options |= self._annotation_places()
            self.ingest = Ingest(
                store,
                settings,
                source.path.resolve(),
                options,
                LabelMap(store, settings.cohort, source.only),
                self._annotation_files(options["folders"], options["beside"]),
                self.ingested,
            )
        with store.transaction():
            if source.infants:
                label_map = LabelMap(store, settings.cohort, source.only)
                said = read_infant_table(store, settings, infant_table, label_map)
                reconciler = Reconciler(store, settings.clips, self.ingested)
                table = source.infants.resolve()
                replace_source(reconciler, "infants", table, said, label_map.meanings)
                self.in_table = set(said)
            if self.ingest:
                self.ingest.begin(self.rows)

    def steps(self) -> Iterator[int]:
        """Yields the number of files done, each time that more are safely in."""
        if self.ingest:
            yield from self.ingest.run()
        self.store.ledger.save()  # only now, since a split that was just drawn may yet give way
        self._name_labels_against_diagnoses()

    def shares_read(self) -> Iterator[float]:
        """Yields `steps` as shares of the files. The last is 1."""
        total = len(self.ingest.files) if self.ingest else 0
        return (done / total if total else 1.0 for done in self.steps())

    def result(self) -> dict[str, Any]:
        """Returns what `ingest --json` prints."""
        result = asdict(self.ingested)
        named = set(self.ingest.infants.values()) if self.ingest else set()
        rows = infant_rows(self.store, [i for i in self.store.infants.all() if i.id in named])
        result["infants"] = [row for row in rows if row["recordings"]]
        if self.in_table is not None:
            result["unmatched"] = unmatched(self.store, self.in_table)
        return result

    def _annotation_places(self) -> dict[str, Any]:
        """Returns where to look for annotation files: where the user says, then where before.

        An annotation file owns its labels, so leaving out the option must not withdraw them.
        """
        given, stored = self.source.annotations, self.source.stored_options(self.store)
        if given and not given.is_dir():
            raise UserError(f"There is no folder {given}.")
        first = [str(given.resolve())] if given else []
        earlier = [folder for folder in stored.get("folders", []) if folder not in first]
        for folder in earlier:
            is_there = Path(folder).is_dir()
            fate = "its annotation files count as before" if is_there else "it is gone"
            if is_there or not given:
                self.ingested.remark(folder, f"was given as --annotations earlier, and {fate}")
        if given:
            earlier = [folder for folder in earlier if Path(folder).is_dir()]
        return {"folders": first + earlier, "beside": not given or stored.get("beside", False)}

    def _annotation_files(self, folders: list[str], looks_beside: bool) -> AnnotationFiles:
        recordings = {row.path: row.infant for row in self.rows}
        files = AnnotationFiles(
            recordings, list(map(Path, folders)), looks_beside, self.source.tiers
        )
        for path in files.unmatched():
            if self.source.path and path.resolve() != self.source.path.resolve():
                self.ingested.remark(path, "annotates no recording of this source")
        return files

    def _name_labels_against_diagnoses(self) -> None:
        store = self.store
        own = {path.resolve() for path in (self.source.path, self.source.infants) if path}
        for infant, table_id, source_id in store.labels.against_diagnoses():
            table, source = store.sources.get(table_id).path, store.sources.get(source_id).path
            if table in own or source in own:
                self.ingested.conflict(
                    f"infant {store.infants.get(infant).name}",
                    f"the diagnosis in {table} differs from labels in {source}, "
                    "which count for their own clips",
                )


def ingest(workspace: Workspace, source: Source) -> dict[str, Any]:
    """Makes a project agree with a source, and returns what `ingest --json` prints."""
    job = IngestJob(workspace, source)

    def each_file() -> Iterator[int]:
        done = 0
        for reached in job.steps():
            yield from range(done, reached)
            done = reached

    for _ in track(each_file(), "Reading files", job.files):
        pass
    return job.result()
