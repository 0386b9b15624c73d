"""Time and memory on large synthetic inputs. Prints a table of docs/speed.md.

python benchmarks/scale.py [rounds] [recordings]      (needs 12 GiB of temporary disk)
"""

import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cryloop import Project
from cryloop.demo import synthetic
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.data.windowing import clip_key
from cryloop_platform.store.clips import StoredClip
from cryloop_platform.store.labels import Statement
from cryloop_platform.store.records import Recording, Subject
from cryloop_platform.system.files import file_stamp
from isolated import isolated, timed
from shared import print_table

WINDOWS = 100  # clips in a recording
WIDTH = 12_288  # of the default encoder's vectors


def fill(folder: Path, clips: int, sound: Path = Path()) -> None:
    """Makes a project of `clips` made-up vectors, with five recordings an infant and 500 labels.

    Every recording is read from the file `sound`.
    """
    from cryloop_platform.embedding.cached import vectoriser

    project = Project.init(folder, ["a", "b"])
    rng = np.random.default_rng(0)
    store = project.store
    spans = [(80_000 * n, 80_000 * (n + 1)) for n in range(WINDOWS)]
    cache = project.corpus().vector_cache(vectoriser(project.settings.encoder))
    centres = rng.normal(size=(WINDOWS, WIDTH)).astype(np.float32)
    noise = 4 * rng.normal(size=(997, WIDTH)).astype(np.float32)
    with store.transaction():
        for first in range(0, clips // WINDOWS, 100):
            keys = []
            for number in range(first, first + 100):
                name = str(number)
                if number % 5 == 0:
                    infant = store.infants.add(name)
                    store.infants.set_split(infant, "train" if infant % 4 else "test")
                recording = store.recordings.add(
                    Recording(name, sound, file_stamp(sound), "", spans[-1][1], "", 16000, infant)
                )
                own = {clip_key(name, span): span for span in spans}
                store.clips.save(recording, {key: StoredClip(*span) for key, span in own.items()})
                keys += own
                if number < 500:
                    subject = Subject(infant, name, *spans[number % WINDOWS])
                    source = store.sources.find_or_add("recordings", Path("made-up.csv").absolute())
                    store.labels.add(source.id, [Statement(subject, class_id=number % 2)])
            cache.add(keys, np.tile(centres, (100, 1)) + noise[rng.integers(997, size=len(keys))])


def one_round(folder: Path) -> float:
    """Returns the seconds that a round takes, without its imports."""
    import cryloop.live.loop  # noqa: F401

    project = Project(folder)
    seconds, record = timed(
        lambda: project.round(
            SimulatedTeam(project.store, lambda subject: subject.start // 80_000 % 2)
        )
    )
    assert record["has_model"] and record["queue_depth"] == 20
    return seconds


def rounds() -> Iterator[list[str]]:
    for clips in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            isolated(fill, Path(folder), clips)
            seconds, gib = isolated(one_round, Path(folder))
            yield [
                f"A whole round on {clips:,} clips, W&B included",
                f"{seconds:.1f} s",
                f"{gib:.2f} GiB",
            ]


def one_recording(folder: Path) -> float:
    """Returns the seconds to ingest, embed and segment the recording in `folder`."""
    project = Project.init(folder / "project", ["cry", "other"])

    def work() -> None:
        project.ingest(folder / "night.wav", infant_from="file")
        project.embed()
        project.segment(folder / "units.csv")

    seconds, _ = timed(work)
    return seconds


def recordings() -> Iterator[list[str]]:
    crying = synthetic.sound("cry", np.random.default_rng(0), seconds=60)
    minute = (crying * 32767).astype("<i2").tobytes()
    for name, minutes in (("10 minutes", 10), ("10 hours", 600)):
        with tempfile.TemporaryDirectory() as folder:
            with wave.open(str(Path(folder, "night.wav")), "wb") as file:
                file.setparams((1, 2, 16_000, 0, "NONE", ""))
                for _ in range(minutes):
                    file.writeframes(minute)
            seconds, gib = isolated(one_recording, Path(folder))
            yield [
                f"Ingest, embed and segment one recording of {name}",
                f"{seconds:.1f} s",
                f"{gib:.2f} GiB",
            ]


if __name__ == "__main__":
    parts = {"rounds": rounds, "recordings": recordings}
    print_table(
        ["Work", "Time", "Peak memory"],
        (row for name in sys.argv[1:] or parts for row in parts[name]()),
    )
