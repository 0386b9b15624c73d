"""What Label Studio is sent: a project's labelling config, and each task with its sound."""

from collections.abc import Sequence
from typing import Any

from cryloop_labeling.studio import label_config
from cryloop_labeling.studio.client import MODEL_VERSION, Client
from cryloop_labeling.studio.excerpts import read_excerpt
from cryloop_labeling.studio.recovery import task_signature
from cryloop_platform.config.settings import Settings
from cryloop_platform.io import audio
from cryloop_platform.store import Store
from cryloop_platform.store.records import Task

_LAST = 10**6  # added to a reserve task's score, since the lowest score is served first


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
        payloads = []
        for place, task in enumerate(tasks, first):
            data: dict[str, Any] = {"task": task.key}
            if excerpt := excerpts.get(task.key):
                data["audio"] = addresses[excerpt.clip_file]
                data["context"] = addresses[excerpt.context_file]
                data["clip_span_s"] = excerpt.clip_span_s
            else:
                data["study_id"] = self.store.infants.get(task.subject.infant).name
            score = task.round + place / 10**5
            if task.purpose == "reserve":
                score += _LAST
            order = {
                "model_version": MODEL_VERSION,
                "score": score,
                "result": label_config.proposed_result(task, self.store.classes.names()),
            }
            meta = task_signature(self.store, task.key, task.subject)
            payloads.append({"data": data, "meta": meta, "predictions": [order]})
        return payloads
