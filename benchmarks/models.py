"""The papers' leading models on one split of the cries. Prints the table of docs/models.md.

python benchmarks/models.py [PRESET ...]
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from cryloop.rounds.core import ActiveLearner
from cryloop.studies import cross_validation
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.io.audio import RATE
from shared import print_table, study

LABELS_ALONE = "pseudo.method=none"
# The presets, each with the overrides that make it follow its paper and fit in 15 minutes.
SHORTENED = {
    "default": [],
    "light-cnn": ["pseudo.method=threshold"],
    "resnet50": ["training.epochs=12", LABELS_ALONE],
    "fusion-learned": [LABELS_ALONE],
    "fusion-svm": [],
    "gfcc-svm": [],
    "gfcc-forest": [],
    "spectrogram-svm": [],
    "spectrogram-forest": [],
    "wav2vec2-anneal": [
        "training.epochs=1",
        "model.checkpoint=facebook/wav2vec2-base-960h",
        LABELS_ALONE,
    ],
}


def row(preset: str, cache: Path) -> list[str]:
    """Trains a preset from the audio files, and returns its row of the table.

    The fusion paper's presets share their features through `cache`, so only the first computes
    them.
    """
    cries = study("cries")
    labelled = replace(cries.labelled, corpus=replace(cries.labelled.corpus, cache=cache))
    is_test = cross_validation.by_infant(cries, 3, seed=0) == 0
    started = time.perf_counter()
    loop = ActiveLearner(load_settings(None, preset, SHORTENED.get(preset, [])), 2)
    fitted = loop.learn(labelled[~is_test], np.random.default_rng(0))
    training_s = time.perf_counter() - started
    score = fitted.model.score(labelled[is_test], cries.classes)
    sounds = Sounds([wave for _, wave in labelled.corpus[is_test][:40].waves()])
    started = time.perf_counter()
    fitted.model.predict_proba(sounds)
    speed = sum(map(len, sounds.samples)) / RATE / (time.perf_counter() - started)
    print(preset, score["balanced_accuracy"], score["infants"], score["scored"], file=sys.stderr)
    return [
        f"`{preset}`",
        "{:.3f} ({:.3f} to {:.3f})".format(score["balanced_accuracy"], *score["interval"]),
        f"{(fitted.pseudo >= 0).sum()}",
        f"{training_s:.0f} s",
        f"{speed:,.0f}x",
        ", ".join(f"`{change}`" for change in SHORTENED.get(preset, [])),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        header = [
            "Preset",
            "Balanced accuracy (95% over infants)",
            "Pseudo-labels",
            "Training",
            "Prediction, times real time",
            "Changed",
        ]
        print_table(header, (row(preset, Path(cache)) for preset in sys.argv[1:] or SHORTENED))
