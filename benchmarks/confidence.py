"""How far the default's confidence is from its accuracy, for docs/label-efficiency.md.

python benchmarks/confidence.py
"""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from cryloop_platform.evaluation.calibration import balanced_weights
from efficiency_arms import Trial
from efficiency_tasks import SEEDS, SUITE, Task
from shared import print_table

STEPS = (10, 20, 30, 40, 50, 75, 100, 150, 200)
SHOWN = (20, 50, 100, 200)


def gaps(task: Task, seed: int, dealt_to: str) -> list[float]:
    """Returns mean confidence less accuracy at each of SHOWN, with classes weighing the same.

    With `dealt_to`, two labels are dealt at random to each "infant" or "clip",
    and accuracy is a half.
    """
    trial = Trial(replace(task, steps=STEPS), seed)
    if dealt_to:
        training = trial.training
        owners = training.groups if dealt_to == "infant" else np.arange(len(training.y))
        labels = np.random.default_rng([seed, 1]).integers(2, size=len(owners))
        trial.training = replace(training, y=labels[owners])
    found = []
    for step, learner in zip(STEPS, trial.learners(), strict=True):
        if step in SHOWN:
            proba = learner.predict_proba(trial.X_test)
            is_right = 0.5 if dealt_to else learner.classes_[proba.argmax(1)] == trial.test.y
            weights = balanced_weights(trial.test.y)
            found.append(np.average(proba.max(1) - is_right, weights=weights))
    return found


def row(task: Task, dealt_to: str = "") -> list[str]:
    """Returns the mean gap over seeds and its deviation, in points."""
    runs = 100 * np.array([gaps(task, seed, dealt_to) for seed in SEEDS])
    name = f"{task.corpus}, labels dealt at random by {dealt_to}" if dealt_to else task.name
    return [name, *(f"{run.mean():+.1f} ± {run.std():.0f}" for run in runs.T)]


if __name__ == "__main__":
    tasks = {task.name: task for task in SUITE}
    meaningless = [("cries", "infant"), ("cries", "clip"), ("diagnosis by clip", "infant")]
    real = ["cries", "cries, one class thinned", "sounds", "diagnosis by clip", "seven emotions"]
    cases = [*meaningless, *((name, "") for name in real)]
    with threadpool_limits(1):
        print_table(
            ["Confidence less accuracy", *(f"{labels} labels" for labels in SHOWN)],
            (row(tasks[name], dealt_to) for name, dealt_to in cases),
        )
