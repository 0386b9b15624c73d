"""A whole job, killed with SIGKILL and run again: `python crashing.py FOLDER MANIFEST STRIDE SETTING...`

It dies at every STRIDE-th point at which anything is committed, replaced or pushed, and at fixed moments.
Label Studio's part is played by a file that, like the real one, takes a task twice if it is sent twice.
"""

import json
import os
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from cryloop import Project, synthetic
from cryloop.caching import embed  # noqa: F401
from cryloop.rounds import stored  # noqa: F401
from cryloop_platform import embedder, encoders  # noqa: F401
from cryloop_platform.corpus import file_hash
from cryloop_platform.intake.sources import read_source
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer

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
        self.path, self.project, self.point = project.folder.parent / "queue.jsonl", project, point
        self.truth = {file_hash(row.path): synthetic.CLASSES.index(row.label) for row in read_source(manifest)[0]}
        self.path.touch()

    def tasks(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def pull(self):
        """People answer a round's tasks once all of them have arrived."""
        self.point()
        there, rounds = dict(self.tasks()), {task.key: task.round for task in self.project.store.tasks()}
        waiting = {number for key, number in rounds.items() if key not in there}
        return [
            Answer(key, "1", "anna", "class", self.truth[there[key]]) for key in there if rounds[key] not in waiting
        ]

    def push(self, lacking):
        there = dict(self.tasks())
        for position, task in enumerate(task for task in lacking if task.key not in there):
            if position % 4 == 0:
                self.point()
            with self.path.open("a") as file:
                file.write(json.dumps([task.key, task.subject.recording]) + "\n")


def job(folder, manifest, fatal, overrides):
    point, transaction = Points(fatal), Store.transaction

    @contextmanager
    def watched(store):
        with transaction(store):
            yield
            point()
        point()

    Store.transaction, os.replace, os.fsync = watched, point.around(os.replace), point.around(os.fsync)
    if fatal.endswith("s"):
        threading.Timer(float(fatal[:-1]), die).start()
    if not Project.exists(folder / "p"):
        Project.init(folder / "p", synthetic.CLASSES, overrides=overrides)
    project = Project(folder / "p")
    project.ingest(manifest.parent / "audio", infant_from="folder")
    project.embed()
    studio = FileStudio(project, manifest, point)
    while len(project.store.rounds()) < ROUNDS or len(studio.tasks()) < len(project.store.tasks()):
        project.round(studio)
    if len(project.store.rounds()) == ROUNDS:
        project.train(2)
    subjects = {task.key: task.subject for task in project.store.tasks()}
    return {
        "queued": [recording for _, recording in studio.tasks()],
        "answers": [(subjects[answer.task].recording, answer.class_id) for answer in project.store.answers()],
        "rounds": [(record["labels"], record["pseudo"]) for record in project.store.rounds()],
    }, point.passed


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


def main(folder, manifest, stride, *overrides):
    encoders.pkgutil.resolve_name("cryloop_platform.encoders.whisper:Whisper")
    expected, points = forked(Path(folder, "unbroken"), Path(manifest), "never", overrides)
    moments = [f"{0.05 * n:.2f}s" for n in range(1, 25, int(stride))]
    kills = 0
    for fatal in [*map(str, range(1, points + 1, int(stride))), *moments]:
        if forked(Path(folder, fatal), Path(manifest), fatal, overrides) is None:
            kills += 1
            assert forked(Path(folder, fatal), Path(manifest), "never", overrides)[0] == expected, fatal
    print(json.dumps({"kills": kills, "points": points, "queued": len(expected["queued"])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
