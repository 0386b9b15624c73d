"""Label Studio as an annotator. The store is the truth: whatever is missing there is made again."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from cryloop_labeling.consensus import answered_by_records
from cryloop_labeling.studio import label_config
from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.payloads import Payloads
from cryloop_labeling.studio.recovery import adopt_orphans
from cryloop_labeling.studio.task_cache import TaskCache
from cryloop_platform.config.settings import Settings
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Task

_QUEUES = {"main": "Queue", "adjudication": "Adjudication"}
_IMPORT_AT_ONCE = 25


class StudioAnnotator:
    def __init__(self, client: Client, store: Store, settings: Settings, title: str) -> None:
        self.client, self.store, self.settings, self.title = client, store, settings, title
        self._payloads = Payloads(client, store)
        self._mirrors: dict[int, TaskCache] = {}

    def _marker(self, queue: str) -> str:
        """Projects are found by this, since ids are reused and a reply with a new id may be lost."""
        return f"Kept by cryloop; leave this line as it is. [{self.store.facts.id} {queue}]"

    def projects(self) -> dict[str, dict[str, Any]]:
        """Those that exist, by queue, with their counts of tasks and answers."""
        with self.client.explained():
            found = self.client.projects()
        return {
            queue: project
            for project in found
            for queue in _QUEUES
            if self._marker(queue) in (project["description"] or "")
        }

    def _remote(self, project: int, count: int) -> list[dict[str, Any]]:
        return self._mirrors.setdefault(project, TaskCache(self.client, project)).tasks(count)

    def pull(self) -> list[Answer]:
        with self.client.explained():
            queues = {
                name: self._remote(found["id"], found["task_number"])
                for name, found in self.projects().items()
            }
            emails = self._emails()
        adopt_orphans(self.store, queues)
        tasks, class_ids = (
            {task.key: task for task in self.store.tasks.all()},
            self.store.classes.ids(),
        )
        return [
            self._answer(task, annotation, emails, class_ids)
            for found in itertools.chain(*queues.values())
            if (task := tasks.get(found["data"].get("task")))
            for annotation in found["annotations"]
        ]

    def _emails(self) -> dict[str, str]:
        """Remembered, because Label Studio no longer lists someone who was removed."""
        server = self.settings.studio.url or "home"
        known = self.store.facts.emails_at(server)
        if (
            emails := known | {str(user): email for user, email in self.client.emails().items()}
        ) != known:
            self.store.facts.set_emails_at(server, emails)
        return emails

    def _answer(
        self,
        task: Task,
        annotation: Mapping[str, Any],
        emails: Mapping[str, str],
        class_ids: Mapping[str, int],
    ) -> Answer:
        author = annotation["completed_by"]
        author = author["id"] if isinstance(author, dict) else author
        annotator, editor = (
            emails.get(str(user), f"user {user}")
            for user in (author, annotation.get("updated_by") or author)
        )
        verdict, class_id, regions = label_config.read_result(
            annotation["result"] or [], task, self.settings.level, class_ids
        )
        if annotation["was_cancelled"]:
            verdict, class_id, regions = "skip", None, None
        elif annotation.get("parent_prediction") and annotation["lead_time"] is None:
            verdict, class_id, regions = (
                "invalid",
                None,
                None,
            )  # a proposal copied in bulk, which nobody heard
        origin = f"{annotation['id']} {annotation['created_at']}"
        was_proposed = bool(task.proposal)
        return Answer(
            task.key,
            origin,
            annotator,
            verdict,
            class_id,
            regions,
            was_proposed,
            editor,
            annotation["lead_time"],
            annotation["updated_at"],
        )

    def push(self, lacking: Mapping[Task, int]) -> None:
        with self.client.explained():
            projects = self.projects()
            unwanted = self.store.facts.tasks_to_delete
            for queue in _QUEUES:
                wanted = {
                    task: n
                    for task, n in lacking.items()
                    if (task.purpose == "adjudication") == (queue == "adjudication")
                }
                if wanted or queue in projects or queue == "main":
                    self._reconcile(
                        self._project(queue, projects),
                        projects.get(queue, {}).get("task_number", 0),
                        wanted,
                        unwanted,
                    )
            if unwanted:
                self.store.facts.tasks_to_delete = [
                    key for key in self.store.facts.tasks_to_delete if key not in unwanted
                ]

    def _project(self, queue: str, projects: Mapping[str, Mapping[str, Any]]) -> int:
        if queue in projects:
            return projects[queue]["id"]
        title = f"{_QUEUES[queue]}: {self.title}"
        config = self._payloads.config(self.settings)
        project = self.client.create_project(
            title, self._marker(queue), config, self.settings.level == "region"
        )
        return project

    def _without_twins(self, tasks: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """By key. An import that was given up on may still go through after it was sent again."""
        kept: dict[str, dict[str, Any]] = {}
        for task in sorted(tasks, key=lambda task: not task["annotations"]):
            key = task["data"].get("task")
            if key and kept.setdefault(key, task) is not task and not task["annotations"]:
                self.client.delete_task(task["id"])
        return kept

    def _reconcile(
        self, project: int, size: int, lacking: Mapping[Task, int], unwanted: Sequence[str]
    ) -> None:
        remote = self._without_twins(self._remote(project, size))
        if unwanted:
            for key in remote.keys() & set(unwanted):
                self.client.delete_task(remote[key]["id"])
            self.client.delete_uploads(project, unwanted)
        for key in (
            remote.keys() & answered_by_records(self.store.tasks.all(), self.store.labels.current())
        ) - set(unwanted):
            if not remote[key]["annotations"] and key not in {task.key for task in lacking}:
                self.client.delete_task(remote[key]["id"])
        self._payloads.update_config(project, self.settings)
        pulled = {(answer.task, answer.origin) for answer in self.store.answers.all()}
        for task, count in lacking.items():
            if found := remote.get(task.key):
                # An answer that came in since the last pull is one of those lacking.
                seen = sum(
                    not a["was_cancelled"] and (task.key, f"{a['id']} {a['created_at']}") in pulled
                    for a in found["annotations"]
                )
                if found["overlap"] < seen + count:
                    self.client.reopen(found["id"], seen + count)
        missing = [task for task in lacking if task.key not in remote]
        for first in range(0, len(missing), _IMPORT_AT_ONCE):
            tasks = missing[first : first + _IMPORT_AT_ONCE]
            for task, task_id in zip(
                tasks,
                self.client.import_tasks(
                    project, self._payloads.build(project, tasks, first, self.settings)
                ),
                strict=True,
            ):
                if lacking[task] > 1:
                    self.client.reopen(
                        task_id, lacking[task]
                    )  # an import ignores the overlap that it is given
