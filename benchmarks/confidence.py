"""How far the default's confidence is from its accuracy on unseen groups, for docs/label-efficiency.md.

python benchmarks/confidence.py
"""

import numpy as np
from threadpoolctl import threadpool_limits

import cryloop
from cryloop.models.head.projection import Pool
from cryloop_platform.evaluation.calibration import balanced_weights
from efficiency_tasks import BALANCED, IMBALANCED, SEEDS, Task, draw, vectors
from shared import print_table

BATCH, SHOWN, MOST_SEEDS = 10, (20, 50, 100, 200), 40


def gaps(task: Task, seed: int, is_made_up: bool) -> list[float]:
    """Mean confidence less accuracy, with every class weighing the same."""
    rows, test, y, groups = draw(task, seed)
    if is_made_up:
        y = np.random.default_rng(seed).integers(2, size=groups.max() + 1)[groups]
    rows, X = rows[y[rows] >= 0], vectors(task.source, "default")
    pool, known, found = Pool.of(X[rows], groups[rows]), np.full(len(rows), -1), []
    for spent in range(BATCH, SHOWN[-1] + 1, BATCH):
        picks = cryloop.select(pool, known, BATCH, seed=seed)
        known[picks] = y[rows[picks]]
        if spent in SHOWN:
            proba = (learner := cryloop.Learner().fit(pool, known)).predict_proba(X[test])
            is_right = learner.classes_[proba.argmax(1)] == y[test]
            found.append(np.average(proba.max(1) - is_right, weights=balanced_weights(y[test])))
    return found


def row(name: str, task: Task, is_made_up: bool = False) -> list[str]:
    runs = 100 * np.array(
        [gaps(task, seed, is_made_up) for seed in range(min(SEEDS[task.source], MOST_SEEDS))]
    )
    return [
        name,
        *(
            f"{mean:+.0f} ± {deviation:.0f}"
            for mean, deviation in zip(runs.mean(0), runs.std(0), strict=True)
        ),
    ]


if __name__ == "__main__":
    with threadpool_limits(1):
        table = [row(task.name, task) for task in (*BALANCED, *IMBALANCED)]
        table.append(
            row("cries, with diagnoses dealt at random to infants", BALANCED[0], is_made_up=True)
        )
    print_table(
        ["Confidence less accuracy, in points", *(f"{labels} labels" for labels in SHOWN)], table
    )
