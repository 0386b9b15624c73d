"""How many altered copies of real clips the search for repeated sound finds.

Each corpus is ingested together with copies of some of its clips, every copy under an id of its
own. A copy counts as found if it is linked to its original.
"""

import functools
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np

from cryloop import Project
from cryloop_platform.ingest.ids import linked_groups
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE, load, write_wav
from cryloop_platform.io.tables import write_table
from shared import data, print_table

CORPORA = ("cries", "sounds", "digits", "voices", "emotions")
COPIES = 20  # of each kind in each corpus, each from another clip
KEPT = 0.6  # the share of a clip that trimming keeps


def encode(wave: np.ndarray, stem: Path, suffix: str, codec: str, rate: int, bits: int) -> Path:
    """Writes a wave with a lossy codec, and returns the file."""
    path = stem.with_suffix(suffix)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate, layout="mono", bit_rate=bits)
        frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    return path


def as_wav(wave: np.ndarray, stem: Path) -> Path:
    """Writes a wave as 16-bit PCM, and returns the file."""
    write_wav(str(path := stem.with_suffix(".wav")), wave)
    return path


def trimmed(wave: np.ndarray) -> np.ndarray:
    """Returns the middle of a wave."""
    start = round(len(wave) * (1 - KEPT) / 2)
    return wave[start:-start]


as_mp3 = functools.partial(encode, suffix=".mp3", codec="libmp3lame", rate=44_100, bits=64_000)
KINDS: dict[str, Callable[[np.ndarray, Path], Path]] = {
    "MP3, 64 kbit/s": as_mp3,
    "AAC, 32 kbit/s": functools.partial(encode, suffix=".m4a", codec="aac", rate=RATE, bits=32_000),
    "Opus, 16 kbit/s": functools.partial(
        encode, suffix=".opus", codec="libopus", rate=RATE, bits=16_000
    ),
    "20 dB quieter": lambda wave, stem: as_wav(wave / 10, stem),
    "trimmed": lambda wave, stem: as_wav(trimmed(wave), stem),
    "trimmed, quieter and MP3": lambda wave, stem: as_mp3(trimmed(wave) / 10, stem),
}


def found_in(corpus: str, folder: Path) -> tuple[Counter[str], int]:
    """Returns the copies found of each kind, and the pairs found among the corpus's own files."""
    rows = [(row.path, row.infant) for row in read_source(data() / corpus / "manifest.csv")[0]]
    own = {str(path) for path, _ in rows}
    picks = np.random.default_rng(1).choice(len(rows), (len(KINDS), COPIES), replace=False)
    copies = []
    for (kind, alter), originals in zip(KINDS.items(), picks, strict=True):
        for number in originals:
            original = rows[number][0]
            copy = alter(load(original), folder / f"copy{number}")
            rows.append((copy, copy.stem))
            copies.append((kind, str(original), str(copy)))
    write_table(folder / "manifest.csv", ("path", "infant"), rows)
    repeats = Project.init(folder / "project", "a,b").ingest(folder / "manifest.csv")["repeats"]
    pairs = [repeat["paths"] for repeat in repeats]
    group_of = {path: group for group in linked_groups(pairs) for path in group}
    found = Counter(kind for kind, original, copy in copies if copy in group_of.get(original, ()))
    return found, sum(own.issuperset(pair) for pair in pairs)


def main() -> None:
    """Prints the copies found, by corpus and kind."""
    table = []
    for corpus in CORPORA:
        with tempfile.TemporaryDirectory() as folder:
            found, own_pairs = found_in(corpus, Path(folder))
        table.append([corpus, *(found[kind] for kind in KINDS), own_pairs])
    print_table([f"Found of {COPIES}", *KINDS, "Pairs in the corpus itself"], table)


if __name__ == "__main__":
    main()
