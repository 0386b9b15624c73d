"""All that one W&B run is given, and the outbox where it waits."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from cryloop_platform.system.files import atomic_write, remove

Mode = Literal["offline", "online", "disabled"]
Row = dict[str, Any]
FOLDER = "wandb"  # in a project or a study, for the outbox and the offline runs
ORDER = "order"  # a column that rises from row to row, and so tells which rows W&B has


class Artifact(TypedDict):
    """A versioned entry in W&B: facts, with the files of a folder if one is named."""

    name: str
    type: str
    metadata: dict[str, Any]
    folder: str | None
    stamp: str | None  # of the folder, which is left out if it has been replaced since


@dataclass
class Run:
    """One run, whole. Saving it again under the same key brings the same W&B run up to date."""

    key: str
    name: str
    job_type: str
    group: str | None
    mode: Mode
    entity: str | None
    project: str
    config: dict[str, Any]
    axes: dict[str, str] = field(default_factory=dict)  # pattern of columns -> their x-axis
    rows: list[Row] = field(default_factory=list)
    summary: Row = field(default_factory=dict)
    pictures: dict[str, str] = field(default_factory=dict)  # PNG in base64, by name
    artifacts: list[Artifact] = field(default_factory=list)
    state: Literal["running", "finished", "failed"] = "finished"
    may_exist: bool = False  # W&B may have its first rows, from an outbox that has been lost

    @property
    def target(self) -> str:
        """The entity and the project in W&B."""
        return f"{self.entity or ''}/{self.project}"

    def add(self, row: Row) -> None:
        """Appends a row, less its empty cells. It may bring its own value for `ORDER`."""
        cells = {name: value for name, value in row.items() if value is not None}
        least = self.rows[-1][ORDER] + 1 if self.rows else 0
        self.rows.append(cells | {ORDER: max(cells.get(ORDER, 0), least)})

    def show(self, pictures: Mapping[str, bytes]) -> None:
        """Sets the pictures, given as PNG by name."""
        self.pictures = {name: base64.b64encode(png).decode() for name, png in pictures.items()}

    def rows_after(self, order: int) -> list[Row]:
        """Returns the rows that follow the one with this value of `ORDER`."""
        return [row for row in self.rows if row[ORDER] > order]

    def save(self, path: Path) -> None:
        """Writes the run, so that a reader sees either the old version or the new."""
        with atomic_write(path) as partial:
            partial.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what `save` wrote."""
        return cls(**json.loads(path.read_text()))


def path_in_outbox(folder: Path, key: str) -> Path:
    """Returns where a run waits, below the folder that holds a project's or a study's runs."""
    return folder / "outbox" / f"{key}.run"


def runs_in_outbox(folder: Path) -> list[Path]:
    """Returns the file of every run below `folder`, whether W&B has it yet or not."""
    return sorted(folder.glob("outbox/[!.]*.run"))


def discard(folder: Path, job_type: str) -> None:
    """Deletes all runs of one kind from the outbox, with their offline versions."""
    for pattern in (f"outbox/{job_type}-*", f"offline-run-{job_type}-*"):
        for path in folder.glob(pattern):
            remove(path)
