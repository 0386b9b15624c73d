"""`measure` beside Praat, on the real cries and their units. Prints the table of docs/measure.md.

PYTHONPATH=. python benchmarks/measures.py
"""

import time

import numpy as np
import parselmouth
from scipy.stats import spearmanr

from cryloop.measures.voice import MEASURES, measure_wave
from cryloop.serving.segment import loud_spans
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE, load
from shared import data, print_table
from tests.support.praat import praat_measures

CHECKED = slice(2, None, 4)  # every fourth cry; the method was developed on others


def agreement(waves: list[np.ndarray]) -> dict[str, list[str]]:
    """Returns for each measure Praat's median, how far cryloop is from Praat, and their rank r."""
    started = time.process_time()
    ours = [measure_wave(wave) for wave in waves]
    speed = sum(map(len, waves)) / RATE / (time.process_time() - started)
    print(f"{len(waves):,} sounds, at {speed:.0f} s of audio a second of processor time")
    theirs = [praat_measures(wave) for wave in waves]
    cells = {}
    for name in theirs[0]:
        pairs = np.array([(a[name], b[name]) for a, b in zip(ours, theirs, strict=True)], float)
        own, praat = pairs[np.isfinite(pairs).all(1)].T
        if one_sided := (np.isfinite(pairs).sum(1) == 1).sum():
            print(f"  {name}: {one_sided} have a value from only one of the two")
        median, most = np.percentile(np.abs(own - praat), [50, 90])
        rank = spearmanr(own, praat).statistic
        cells[name] = [f"{np.median(praat):.1f}", f"{median:.2f}, {most:.2f}", f"{rank:.2f}"]
    return cells


if __name__ == "__main__":
    rows = [row for row in read_source(data() / "cries/manifest.csv")[0] if row.label == "cry"]
    paths = [row.path for row in rows[CHECKED]]
    clips = [load(path) for path in paths]
    units = [
        clip[round(start * RATE) : round(end * RATE)]
        for path, clip in zip(paths, clips, strict=True)
        for start, end in loud_spans(path)
    ]
    print(f"Praat {parselmouth.PRAAT_VERSION}")
    by_clip, by_unit = agreement(clips), agreement(units)
    print_table(
        [
            "Measure",
            "Praat's median, clips",
            "Clips: difference",
            "Rank r",
            "Units: difference",
            "Rank r",
        ],
        (
            [f"{MEASURES[name].title} ({MEASURES[name].unit})", *cells, *by_unit[name][1:]]
            for name, cells in by_clip.items()
        ),
    )
