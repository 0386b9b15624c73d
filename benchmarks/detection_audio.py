"""The detection benchmark's audio.

All of it goes through one band and one codec, so that no model can learn the channel.
"""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from scipy import signal

from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from cryloop_platform.io.tables import write_table
from shared import data

NEGATIVES = ("not_cry uploads", "speech", "other sounds")
_BAND = signal.butter(8, [300, 3400], "bandpass", fs=audio.RATE, output="sos")


def by_telephone(wave: np.ndarray) -> np.ndarray:
    """Returns the wave filtered to 300 to 3,400 Hz and coded by Opus at 8 kHz and 12 kbit/s."""
    narrow = signal.sosfilt(_BAND, wave)[::2].clip(-1, 1).astype(np.float32)
    with av.open(coded := io.BytesIO(), "w", format="ogg") as file:
        stream = file.add_stream("libopus", 8000, layout="mono", bit_rate=12_000)
        frame = av.AudioFrame.from_ndarray(narrow[None], "flt", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        file.mux([*stream.encode(frame), *stream.encode()])
    with av.open(io.BytesIO(coded.getvalue())) as file:
        return np.concatenate(list(audio.decode_blocks(file)))


def _sources() -> Iterator[tuple[str, str, np.ndarray]]:
    """Yields each clip's kind, group and wave. A speaker's digits are joined twelve at a time."""
    for row in read_source(data() / "cries/manifest.csv")[0]:
        if row.label and len(wave := audio.load(row.path)) >= audio.RATE:
            yield "cry" if row.label == "cry" else "not_cry uploads", row.infant, wave
    for row in read_source(data() / "sounds/manifest.csv")[0]:
        if row.label != "baby_cry":
            yield "other sounds", row.infant, audio.load(row.path)
    digits = read_source(data() / "digits/manifest.csv")[0]
    shuffled = sorted(
        (digits[at] for at in np.random.default_rng(0).permutation(len(digits))),
        key=lambda row: row.infant,
    )
    for speaker, rows in itertools.groupby(shuffled, key=lambda row: row.infant):
        while phrase := [
            np.pad(audio.load(row.path), (0, 1600)) for row in itertools.islice(rows, 12)
        ]:
            yield "speech", speaker, np.concatenate(phrase)[: 10 * audio.RATE - 320]


def write_corpus(folder: Path) -> Path:
    """Writes the audio to `folder`, unless it is there already, and returns its manifest."""
    if not (manifest := folder / "manifest.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = []
        for number, (kind, group, wave) in enumerate(_sources()):
            audio.write_wav(str(folder / f"{number}.wav"), by_telephone(wave))
            rows.append((f"{number}.wav", group, "cry" if kind == "cry" else "other", kind))
        write_table(manifest, ("path", "infant", "label", "kind"), rows)
    return manifest
