"""Times every command and Python call from a cold start. Prints a table of docs/speed.md.

python benchmarks/commands.py
"""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cryloop
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.tables import write_table
from isolated import timed
from shared import data, print_table

COMMANDS = """init --classes CLASSES -p p
ingest some.csv -p p
embed -p p
train -p p
round -p p
run -p p --json
status -p p
report -p p
similar EXAMPLE -p p
team -p p
backup --out backup.zip -p p
restore backup.zip -p restored
export labels --out labels.csv -p p
export model --out model -p p
predict model all.csv --out predictions.csv
monitor model --source EXAMPLE --target zero --port 0
segment all.csv --out units.csv
evaluate all.csv --out study
simulate all.csv --seeds 2 --budget 50 --out study
tune all.csv --set search.pseudo.method=[none,default] --out study
forget INFANT -p p"""


def until_done(words: list[str], folder: Path) -> float:
    """Returns the seconds until a command ends, or for a server until it prints its address."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-m", "cryloop", *words], cwd=folder, **output
    ) as command:
        if words[0] in ("run", "monitor"):
            taken, _ = timed(command.stdout.readline)
            command.send_signal(signal.SIGINT)
            command.communicate()
        else:
            taken, _ = timed(command.communicate)
    assert command.returncode == 0, words
    return taken


def seconds(step: int, folder: Path) -> Iterator[tuple[str, float]]:
    """Yields each command's name and time, on every `step`-th digit with a seventh labelled."""
    rows = read_source(data() / "digits/manifest.csv")[0][::step]
    for name, every in (("all.csv", 1), ("some.csv", 7)):
        table = [
            (str(row.path), row.infant, row.label if n % every == 0 else "")
            for n, row in enumerate(rows)
        ]
        write_table(folder / name, ("path", "infant", "label"), table)
    classes = ",".join(sorted({row.label for row in rows}))
    names = {"CLASSES": classes, "EXAMPLE": str(rows[0].path), "INFANT": rows[0].infant}
    for command in COMMANDS.splitlines():
        words = [names.get(word, word) for word in command.split()]
        name = " ".join(words[:2]) if words[0] == "export" else words[0]
        yield f"`{name}`", until_done(words, folder)
    embed = cryloop.embed
    select = cryloop.select
    learner = cryloop.Learner()
    embed(rows[0].path)
    y = np.array([row.label if n % 7 == 0 else "" for n, row in enumerate(rows)])
    groups = [row.infant for row in rows]
    taken, X = timed(lambda: embed([row.path for row in rows]))
    yield "`embed()`, imported", taken
    yield "`select()`, imported", timed(lambda: select(X, y, 20, groups))[0]
    yield (
        "`Learner().fit().predict()`, imported",
        timed(lambda: learner.fit(X, y, groups).predict(X))[0],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        pairs = zip(seconds(25, Path(small)), seconds(1, Path(large)), strict=True)
        print_table(
            ["Seconds", "120 clips", "3,000 clips"],
            ([name, f"{first:.1f}", f"{second:.1f}"] for (name, first), (_, second) in pairs),
        )
