"""What the two shortcuts cost in accuracy: bfloat16, and selecting on a shortlist. Prints a table of docs/speed.md.

python benchmarks/fast_paths.py
"""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cryloop.selection import shortlist
from cryloop.studies import curves
from cryloop_platform.embedding import embeddings
from cryloop_platform.scores import balanced_accuracy
from cryloop_platform.settings import EncoderSettings
from efficiency_arms import Trial
from efficiency_tasks import BALANCED, SEEDS, draw
from label_efficiency import STEPS
from shared import print_table, study


def rows() -> Iterator[list[str]]:
    for task in BALANCED:
        plain, fast = (
            np.asarray(embeddings(study(task.source).labelled.corpus, EncoderSettings(precision=name)))
            for name in ("float32", "bfloat16")
        )
        cosine = np.mean((plain * fast).sum(1) / np.linalg.norm(plain, axis=1) / np.linalg.norm(fast, axis=1))
        probes = np.zeros((5, 2))
        areas = np.zeros((min(SEEDS[task.source], 30), 2))
        for seed, scores in enumerate(probes):
            pool, test, y, _ = draw(task, seed * 3)
            for column, X in enumerate((plain, fast)):
                probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300)).fit(
                    X[pool[y[pool] >= 0]], y[pool[y[pool] >= 0]]
                )
                scores[column] = balanced_accuracy(y[test], probe.predict(X[test]))
        for seed, scores in enumerate(areas):
            trial, steps = Trial(task, seed), STEPS[STEPS <= 100]
            for column, size in enumerate((len(trial.truth), len(trial.truth) // 4)):
                shortlist.ROWS = size
                scores[column] = curves.area(
                    steps, np.array([done["score"] for done in trial.ours(steps, "default", "default")])
                )
        yield [task.name, f"{cosine:.4f}", *("{:.1f} / {:.1f}".format(*100 * pair.mean(0)) for pair in (probes, areas))]


if __name__ == "__main__":
    print_table(
        [
            "Task",
            "Cosine of bfloat16 to float32",
            "Probe, float32 / bfloat16",
            "Area to 100 labels, all pairs / shortlist",
        ],
        rows(),
    )
