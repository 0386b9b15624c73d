"""Whoever answers tasks: Label Studio's users, known labels, or nobody."""

from collections.abc import Mapping
from typing import Protocol

from cryloop_platform.store.records import Answer, Task


class Annotator(Protocol):
    def pull(self) -> list[Answer]:
        """Every answer that there is now, edits included."""

    def push(self, lacking: Mapping[Task, int]) -> None:
        """Sees that each task is queued once, for the number of answers that it still lacks."""
