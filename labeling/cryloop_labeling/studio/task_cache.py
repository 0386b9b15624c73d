"""A copy of one Label Studio project's tasks, kept fresh by asking only for what changed."""

import time
from datetime import datetime, timedelta

from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.remote import RemoteTask

_OVERLAP = timedelta(seconds=10)  # a change may be committed a moment after the time it carries
_WHOLE_EVERY_S = 900  # everything is listed anew this often, in case a change was missed


class TaskCache:
    """Holds a project's tasks, since listing weeks of them takes longer than answering a batch."""

    def __init__(self, client: Client, project: int) -> None:
        self.client = client
        self.project = project
        self._tasks: dict[object, RemoteTask] = {}
        self._whole_at = 0.0

    def tasks(self, count: int) -> list[RemoteTask]:
        """The project's tasks now. `count` is how many it has: a deletion shows in nothing else."""
        if self._tasks and time.monotonic() - self._whole_at < _WHOLE_EVERY_S:
            times = [datetime.fromisoformat(task["updated_at"]) for task in self._tasks.values()]
            self._tasks |= self._fetch(max(times) - _OVERLAP)
            if len(self._tasks) == count:
                return list(self._tasks.values())
        self._tasks = self._fetch(None)
        self._whole_at = time.monotonic()
        return list(self._tasks.values())

    def _fetch(self, since: datetime | None) -> dict[object, RemoteTask]:
        # SQLite gives a deleted task's id to the next one.
        return {
            (task["id"], task["data"].get("task")): task
            for task in self.client.tasks(self.project, since)
        }
