"""What bfloat16, int8 and the shortlist cost in accuracy. Prints a table of docs/speed.md.

python benchmarks/fast_paths.py
"""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from cryloop.selection import shortlist
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.evaluation import learning_curves
from cryloop_platform.evaluation.classification import balanced_accuracy
from efficiency_arms import Trial
from efficiency_tasks import BALANCED, SEEDS, draw
from label_efficiency import STEPS
from shared import print_table, study

PRECISIONS = ("float32", "bfloat16", "int8")


def rows() -> Iterator[list[str]]:
    """Yields the table's row for each task."""
    for task in BALANCED:
        corpus = study(task.source).labelled.corpus
        vectors = [
            np.asarray(embeddings(corpus, EncoderSettings(precision=name))) for name in PRECISIONS
        ]
        plain, *fast = map(normalize, vectors)
        probes, areas = np.zeros((5, len(vectors))), np.zeros((min(SEEDS[task.source], 30), 2))
        for seed, scores in enumerate(probes):
            pool, test, y, _ = draw(task, seed * 3)
            known = pool[y[pool] >= 0]
            for column, X in enumerate(vectors):
                probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
                scores[column] = balanced_accuracy(
                    y[test], probe.fit(X[known], y[known]).predict(X[test])
                )
        for seed, scores in enumerate(areas):
            trial, steps = Trial(task, seed), STEPS[STEPS <= 100]
            for column, size in enumerate((len(trial.truth), len(trial.truth) // 4)):
                shortlist.ROWS = size
                curve = [done["score"] for done in trial.ours(steps, "default", "default")]
                scores[column] = learning_curves.area(steps, np.array(curve))
        yield [
            task.name,
            " / ".join(f"{(plain * X).sum(1).mean():.4f}" for X in fast),
            *(
                " / ".join(f"{100 * value:.1f}" for value in table.mean(0))
                for table in (probes, areas)
            ),
        ]


if __name__ == "__main__":
    header = ["Task", "Cosine to float32, bfloat16 / int8", "Probe, float32 / bfloat16 / int8"]
    print_table([*header, "Area to 100 labels, all pairs / shortlist"], rows())
