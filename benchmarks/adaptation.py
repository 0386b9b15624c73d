"""Whether `cryloop adapt` saves labels. Prints the table of docs/adapting.md.

python benchmarks/adaptation.py [CORPUS ...] [--splits N]

Each split adapts the encoder on its own pool alone. Finished splits are kept on disk.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.rounds.core import ActiveLearner
from cryloop.rounds.encoder_choice import compare_encoders
from cryloop.studies.cross_validation import column
from cryloop.studies.simulation import held_out, replay
from cryloop_platform.config.defaults import ADAPT_STEPS
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.system.files import atomic_write
from cryloop_platform.training.contrastive import adapt_encoder
from efficiency_tasks import STEPS
from shared import CACHE, print_table, study

# Each corpus's tasks, with the column that holds their label where it is not the manifest's own.
TASKS = {
    "voices": {"voices, diagnosis": None, "voices, sex": "sex"},
    "emotions": {"emotions": None},
    "cries": {"cries": None},
    "sounds": {"sounds": None},
}
POOL = 300  # clips, at most
JUDGING_LABELS = 40  # random ones, on which a project would choose its encoder
SPLITS = CACHE / "adaptation"  # delete it to measure afresh


def area(encoder: str, pool: Labelled, test: Labelled, seed: int) -> float:
    """Returns the default loop's mean balanced accuracy over the budgets, in percent."""
    classes = [str(number) for number in range(pool.y.max() + 1)]
    settings = load_settings(seed=seed, encoder={"name": encoder})
    curve = replay(ActiveLearner(settings, len(classes)), pool, test, STEPS, classes, seed)
    return 100 * float(np.mean([point.balanced_accuracy for point in curve]))


def is_preferred(encoder: str, pool: Labelled, seed: int) -> bool:
    """Returns whether a project with a few random labels would use the adapted encoder."""
    y = np.full(len(pool), -1)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(pool.y >= 0))[:JUDGING_LABELS]
    y[rows] = pool.y[rows]
    found = compare_encoders(replace(pool, y=y), load_settings(seed=seed), encoder, y.max() + 1)
    return found is not None and found["is_preferred"]


def measure(corpus: str, seed: int) -> dict[str, Any]:
    """Adapts on one split's pool, and returns each task's figures with both encoders."""
    source = study(corpus)
    is_test = held_out(source, seed)
    pool = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(~is_test))[:POOL])
    settings = load_settings(seed=seed)
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        adapt_encoder(source.labelled.corpus[pool], settings, ADAPT_STEPS, Path(folder))
        seconds = time.process_time() - started
        for task, name in TASKS[corpus].items():
            labelled = source.labelled
            if name:
                y = np.unique(column(source, name), return_inverse=True)[1]
                labelled = replace(labelled, y=y)
            test = labelled[is_test & (labelled.y >= 0)]
            found[task] = {
                "before": area(settings.encoder.name, labelled[pool], test, seed),
                "adapted": area(folder, labelled[pool], test, seed),
                "is_preferred": is_preferred(folder, labelled[pool], seed),
                "seconds": seconds,
            }
    return found


def measured(corpus: str, seed: int) -> dict[str, Any]:
    """Returns `measure`, from the disk if it has run before."""
    path = SPLITS / f"{corpus}-{seed}.json"
    if not path.exists():
        found = measure(corpus, seed)
        with atomic_write(path) as partial:
            partial.write_text(json.dumps(found))
    return json.loads(path.read_text())


def rows(corpora: list[str], splits: int) -> Iterator[list[str]]:
    """Yields a row for each task."""
    for corpus in corpora:
        for task in TASKS[corpus]:
            found = [measured(corpus, seed)[task] for seed in range(splits)]
            yield [
                task,
                f"{np.mean([one['before'] for one in found]):.1f}",
                f"{np.mean([one['adapted'] for one in found]):.1f}",
                ", ".join(f"{one['adapted'] - one['before']:+.1f}" for one in found),
                ", ".join("yes" if one["is_preferred"] else "no" for one in found),
                f"{np.mean([one['seconds'] for one in found]):.0f} s",
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(TASKS))
    parser.add_argument("--splits", type=int, default=2)
    arguments = parser.parse_args()
    header = ["Task", "Area before", "Area adapted", "Change, by split", "Preferred", "Adapting"]
    print_table(header, rows(arguments.corpora, arguments.splits))
