"""A copy of one Label Studio project's tasks, kept fresh by asking only for what changed."""

import time
from datetime import datetime, timedelta
from typing import Any

from cryloop_labeling.studio.client import Client

_OVERLAP = timedelta(
    seconds=10
)  # a change may be committed a moment after the time that it carries
_WHOLE_EVERY_S = 900


class TaskCache:
    """Listing weeks of tasks takes longer than answering a batch."""

    def __init__(self, client: Client, project: int) -> None:
        self.client, self.project = client, project
        self._tasks: dict[object, dict[str, Any]] = {}
        self._whole_at = 0.0

    def tasks(self, count: int) -> list[dict[str, Any]]:
        """`count` is how many the project has. A deletion shows in nothing else."""
        if self._tasks and time.monotonic() - self._whole_at < _WHOLE_EVERY_S:
            latest = max(
                datetime.fromisoformat(task["updated_at"]) for task in self._tasks.values()
            )
            self._tasks |= self._fetched(latest - _OVERLAP)
            if len(self._tasks) == count:
                return list(self._tasks.values())
        self._tasks = self._fetched(None)
        self._whole_at = time.monotonic()
        return list(self._tasks.values())

    def _fetched(self, since: datetime | None) -> dict[object, dict[str, Any]]:
        # SQLite gives a deleted task's id to the next one.
        return {
            (task["id"], task["data"].get("task")): task
            for task in self.client.tasks(self.project, since)
        }
