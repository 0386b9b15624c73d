"""Making one Label Studio project serve exactly the tasks that lack answers.

A task usually has one copy there. It has more after an import that was sent twice, after an
invalid answer, and after a reserve task was moved back. One copy at most is open, and none that
holds an annotation is deleted. On cryloop's server neither is a task's last copy: a browser may
have kept an answer to it, for any length of time.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.remote import RemoteTask, origin_of
from cryloop_platform.store import Store
from cryloop_platform.store.records import Task

_IMPORT_AT_ONCE = 25  # tasks, whose sound is held in memory meanwhile
# The stock page sends its answer to a task's id, which SQLite may give to another clip once the
# task is deleted. So a task that may be on someone's screen stays, closed, for this long.
_ON_SCREEN_FOR = timedelta(days=1)
_MOST_SCREENS = 10  # so only this many tasks at the head of the reserve may be on one

BuildPayloads = Callable[[Sequence[Task], int], list[dict[str, Any]]]


class Reconciler:
    """One pass over one project. Every step can be repeated after a crash."""

    def __init__(self, client: Client, store: Store, project: int, has_roles: bool) -> None:
        self.client = client
        self.project = project
        self.has_roles = has_roles
        self.keys = store.tasks.keys()
        self.pulled = {(said.task, said.origin): said.verdict for said in store.answers.all()}

    def run(
        self, remote: Sequence[RemoteTask], lacking: Mapping[Task, int], build: BuildPayloads
    ) -> None:
        """Opens, closes and imports tasks.

        Args:
            remote: the tasks that the project has now.
            lacking: the tasks that it should serve, with how many answers each lacks.
            build: gives what to import for some tasks, and the place of the first in the queue.
        """
        served = self._keep_one_copy(remote, lacking)
        for task, copy in served.items():
            self._ask_for(copy, lacking[task])
        missing = [task for task in lacking if task not in served]
        missing.sort(key=lambda task: task.purpose == "reserve")
        ids = {task: copy["id"] for task, copy in served.items()}
        for first in range(0, len(missing), _IMPORT_AT_ONCE):
            tasks = missing[first : first + _IMPORT_AT_ONCE]
            ids |= self._import(tasks, build(tasks, first), lacking)
        if not self.has_roles:
            last_pick = max((n for task, n in ids.items() if task.purpose != "reserve"), default=0)
            self._move_reserve_behind(last_pick, served, lacking)

    def _keep_one_copy(
        self, remote: Sequence[RemoteTask], lacking: Mapping[Task, int]
    ) -> dict[Task, RemoteTask]:
        """Returns the copy to serve of each wanted task that has one, and retires all others.

        Label Studio never serves a task to someone who has answered it. So a copy with an invalid
        answer gives way to a new one.
        """
        copies: dict[str, list[RemoteTask]] = defaultdict(list)
        for copy in remote:
            if (key := copy["data"].get("task")) in self.keys:
                copies[key].append(copy)
        served = {}
        for task in lacking:
            if usable := [copy for copy in copies[task.key] if not self._has_invalid_answer(copy)]:
                served[task] = max(usable, key=lambda copy: (bool(copy["annotations"]), copy["id"]))
                copies[task.key].remove(served[task])
        served_keys = {task.key for task in served}
        for key, others in copies.items():
            for copy in others:
                self._retire(copy, is_replaced=key in served_keys)
        return served

    def _has_invalid_answer(self, copy: RemoteTask) -> bool:
        key = copy["data"]["task"]
        return any(self.pulled.get((key, origin_of(a))) == "invalid" for a in copy["annotations"])

    def _retire(self, copy: RemoteTask, is_replaced: bool) -> None:
        """Closes a copy, or deletes it if no answer can be on its way there."""
        age = datetime.now(UTC) - datetime.fromisoformat(copy["updated_at"])
        is_off_screen = copy["is_labeled"] and age > _ON_SCREEN_FOR
        may_go = is_replaced if self.has_roles else is_off_screen
        if may_go and not copy["annotations"]:
            self.client.delete_task(copy["id"])
        elif not copy["is_labeled"]:
            self.client.update_task(copy["id"], is_labeled=True)

    def _ask_for(self, copy: RemoteTask, count: int) -> None:
        """Has a copy take `count` answers beyond those that the store has seen."""
        given = [origin_of(a) for a in copy["annotations"] if not a["was_cancelled"]]
        overlap = count + sum((copy["data"]["task"], origin) in self.pulled for origin in given)
        is_done = len(given) >= overlap
        if (copy["overlap"], copy["is_labeled"]) != (overlap, is_done):
            self.client.update_task(copy["id"], overlap=overlap, is_labeled=is_done)

    def _import(
        self,
        tasks: Sequence[Task],
        payloads: Sequence[Mapping[str, Any]],
        lacking: Mapping[Task, int],
    ) -> dict[Task, int]:
        ids = dict(zip(tasks, self.client.import_tasks(self.project, payloads), strict=True))
        for task, task_id in ids.items():
            if lacking[task] > 1:  # an import ignores the overlap that it is given
                self.client.update_task(task_id, overlap=lacking[task])
        return ids

    def _move_reserve_behind(
        self, last_pick: int, served: Mapping[Task, RemoteTask], lacking: Mapping[Task, int]
    ) -> None:
        """Imports again the reserve tasks with ids below `last_pick`: a stock server goes by id."""
        ahead = {
            task: copy
            for task, copy in served.items()
            if task.purpose == "reserve" and copy["id"] < last_pick and not copy["annotations"]
        }
        if not ahead:
            return
        payloads = [{"data": copy["data"], "meta": copy["meta"]} for copy in ahead.values()]
        self._import(list(ahead), payloads, lacking)
        old = sorted(copy["id"] for copy in ahead.values())
        for task_id in old[:_MOST_SCREENS]:
            self.client.update_task(task_id, is_labeled=True)
        self.client.delete_tasks(self.project, old[_MOST_SCREENS:])
