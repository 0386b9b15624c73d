"""What Label Studio is sent: a project's labelling config, and each task with its sound."""

from collections.abc import Mapping, Sequence
from typing import Any

from cryloop_labeling.studio import label_config
from cryloop_labeling.studio.client import MODEL_VERSION, Client
from cryloop_labeling.studio.excerpts import Excerpt, read_excerpt
from cryloop_labeling.studio.recovery import task_signature
from cryloop_platform.config.settings import Settings
from cryloop_platform.io import audio
from cryloop_platform.store import Store
from cryloop_platform.store.records import Task

_LAST = 10**6  # added to a reserve task's score, since the lowest score is served first
_MOST_PLACES = 10**5  # more tasks than any round queues


def queue_link(client: Client, project: int) -> str:
    """The address at which annotators work on a project.

    A stock server keeps the order of tasks only behind the button "Label All Tasks".
    """
    path = f"cryloop/{project}/" if client.has_roles() else f"projects/{project}/data"
    return f"{client.access.public_url}/{path}"


class Payloads:
    """Keeps each project's config up to date, and turns tasks into what Label Studio imports."""

    def __init__(self, client: Client, store: Store) -> None:
        self.client = client
        self.store = store
        self._configs: dict[int, str] = {}

    def config(self, settings: Settings, with_context: bool = False) -> str:
        """The labelling config for the present classes."""
        classes = self.store.classes
        return label_config.labelling_config(settings, classes.names(), classes.ids(), with_context)

    def update_config(self, project: int, settings: Settings) -> None:
        """Sends the config, unless this object has sent the same before."""
        context = settings.studio.context_s * audio.RATE
        has_short_clips = settings.level == "clip" and self.store.clips.any_shorter_than(context)
        self._send_config(project, self.config(settings, has_short_clips))

    def _send_config(self, project: int, config: str) -> None:
        if self._configs.get(project) != config:
            self.client.update_config(project, config)
            self._configs[project] = config

    def build(
        self, project: int, tasks: Sequence[Task], first: int, settings: Settings
    ) -> list[dict[str, Any]]:
        """Uploads the tasks' sound, and returns them ready for import.

        A task shows its sound under an opaque name, or a study id. Its score is only its place in
        the queue, counted from `first`.
        """
        context_s = settings.studio.context_s if settings.level == "clip" else 0
        excerpts = {
            task.key: excerpt
            for task in tasks
            if (excerpt := read_excerpt(self.store, task, context_s))
        }
        files = {name: wav for excerpt in excerpts.values() for name, wav in excerpt.files.items()}
        # Label Studio takes no upload while its page has two players.
        self._send_config(project, self.config(settings))
        addresses = self.client.upload(project, files) if files else {}
        self.update_config(project, settings)
        has_roles = self.client.has_roles()
        payloads = []
        for place, task in enumerate(tasks, first):
            prediction: dict[str, Any] = {
                "model_version": MODEL_VERSION,
                "result": label_config.proposed_result(task, self.store.classes.names()),
            }
            if has_roles:  # a stock server goes by id, and would show the score as a percentage
                prediction["score"] = _score(task, place)
            payloads.append(
                {
                    "data": self._data(task, excerpts.get(task.key), addresses),
                    "meta": task_signature(self.store, task.key, task.subject),
                    "predictions": [prediction],
                }
            )
        return payloads

    def _data(
        self, task: Task, excerpt: Excerpt | None, addresses: Mapping[str, str]
    ) -> dict[str, Any]:
        if excerpt is None:
            return {"task": task.key, "study_id": self.store.infants.get(task.subject.infant).name}
        return {
            "task": task.key,
            "audio": addresses[excerpt.clip_file],
            "context": addresses[excerpt.context_file],
            "clip_span_s": excerpt.clip_span_s,
        }


def _score(task: Task, place: int) -> float:
    """What cryloop's page serves tasks by, lowest first: the round, then the place within it."""
    score = task.round + place / _MOST_PLACES
    return score + _LAST if task.purpose == "reserve" else score
