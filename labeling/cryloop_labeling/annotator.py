"""Whoever answers tasks: Label Studio's users, known labels, or nobody."""

from collections.abc import Mapping
from typing import Protocol

from cryloop_platform.store.records import Answer, Task


class Annotator(Protocol):
    """What a round needs of whoever answers its tasks."""

    def pull(self) -> list[Answer]:
        """Every answer that there is now, edits included."""

    def push(self, lacking: Mapping[Task, int]) -> None:
        """Queues each task once, for the number of answers that it lacks, and withdraws others."""
