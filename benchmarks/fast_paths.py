"""What bfloat16, int8 and the shortlist cost in accuracy. Prints a table of docs/speed.md.

python benchmarks/fast_paths.py
"""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from sklearn.preprocessing import normalize

from cryloop.selection import shortlist
from efficiency_arms import Trial
from efficiency_tasks import SEEDS, SUITE, vectors
from shared import print_table

PRECISIONS = ("float32", "bfloat16", "int8")
TASKS = ("sounds", "sex", "seven emotions")


def rows() -> Iterator[list[str]]:
    """Yields the table's row for each task."""
    for task in (task for task in SUITE if task.name in TASKS):
        matrices = [vectors(task.corpus, precision=name) for name in PRECISIONS]
        exact, *fast = map(normalize, matrices)
        areas = [np.mean([Trial(task, seed, X=X).curve() for seed in SEEDS]) for X in matrices]
        with patch.object(shortlist, "ROWS", 40):  # so that even these small pools are cut down
            shortlisted = np.mean([Trial(task, seed, X=matrices[0]).curve() for seed in SEEDS])
        yield [
            task.name,
            " / ".join(f"{(exact * X).sum(1).mean():.4f}" for X in fast),
            " / ".join(f"{100 * area:.1f}" for area in areas),
            f"{100 * shortlisted:.1f}",
        ]


if __name__ == "__main__":
    header = ["Task", "Cosine to float32, bfloat16 / int8", "Area, float32 / bfloat16 / int8"]
    print_table([*header, "Area with a shortlist of 40"], rows())
