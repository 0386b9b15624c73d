"""What a manifest or a folder says about each file."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """A file, or a span of one, with its infant."""

    where: str  # for messages
    path: Path
    infant: str
    label: str = ""
    split: str = ""
    span_s: tuple[float, float] | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    is_id_a_path: bool = False  # from the rule "file", so its spelling is nobody's mistake


@dataclass(frozen=True)
class Skipped:
    """A file, or a part of one, that was not read."""

    path: str
    reason: str
