"""What an ingest did."""

from dataclasses import dataclass, field

from cryloop_platform.ingest.repeats import Repeat
from cryloop_platform.ingest.sources import Skipped


@dataclass
class Withdrawn:
    """What the project held before an ingest, and holds no longer."""

    recordings: int = 0
    clips: int = 0
    labels: int = 0


@dataclass(frozen=True)
class Reassigned:
    """Recordings that a source now gives to another infant."""

    old: str
    new: str
    recordings: int


@dataclass
class Ingested:
    """The counts and lists that `ingest` reports."""

    added: int = 0  # new recordings
    clips: int = 0  # new clips
    labels: int = 0  # new labels
    changed: int = 0  # labels that now have another class, or other regions
    moved: int = 0  # recordings found in a new place
    withdrawn: Withdrawn = field(default_factory=Withdrawn)
    reassigned: list[Reassigned] = field(default_factory=list)
    repeats: list[Repeat] = field(default_factory=list)  # those that this ingest found
    duplicate_ids: list[tuple[str, str]] = field(default_factory=list)  # with identical audio
    models_marked: list[int] = field(default_factory=list)  # rounds that it showed to be tainted
    # Each label that was changed or withdrawn, and each infant who left the cohort or came back.
    changes: list[Skipped] = field(default_factory=list)
    remarks: list[Skipped] = field(default_factory=list)  # about what was taken in
    skipped: list[Skipped] = field(default_factory=list)  # what was not
    conflicts: list[Skipped] = field(default_factory=list)  # those of `skipped` that are labels

    def skip(self, path: object, reason: str) -> None:
        """Notes that a file, or something in it, was not taken in."""
        self.skipped.append(Skipped(str(path), reason))

    def conflict(self, path: object, reason: str) -> None:
        """Notes a label that another contradicts. Its audio was taken in."""
        self.skip(path, reason)
        self.conflicts.append(self.skipped[-1])

    def remark(self, path: object, reason: str) -> None:
        """Notes something that the user should know about a file that was taken in."""
        self.remarks.append(Skipped(str(path), reason))
