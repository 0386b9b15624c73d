"""Models that know only the cry uploads, on sounds from other sources. See docs/serving.md.

python benchmarks/rooms.py [head] [detector]

The trained projects are kept in the benchmarks' cache. Delete its folder `rooms` to train anew.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cryloop.serving import abstention
from cryloop.serving.predictor import Predictor
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from cryloop_platform.io.audio import RATE
from rooms_training import FOLDER, PRESETS, trained
from shared import data, print_table

# The design was chosen on these, and on beeps like those below. The other kinds only report.
CHOSEN_ON = ("dog_bark", "chainsaw", "clock_tick", "rain", "emotions", "rooster", "baby_cry")
TIME = np.arange(5 * RATE) / RATE


def beeps() -> list[np.ndarray]:
    """Returns 60 beeping clips, which share no code with those that the gate learns from."""
    rng = np.random.default_rng(0)
    made = []
    for hz in (330, 440, 523, 880, 1000, 2900):
        sine = np.sin(2 * np.pi * hz * TIME)
        rich = sum(np.sin(2 * np.pi * hz * n * TIME) / n for n in range(1, 6) if hz * n < RATE / 2)
        for on_s, period_s in ((0.08, 0.5), (0.15, 1), (0.5, 1), (1, 1.5), (5, 5)):
            for tone in (sine, rich):
                beep = 0.2 * tone * (TIME % period_s < on_s)
                made.append((beep + rng.normal(0, 0.002, len(TIME))).astype(np.float32))
    return made


def kinds() -> Iterator[tuple[str, str, list[np.ndarray]]]:
    """Yields each kind of sound, whether it was chosen on or only reported, and its clips."""
    rows = read_source(data() / "sounds/manifest.csv")[0]
    clips = defaultdict(list)
    for row in rows:
        clips[row.label, "chose" if row.label in CHOSEN_ON else "report"].append(
            audio.load(row.path)
        )
    for (kind, use), waves in sorted(clips.items()):
        yield kind, use, waves
    for corpus in ("emotions", "digits", "voices"):
        listed = read_source(data() / corpus / "manifest.csv")[0]
        use = "chose" if corpus in CHOSEN_ON else "report"
        yield corpus, use, [audio.load(row.path) for row in listed[:: 1 + len(listed) // 300]]
    yield "beeps", "chose", (beeping := beeps())
    cries = clips["baby_cry", "chose"]
    mixed = [
        (cry + np.resize(beep, len(cry)) * cry.std() / beep.std() / 2).astype(np.float32)
        for cry, beep in zip(cries, beeping[::-1], strict=False)
    ]
    yield "baby_cry, with a beep 6 dB below", "chose", mixed


def exported(name: str) -> Path:
    """Exports a model with the default options, and prints what it does on its test infants."""
    out = FOLDER / f"{name}-model"
    result = trained(name).export_model(out, onnx=name == "detector")
    alone, gated = result["score"], result["gate"]["score"]
    for measure, of in (
        ("balanced accuracy", lambda score: score["balanced_accuracy"]),
        ("cries caught", lambda score: score["recall"]["cry"]),
    ):
        print(f"{name}, test uploads, {measure}: {of(alone):.3f} alone, {of(gated):.3f} gated")
    return out


def fired(predictor: Predictor, waves: list[np.ndarray]) -> list[str]:
    """Returns on how many clips the monitor would sound, without the gate and with it."""
    assert predictor.gate
    target, threshold = predictor.detects()
    alone = predictor.model.predict_proba(Sounds(waves))
    gated = predictor.gate.applied(alone, Sounds(waves))
    is_heard = ~np.array([abstention.is_silent(wave) for wave in waves])
    counts = [((proba[:, target] >= threshold) & is_heard).sum() for proba in (alone, gated)]
    return [f"{count} ({count / len(waves):.0%})" for count in counts]


def main(names: list[str]) -> None:
    predictors = [Predictor(exported(name)) for name in names]
    header = [f"{name}{how}" for name in names for how in (" alone", ", gated")]
    rows = (
        [kind, use, len(waves), *(cell for one in predictors for cell in fired(one, waves))]
        for kind, use, waves in kinds()
    )
    print_table(["Sound", "Use", "Clips", *header], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PRESETS))
