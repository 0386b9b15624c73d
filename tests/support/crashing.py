"""A whole job, killed with SIGKILL and run again:

    python -m tests.support.crashing FOLDER MANIFEST KIND STRIDE SETTING...

It dies at every STRIDE-th point of its KIND:
- writes: wherever anything is committed, replaced or pushed, and at fixed moments. Label Studio's
  part is played by a file that, like the real one, takes a task twice if it is sent twice.
- requests: before and after each request to the real Label Studio, which the settings name.
- training: at the same writes while a network trains, and at fixed moments.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from cryloop import Project
from cryloop.demo import synthetic
from cryloop.report import publish  # noqa: F401
from cryloop.rounds import runner  # noqa: F401
from cryloop.workspace import embed  # noqa: F401
from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.server import TOKEN_VARIABLE, Access
from cryloop_platform.embedding import embedder  # noqa: F401
from cryloop_platform.embedding.encoders import whisper  # noqa: F401
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer
from cryloop_platform.system.files import file_hash
from cryloop_platform.training import resumable
from tests.support.labelling import annotate

ROUNDS = 3


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class Points:
    def __init__(self, fatal):
        self.fatal, self.passed = fatal, 0

    def __call__(self):
        self.passed += 1
        if str(self.passed) == self.fatal:
            die()

    def around(self, function):
        def guarded(*args, **options):
            self()
            result = function(*args, **options)
            self()
            return result

        return guarded


class FileStudio:
    def __init__(self, project, manifest, point):
        self.path = project.folder.parent / "queue.jsonl"
        self.project = project
        self.point = point
        self.truth = {
            file_hash(row.path): synthetic.CLASSES.index(row.label)
            for row in read_source(manifest)[0]
        }
        self.path.touch()

    def tasks(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def pull(self):
        """People answer a round's tasks once all of them have arrived."""
        self.point()
        there = dict(self.tasks())
        rounds = {task.key: task.round for task in self.project.store.tasks.all()}
        waiting = {number for key, number in rounds.items() if key not in there}
        return [
            Answer(key, "1", "anna", "class", self.truth[there[key]])
            for key in there
            if rounds[key] not in waiting
        ]

    def push(self, lacking):
        there = dict(self.tasks())
        for position, task in enumerate(task for task in lacking if task.key not in there):
            if position % 4 == 0:
                self.point()
            with self.path.open("a") as file:
                file.write(json.dumps([task.key, task.subject.recording]) + "\n")


class RealStudio:
    """People answer a round's tasks once all have arrived. Their requests are no points."""

    def __init__(self, project, manifest, point):
        access = Access(url := project.settings.studio.url, os.environ[TOKEN_VARIABLE], url)
        self.ours, self.theirs = (
            StudioAnnotator(Client(access), project.store, project.settings, "killed") for _ in "ab"
        )
        connection = self.ours.client.sdk._client_wrapper.httpx_client.httpx_client
        connection.send = point.around(connection.send)
        self.push = self.ours.push
        self.project = project
        self.truth = {file_hash(row.path): row.label for row in read_source(manifest)[0]}

    def _remote(self):
        main = self.theirs.projects().get("main")
        return (
            sorted(self.theirs.client.tasks(main["id"]), key=lambda task: task["id"])
            if main
            else []
        )

    def tasks(self):
        heard = {task.key: task.subject.recording for task in self.project.store.tasks.all()}
        return [(task["data"]["task"], heard[task["data"]["task"]]) for task in self._remote()]

    def pull(self):
        if len(there := self.tasks()) == len(self.project.store.tasks.all()):
            for task, (_, recording) in zip(self._remote(), there, strict=True):
                if not task["annotations"]:
                    annotate(self.theirs.client, task, self.truth[recording])
        return self.ours.pull()


def watch_writes(point):
    transaction = Store.transaction

    @contextmanager
    def watched(store):
        with transaction(store):
            yield
            point()
        point()

    Store.transaction = watched
    os.replace = point.around(os.replace)
    os.fsync = point.around(os.fsync)


def opened(folder, overrides):
    if not Project.exists(folder / "p"):
        Project.init(folder / "p", synthetic.CLASSES, overrides=overrides)
    return Project(folder / "p")


def training(folder, manifest, kind, point, overrides):
    (project := opened(folder, overrides)).ingest(manifest)
    resumable.SAVE_EVERY_S = 0
    watch_writes(point)
    if not project.store.rounds.all():
        project.train()
    assert not list(project.cache.glob("training/*.ckpt"))
    return {
        "queued": [],
        "weights": file_hash(project.round_folder({"round": 1}) / "weights.safetensors"),
    }


def rounds(folder, manifest, kind, point, overrides):
    if kind == "writes":
        watch_writes(point)
    (project := opened(folder, overrides)).ingest(manifest.parent / "audio", infant_from="folder")
    project.embed()
    studio = (FileStudio if kind == "writes" else RealStudio)(project, manifest, point)
    while len(project.store.rounds.all()) < ROUNDS or len(studio.tasks()) < len(
        project.store.tasks.all()
    ):
        project.round(studio)
    if len(project.store.rounds.all()) == ROUNDS:
        project.train(2)
    subjects = {task.key: task.subject for task in project.store.tasks.all()}
    return {
        "queued": [recording for _, recording in studio.tasks()],
        "answers": [
            (subjects[answer.task].recording, answer.class_id)
            for answer in project.store.answers.all()
        ],
        "rounds": [(record["labels"], record["pseudo"]) for record in project.store.rounds.all()],
    }


def job(folder, manifest, kind, fatal, overrides):
    if fatal.endswith("s"):
        threading.Timer(float(fatal[:-1]), die).start()
    point = Points(fatal)
    return (training if kind == "training" else rounds)(
        folder, manifest, kind, point, overrides
    ), point.passed


def forked(folder, *arguments):
    """In a child, which saves importing everything anew. Returns None if it was killed."""
    folder.mkdir(exist_ok=True)
    if not (child := os.fork()):
        try:
            (folder / "result.json").write_text(json.dumps(job(folder, *arguments)))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
    return None if was_killed else json.loads((folder / "result.json").read_text())


def main(folder, manifest, kind, stride, *overrides):
    def attempt(name, fatal):
        return forked(Path(folder, name), Path(manifest), kind, fatal, overrides)

    expected, points = attempt("unbroken", "never")
    moments = [f"{0.05 * n:.2f}s" for n in range(1, 25, int(stride))]
    kills = 0
    for fatal in [*map(str, range(1 + int(stride) // 2, points + 1, int(stride))), *moments]:
        if attempt(fatal, fatal) is None:
            kills += 1
            time.sleep(
                kind == "requests" and fatal.endswith("s")
            )  # a real restart takes longer than a request
            assert attempt(fatal, "never")[0] == expected, fatal
    print(json.dumps({"kills": kills, "points": points, "queued": len(expected["queued"])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
