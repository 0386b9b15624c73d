"""The first minutes of `cryloop run` on 2,000 hours, with the real Label Studio. Prints a table of docs/speed.md.

python benchmarks/archive.py [MINUTES_A_FILE ...]      (needs 12 GiB of temporary disk)

Each recording is the public cries' AMR frames, joined in an order of its own. The run is stopped after five minutes.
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

HOURS, INFANTS, WATCHED_S = 2000, 200, 300


def write_archive(folder: Path, minutes: int) -> None:
    cries, rng = [], np.random.default_rng(0)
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
        (path := folder / f"{number % INFANTS}/{number}.amr").parent.mkdir(
            exist_ok=True, parents=True
        )
        path.write_bytes(
            b"".join([b"#!AMR\n", *(cries[n] for n in rng.integers(len(cries), size=minutes * 10))])
        )


def watched(minutes: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "archive")
        folder = Path(scratch, "project")
        write_archive(source, minutes)
        words = ["run", source, "--classes", "cry,not_cry", "--infant-from", "folder", "-p", folder]
        started, said, peaks = time.monotonic(), [], []
        with Popen(
            [sys.executable, "-m", "cryloop", *words], stdout=PIPE, stderr=STDOUT, text=True
        ) as run:
            threading.Timer(
                WATCHED_S, lambda: (peaks.append(peak_gib(run.pid)), run.send_signal(signal.SIGINT))
            ).start()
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
