"""A study as the first release stored it: its archive, and the audio that goes with it.

`write_sources` is frozen. The archive knows these files by their hashes, so it uses integer
arithmetic only, and nothing of cryloop's.
"""

import hashlib
import sqlite3
import tarfile
import wave
from contextlib import closing
from pathlib import Path

import numpy as np

ARCHIVE = Path(__file__).parents[1] / "first_release" / "study.tar.xz"
MADE_IN = Path("/tmp/study")  # where the archive's stored paths point
CLASSES = ("cry", "babble", "background")
INFANTS = 24
FILES_EACH = 4
_RATE = 16_000
_PERIODS = (36, 44, 400)  # of each class's buzz, in samples; the first two overlap across infants


def class_of(infant, file):
    return (infant + file) % len(CLASSES)


def _samples(infant, file):
    """One second of buzz in noise. The first infant's last file is long enough to be cut."""
    length = _RATE * (12 if (infant, file) == (0, FILES_EACH - 1) else 1)
    random = hashlib.shake_128(f"{infant} {file}".encode()).digest(length)
    noise = np.frombuffer(random, np.int8).astype(np.int64) * (4 + 3 * (infant % 5))
    period = _PERIODS[class_of(infant, file)] + 2 * (infant % 7)
    buzz = (np.arange(length) % period - period // 2) * (8000 // period)
    return (noise + buzz).astype("<i2")


def write_sources(folder):
    """Writes the audio, a manifest that labels each infant's first file, and a table of infants."""
    rows = ["path,infant,label"]
    for infant in range(INFANTS):
        name = f"infant{infant:03}"
        (folder / "audio" / name).mkdir(parents=True)
        for file in range(FILES_EACH):
            path = f"audio/{name}/{file}.wav"
            with wave.open(str(folder / path), "wb") as sound:
                sound.setparams((1, 2, _RATE, 0, "NONE", ""))
                sound.writeframes(_samples(infant, file).tobytes())
            rows.append(f"{path},{name},{CLASSES[class_of(infant, file)] if file == 0 else ''}")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    ages = [f"infant{infant:03},{infant + 1}" for infant in range(INFANTS)]
    (folder / "infants.csv").write_text("\n".join(["infant,age_days", *ages]) + "\n")


def unpack(parent):
    """Returns a folder that holds the study as if it had been made there, in its first format.

    It has `ward` (the project), `backup.zip`, `model`, `encoder`, `expected.json` and the sources.
    The settings name the encoder by a relative path, so work in that folder. The paths in
    `backup.zip` are left as they were, as in a backup from another machine.
    """
    folder = parent / MADE_IN.name
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    write_sources(folder)
    with closing(sqlite3.connect(folder / "ward" / "cryloop.db")) as db, db:
        moved = (str(MADE_IN), folder.as_posix())
        db.execute("UPDATE recordings SET path = replace(path, ?, ?)", moved)
        db.execute("UPDATE facts SET value = replace(value, ?, ?)", moved)
    return folder
