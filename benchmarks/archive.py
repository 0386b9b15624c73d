"""The first minutes of `cryloop run` on 2,000 hours. Prints a table of docs/speed.md.

python benchmarks/archive.py [MINUTES_A_FILE ...]      (needs 12 GiB of temporary disk)

It starts the real Label Studio. Each recording is the public cries' AMR frames, joined in an order
of its own. The run is stopped after five minutes.
"""

import re
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

import av
import numpy as np

from cryloop import Project
from cryloop.workspace.embed import unembedded
from isolated import peak_gib
from shared import data, print_table

HOURS = 2000  # of audio in the archive
INFANTS = 200  # among whom its files are shared
WATCHED_S = 300  # until the run is stopped


def write_archive(folder: Path, minutes: int) -> None:
    """Writes the archive as files that are each `minutes` long, in one folder an infant."""
    rng = np.random.default_rng(0)
    cries = []
    for path in sorted((data() / "cries/audio").glob("*.3gp")):
        with av.open(str(path)) as file:
            frames = [bytes(packet) for packet in file.demux(audio=0)][:300]
            if (
                file.streams.audio[0].codec_context.name == "amrnb"
                and len(frames) == 300
                and all(frames)
            ):
                cries.append(b"".join(frames))  # 6 s
    for number in range(HOURS * 60 // minutes):
        path = folder / f"{number % INFANTS}/{number}.amr"
        path.parent.mkdir(exist_ok=True, parents=True)
        chosen = rng.integers(len(cries), size=minutes * 10)
        path.write_bytes(b"#!AMR\n" + b"".join(cries[n] for n in chosen))


def watched(minutes: int) -> list[str]:
    """Returns the table's row for an archive whose files are `minutes` long."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "archive")
        folder = Path(scratch, "project")
        write_archive(source, minutes)
        words = ["run", source, "--classes", "cry,not_cry", "--infant-from", "folder", "-p", folder]
        started = time.monotonic()
        said = []  # each line, with its time
        peaks = []
        with Popen(
            [sys.executable, "-m", "cryloop", *words], stdout=PIPE, stderr=STDOUT, text=True
        ) as run:

            def stop() -> None:
                peaks.append(peak_gib(run.pid))
                run.send_signal(signal.SIGINT)

            threading.Timer(WATCHED_S, stop).start()
            for line in run.stdout:
                said.append((time.monotonic() - started, line))
                print(f"{said[-1][0]:4.0f} s  {line}", end="", file=sys.stderr)
        forecast_s, forecast = next((at, line) for at, line in said if line.startswith("About"))
        project = Project(folder)
        tasks = project.store.tasks.all()
        return [
            f"{HOURS * 60 // minutes:,} of {minutes} minutes",
            f"{forecast_s:.0f} s",
            ", ".join(
                re.search(r"About (.*) of audio.*about (.*), and (.*) of the", forecast).groups()
            ),
            f"{next(at for at, line in said if line.startswith('The queue')):.0f} s",
            f"{len(tasks)} of {len({task.subject.infant for task in tasks})} infants",
            f"{unembedded(project)[1]:,}",
            f"{peaks[0]:.1f} GiB",
        ]


if __name__ == "__main__":
    header = [
        "Recordings",
        "Forecast after",
        "Audio, time, disk",
        "Queue after",
        "Tasks",
        "Clips embedded",
        "Memory",
    ]
    print_table(header, map(watched, list(map(int, sys.argv[1:])) or (2, 600)))
