"""What the store holds that cannot be rebuilt, as plain values."""

import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from cryloop_platform.errors import UserError
from cryloop_platform.system.files import file_hash, file_stamp

# "no_label" says of an infant that the records hold another diagnosis, or none.
Verdict = Literal["class", "regions", "unsure", "bad_audio", "no_label", "skip", "invalid"]
# A reserve task is served when the rest of the queue is done. Adjudication has its own queue.
Purpose = Literal["train", "test", "gold", "reserve", "adjudication"]


class Infant(NamedTuple):
    """Who was recorded."""

    id: int
    name: str
    split: str | None  # train or test; none until the first recording
    metadata: dict[str, str]
    excluded: str | None  # the diagnosis that leaves the infant out of the study


class Recording(NamedTuple):
    """One audio file, known by the hash of its content."""

    hash: str
    path: Path
    stamp: str  # size and time of change: an untouched file is not read again
    source: str
    samples: int  # at 16 kHz
    codec: str
    sample_rate: int  # the file's own
    infant: int
    id: int = 0  # given by the store

    def is_in_place(self) -> bool:
        """Returns whether the file at `path` is still this recording."""
        return self.path.is_file() and (
            file_stamp(self.path) == self.stamp or file_hash(self.path) == self.hash
        )

    def checked_path(self) -> Path:
        """Returns `path`, or raises a `UserError` if the file has gone or changed."""
        if not self.is_in_place():
            raise UserError(
                f"{self.path} has gone or changed. Run `cryloop ingest` on its source again, "
                "or on its new place if it moved: no label is lost."
            )
        return self.path


class Subject(NamedTuple):
    """What a task or a label is about: a span of a recording, or with no recording the infant."""

    infant: int
    recording: str | None = None
    start: int | None = None
    stop: int | None = None

    @property
    def span(self) -> tuple[int, int]:
        """The start and the stop in samples, which are 0 for an infant."""
        return self.start or 0, self.stop or 0


class Region(NamedTuple):
    """A marked span of one class."""

    start: int  # samples from the start of the recording
    stop: int
    class_id: int


def dump_regions(regions: tuple[Region, ...] | None) -> str | None:
    """Returns regions as a column holds them."""
    return None if regions is None else json.dumps(regions)


def load_regions(text: str | None) -> tuple[Region, ...] | None:
    """Returns the regions that `dump_regions` stored."""
    return None if text is None else tuple(Region(*region) for region in json.loads(text))


@dataclass(frozen=True)
class Task:
    """A question put to annotators."""

    subject: Subject
    purpose: Purpose
    round: int
    wanted: int = 1  # answers from different annotators
    is_doubted: bool = False
    proposal: tuple[Region, ...] | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(12))


@dataclass(frozen=True)
class Answer:
    """What one annotator said about one task. Revisions of an answer share an `origin`."""

    task: str
    origin: str
    annotator: str
    verdict: Verdict
    class_id: int | None = None
    regions: tuple[Region, ...] | None = None
    was_proposed: bool = False
    editor: str = field(default="", compare=False)
    seconds: float | None = field(default=None, compare=False)
    answered_at: str = field(default="", compare=False)


@dataclass(frozen=True)
class Label:
    """A subject's class or, with `regions`, all that lies in the span that was reviewed."""

    subject: Subject
    class_id: int | None = None
    regions: tuple[Region, ...] | None = None
    source: str = ""  # the file that it was imported from; empty when it comes from answers
