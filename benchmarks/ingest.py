"""Processor time of `cryloop ingest` on many files and on many spans, beside an earlier version.

python benchmarks/ingest.py CHECKOUT [SHARE]      (Linux; needs 1 GiB of temporary disk)

CHECKOUT is a checkout of the version to compare with. SHARE, such as 0.1, shrinks the inputs.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cryloop_platform.io.audio import RATE, write_wav
from cryloop_platform.io.tables import write_table
from shared import print_table

CLASSES = ("cry", "not_cry")
FILES = 20_000  # of one second each
FILES_AN_INFANT = 20
SPANS = 200_000
SPANS_A_FILE = 1000
SPAN_S = 0.1

Rows = list[tuple[object, ...]]


def write_noise(path: Path, seconds: float, rng: np.random.Generator) -> None:
    write_wav(str(path), 0.1 * rng.standard_normal(round(seconds * RATE), np.float32))


def many_files(folder: Path, share: float) -> Rows:
    """Writes short recordings, and returns a manifest's row for each."""
    rng = np.random.default_rng(0)
    rows: Rows = []
    for n in range(round(FILES * share)):
        write_noise(folder / f"{n}.wav", 1, rng)
        rows.append((f"{n}.wav", f"infant{n // FILES_AN_INFANT}", CLASSES[n % 2], "", ""))
    return rows


def many_spans(folder: Path, share: float) -> Rows:
    """Writes long recordings, and returns a manifest's row for each span in them."""
    rng = np.random.default_rng(0)
    rows: Rows = []
    for file in range(round(SPANS * share / SPANS_A_FILE)):
        write_noise(folder / f"{file}.wav", SPANS_A_FILE * SPAN_S, rng)
        for n in range(SPANS_A_FILE):
            times = f"{n * SPAN_S:.1f}", f"{(n + 1) * SPAN_S:.1f}"
            rows.append((f"{file}.wav", f"infant{file}", CLASSES[n % 2], *times))
    return rows


def processor_seconds(checkout: Path, *words: object) -> float:
    """Runs a command of the cryloop in a checkout, and returns its user and system time."""
    packages = os.pathsep.join(str(checkout / name) for name in ("platform", "labeling", "loops"))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-c", "from cryloop.cli import main; main()", *map(str, words)],
        env=os.environ | {"PYTHONPATH": packages},
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(
    noun: str, make: Callable[[Path, float], Rows], earlier: Path, share: float
) -> list[list[str]]:
    """Returns the table's rows for the first ingest of an input, and for a second one."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = make(Path(scratch), share)
        manifest = Path(scratch, "manifest.csv")
        write_table(manifest, ("path", "infant", "label", "start", "end"), rows)
        seconds = []
        for name, checkout in (("earlier", earlier), ("present", Path(__file__).parents[1])):
            project = Path(scratch, name)
            processor_seconds(checkout, "init", "--classes", ",".join(CLASSES), "-p", project)
            ingest = ("ingest", manifest, "-p", project)
            seconds.append([processor_seconds(checkout, *ingest) for _ in range(2)])
    return [
        [f"{len(rows):,} {noun}{run}", f"{then:.1f} s", f"{now:.1f} s", f"{now / then:.2f}"]
        for run, then, now in zip(("", ", again"), *seconds, strict=True)
    ]


def main() -> None:
    earlier = Path(sys.argv[1]).absolute()
    share = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
    # On one core cryloop starts no workers, whose time this process would not see.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = compare("files", many_files, earlier, share)
    rows += compare("spans", many_spans, earlier, share)
    print_table(("Ingest", "Earlier", "Present", "Ratio"), rows)


if __name__ == "__main__":
    main()
