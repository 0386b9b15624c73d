"""What the store holds that cannot be rebuilt, as plain values."""

import secrets
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["class", "regions", "unsure", "bad_audio", "skip", "invalid"]
# A reserve task is served only when the rest of the queue is done. Adjudication has a queue of its own.
Purpose = Literal["train", "test", "gold", "reserve", "adjudication"]


class Subject(NamedTuple):
    """What a task or a label is about: a span of a recording, or with no recording the infant."""

    infant: int
    recording: str | None = None
    start: int | None = None
    stop: int | None = None


class Region(NamedTuple):
    start: int  # samples from the start of the recording
    stop: int
    class_id: int


@dataclass(frozen=True)
class Task:
    subject: Subject
    purpose: Purpose
    round: int
    wanted: int = 1  # answers from different annotators
    is_doubted: bool = False
    proposal: tuple[Region, ...] | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(12))


@dataclass(frozen=True)
class Answer:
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
    subject: Subject
    class_id: int | None = None
    regions: tuple[Region, ...] | None = None
    source: str = ""  # the file that it was imported from; empty when it comes from answers
