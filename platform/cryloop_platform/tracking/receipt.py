"""How much of a run W&B has been given. It can only append rows, so none may go twice."""

import json
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from cryloop_platform.system.files import atomic_write
from cryloop_platform.tracking.run import Run

NO_ROW = -1


@dataclass
class Receipt:
    """What became of one run. Rows are named by their value of `ORDER`."""

    id: str  # of the run in W&B
    target: str  # W&B's entity and project
    sent: int = NO_ROW  # the last row that a server took
    synced: int = NO_ROW  # the last row of the offline runs that `wandb sync` has taken up
    segment: str | None = None  # the name of the latest offline run's folder
    segment_end: int = NO_ROW  # the last row in it
    sent_version: str = ""  # the hash of the run's file when a server last took all of it
    written_version: str = ""  # the same, for the latest offline run

    @classmethod
    def of(cls, run: Run, path: Path) -> Self:
        """Returns the receipt for the run whose file is `path`, or a blank one."""
        if (stored := path.with_suffix(".receipt")).exists():
            receipt = cls(**json.loads(stored.read_text()))
            if receipt.target == run.target:
                return receipt
        # Offline, nobody can ask which rows the old run has. A new one can safely take them all.
        is_unsure = run.may_exist and run.mode == "offline"
        return cls(new_id(run) if is_unsure else run.key, run.target)

    def save(self, path: Path) -> None:
        """Writes the receipt beside the run's file."""
        with atomic_write(path.with_suffix(".receipt")) as partial:
            partial.write_text(json.dumps(asdict(self)))


def new_id(run: Run) -> str:
    """Returns an id that the run has not had in W&B before."""
    return f"{run.key}-{secrets.token_hex(2)}"
