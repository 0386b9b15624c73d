"""`ingest` on a project."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cryloop.workspace.core import Workspace
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.infants import import_infant_table, unmatched
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.pipeline import Ingest
from cryloop_platform.ingest.sources import Row, Skipped, read_source
from cryloop_platform.io.annotations import Finder
from cryloop_platform.system.progress import track


@dataclass(frozen=True)
class Source:
    """Where recordings come from, and how to read them."""

    path: Path | None
    infant_from: str | None = None
    label_from: str | None = None
    split: str | None = None
    infants: Path | None = None
    annotations: Path | None = None
    only: Sequence[str] = ()

    def rows(self) -> tuple[list[Row], list[Skipped]]:
        if self.split not in (None, "train", "test"):
            raise UserError(f"--split is train or test, not {self.split!r}.")
        rows, skipped = (
            read_source(self.path, self.infant_from, self.label_from) if self.path else ([], [])
        )
        if self.split and (
            other := next((row for row in rows if row.split not in ("", self.split)), None)
        ):
            raise UserError(
                f"{other.where} is in the {other.split} split, which --split {self.split} contradicts."
            )
        return [replace(row, split=self.split) for row in rows] if self.split else rows, skipped

    @property
    def name(self) -> str:
        """With its folder, since every corpus has a manifest.csv."""
        return "/".join(self.path.resolve().parts[-2:]) if self.path else ""


class IngestJob:
    def __init__(self, workspace: Workspace, source: Source) -> None:
        if not source.path and not source.infants:
            raise UserError(
                "Name a manifest or a folder to ingest, or a table of infants with --infants."
            )
        self.store = workspace.store
        (self.rows, self.skipped) = source.rows()
        self.files = len({row.path for row in self.rows})
        label_map = LabelMap(workspace.store, workspace.settings.cohort, source.only)
        imported = self.store.labels.count()
        self.in_table = (
            import_infant_table(workspace.store, source.infants, label_map)
            if source.infants
            else None
        )
        self.ingest = Ingest(
            workspace.store, workspace.settings, source.name, label_map, Finder(source.annotations)
        )
        self.ingest.result.labels = self.store.labels.count() - imported

    def steps(self) -> Iterator[int]:
        """Yields the number of files done, each time that more are safely in."""
        return self.ingest.run(self.rows)

    def result(self) -> dict[str, Any]:
        result = asdict(
            replace(self.ingest.result, skipped=self.skipped + self.ingest.result.skipped)
        )
        return (
            result
            if self.in_table is None
            else result | {"unmatched": unmatched(self.store, self.in_table)}
        )


def ingest(workspace: Workspace, source: Source) -> dict[str, Any]:
    job = IngestJob(workspace, source)

    def each_file() -> Iterator[int]:
        done = 0
        for reached in job.steps():
            yield from range(done, reached)
            done = reached

    for _ in track(each_file(), "Reading files", job.files):
        pass
    return job.result()
