"""Label Studio as an annotator. The store is the truth: what is missing there is made again."""

import functools
import itertools
from collections.abc import Mapping

from cryloop_labeling.studio.answers import read_answers
from cryloop_labeling.studio.client import IN_IMPORT_ORDER, Client
from cryloop_labeling.studio.payloads import Payloads
from cryloop_labeling.studio.reconcile import Reconciler
from cryloop_labeling.studio.recovery import adopt_orphans
from cryloop_labeling.studio.remote import RemoteProject, RemoteTask
from cryloop_labeling.studio.task_cache import TaskCache
from cryloop_platform.config.settings import Settings
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Task
from cryloop_platform.system.progress import warn

_TITLES = {"main": "Queue", "adjudication": "Adjudication"}  # by queue
_ADJUDICATOR = "Adjudicator: "  # starts the line from which `inside/roles.py` reads the address


class StudioAnnotator:
    """Puts tasks to the people in Label Studio, with one project there for each queue."""

    def __init__(self, client: Client, store: Store, settings: Settings, title: str) -> None:
        self.client = client
        self.store = store
        self.settings = settings
        self.title = title
        self._payloads = Payloads(client, store)
        self._caches: dict[int, TaskCache] = {}

    def projects(self) -> dict[str, RemoteProject]:
        """The Label Studio projects that exist, by queue."""
        with self.client.explained():
            found = self.client.projects()
        return {
            queue: project
            for project in found
            for queue in _TITLES
            if self._marker(queue) in (project["description"] or "")
        }

    def pull(self) -> list[Answer]:
        """Every answer that Label Studio has now. Tasks that the store has lost are taken back."""
        with self.client.explained():
            queues = {queue: self._tasks(project) for queue, project in self.projects().items()}
            members = self.client.members()
            lead = self.client.lead()
        if self.store.facts.lead != lead:
            self.store.facts.lead = lead
        adopt_orphans(self.store, queues)
        remote = list(itertools.chain(*queues.values()))
        return read_answers(self.store, self.settings, remote, members)

    def push(self, lacking: Mapping[Task, int]) -> None:
        """Has Label Studio serve these tasks, each for that many answers, and no others."""
        self.erase_forgotten()
        has_roles = self.client.has_roles()
        with self.client.explained():
            projects = self.projects()
            for queue in _TITLES:
                wanted = {task: n for task, n in lacking.items() if _queue_of(task) == queue}
                if queue in projects:
                    self._update(queue, projects[queue])
                    project, remote = projects[queue]["id"], self._tasks(projects[queue])
                elif wanted or queue == "main":
                    project, remote = self._create(queue), []
                else:
                    continue
                self._payloads.update_config(project, self.settings)
                build = functools.partial(self._payloads.build, project, settings=self.settings)
                Reconciler(self.client, self.store, project, has_roles).run(remote, wanted, build)

    def erase_forgotten(self) -> None:
        """Deletes the tasks of forgotten infants from Label Studio, with their sound.

        An account can delete only its own uploads, so the sound that is still served afterwards
        stays in the fact `excerpts_to_delete`, for the next call.
        """
        facts = self.store.facts
        if not (keys := facts.tasks_to_delete) and not facts.excerpts_to_delete:
            return
        with self.client.explained():
            for project in self.projects().values():
                copies = [copy for copy in self._tasks(project) if copy["data"].get("task") in keys]
                facts.excerpts_to_delete = sorted({*facts.excerpts_to_delete, *_sounds(copies)})
                for copy in copies:
                    self.client.delete_task(copy["id"])
                names = [address.rpartition("/")[2] for address in facts.excerpts_to_delete]
                self.client.delete_uploads(project["id"], [*keys, *names])
            facts.excerpts_to_delete = list(filter(self.client.may_serve, facts.excerpts_to_delete))
        if keys and facts.excerpts_to_delete:
            warn("Label Studio still serves a forgotten infant's sound. `cryloop forget` lists it.")
        with self.store.transaction():
            facts.tasks_to_delete = [key for key in facts.tasks_to_delete if key not in keys]

    def announce_adjudicator(self) -> None:
        """Tells the server who adjudicates now, without waiting for the next push."""
        with self.client.explained():
            for queue, project in self.projects().items():
                self._update(queue, project)

    def _marker(self, queue: str) -> str:
        """The line by which a project is found: ids are reused, and a new one may be lost."""
        return f"Kept by cryloop; leave this line as it is. [{self.store.facts.id} {queue}]"

    def _description(self, queue: str, present: str) -> str:
        lines = [line for line in present.splitlines() if not line.startswith(_ADJUDICATOR)]
        if queue == "adjudication" and (email := self.store.facts.adjudicator):
            lines.append(_ADJUDICATOR + email)
        return "\n".join(lines)

    def _create(self, queue: str) -> int:
        return self.client.create_project(
            f"{_TITLES[queue]}: {self.title}",
            self._description(queue, self._marker(queue)),
            self._payloads.config(self.settings),
            shows_proposals=self.settings.level == "region",
        )

    def _update(self, queue: str, project: RemoteProject) -> None:
        description = self._description(queue, project["description"] or "")
        if (project["description"], project["sampling"]) != (description, IN_IMPORT_ORDER):
            self.client.update_project(
                project["id"], description=description, sampling=IN_IMPORT_ORDER
            )

    def _tasks(self, project: RemoteProject) -> list[RemoteTask]:
        cache = self._caches.setdefault(project["id"], TaskCache(self.client, project["id"]))
        return cache.tasks(project["task_number"])


def _sounds(tasks: list[RemoteTask]) -> list[str]:
    """Returns the addresses of the uploads that these tasks play."""
    values = [str(value) for task in tasks for value in task["data"].values()]
    return [value for value in values if value.startswith("/data/upload/")]


def _queue_of(task: Task) -> str:
    return "adjudication" if task.purpose == "adjudication" else "main"
