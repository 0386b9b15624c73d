"""Replays rounds on real audio, to check the advice of `status`, for docs/leads.md.

python benchmarks/stopping.py [SEEDS]
"""

import functools
import sys
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from cryloop.report.advice import outlook
from cryloop.rounds import stopping
from cryloop.rounds.chance import above_chance
from cryloop.rounds.core import ActiveLearner, Request
from cryloop.studies.simulation import held_out
from cryloop.studies.study import Study, load_study
from cryloop.workspace.ingest import Source
from cryloop_platform.config.settings import SelectionSettings, Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.classification import balanced_accuracy, by_unit, score
from cryloop_platform.store.results import Score, Step
from shared import CACHE, data, print_table

BATCH = 10  # training labels in a round
BUDGET = 200  # training labels in a run
POOL = 400  # the most clips of training infants
JUDGED_AT = (50, 100, 200)  # labels
FORECAST_AT = (30, 60)  # labels
FORECAST_TESTS = 30  # the test labels that a forecast sees, for each class
TARGETS = (0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
WIDTH = 0.2  # asked of the interval; the corpora have too few infants for much less
TEST_BATCH = 16  # test labels in a round, while measuring


@dataclass(frozen=True)
class Task:
    """A manifest, and what is done to its labels."""

    name: str
    manifest: str
    level: Literal["clip", "infant"] = "clip"
    change: Literal["thin", "deal to infants", "deal to clips"] | None = None


LEARNABLE = [
    Task("cries", "cries/manifest.csv"),
    Task("cries, one class thinned to a tenth", "cries/manifest.csv", change="thin"),
    Task("sounds", "sounds/manifest.csv"),
    Task("digits", "digits/manifest.csv"),
    Task("emotions", "emotions/manifest.csv"),
    Task("voices", "voices/manifest.csv"),
    Task("voices, infant level", "voices/manifest.csv", "infant"),
]
UNLEARNABLE = [
    Task("reasons for crying", "cries/reasons.csv"),
    Task("cries, dealt to infants", "cries/manifest.csv", change="deal to infants"),
    Task("cries, dealt to clips", "cries/manifest.csv", change="deal to clips"),
    Task(
        "cries, dealt to infants, infant level", "cries/manifest.csv", "infant", "deal to infants"
    ),
    Task("voices, dealt to infants", "voices/manifest.csv", change="deal to infants"),
]


@dataclass(frozen=True)
class Run:
    """One seed's rounds, with each round's probabilities for all test clips."""

    steps: list[Step]
    proba: list[np.ndarray]
    test: Labelled
    classes: list[str]

    def states(self) -> list[str]:
        """Returns the advice after each round."""
        return [stopping.advice(self.steps[: at + 1])["state"] for at in range(len(self.steps))]

    def round_with(self, labels: int) -> int:
        """Returns the round with that many labels, or the last if the pool ran out before."""
        return max(at for at, step in enumerate(self.steps) if step["labels"] <= labels)

    def score(self, at: int, tests: int) -> Score:
        """Returns a round's score on the first `tests` test labels, in a live project's order."""
        order = list(dict.fromkeys(self.test.units.tolist()))
        rows = np.isin(self.test.units, order[:tests])
        known = self.test[rows]
        scored = by_unit(known.y, self.proba[at][rows], known.corpus.infants, known.units)
        return score(scored, self.classes)

    def truth(self, at: int) -> float:
        """Returns a round's balanced accuracy on all test labels."""
        scored = by_unit(self.test.y, self.proba[at], self.test.corpus.infants, self.test.units)
        return balanced_accuracy(scored.y, scored.proba.argmax(1))


@functools.cache
def _study(manifest: str) -> Study:
    return load_study(Source(data() / manifest), Settings(), CACHE)


def _split(task: Task, seed: int) -> tuple[Labelled, Labelled]:
    """Returns the training clips and the test clips of one seed, all with their labels."""
    study, rng = _study(task.manifest), np.random.default_rng(seed)
    clips, is_test = study.labelled, held_out(study, seed)
    infants = clips.corpus.infants
    if task.change == "deal to infants":
        clips = replace(clips, y=rng.integers(2, size=infants.max() + 1)[infants])
    if task.change == "deal to clips":
        clips = replace(clips, y=rng.integers(2, size=len(clips)))
    clips = replace(clips, units=infants if task.level == "infant" else np.arange(len(clips)))
    pool = np.flatnonzero(~is_test & (clips.y >= 0))
    if task.change == "thin":
        pool = pool[(clips.y[pool] != seed % 2) | (rng.random(len(pool)) < 0.1)]
    return clips[np.sort(rng.permutation(pool)[:POOL])], clips[is_test & (clips.y >= 0)]


def replay(task: Task, seed: int) -> Run:
    """Runs default rounds from no labels, and answers each pick with its known label."""
    truth, test = _split(task, seed)
    classes = _study(task.manifest).classes
    learner = ActiveLearner(Settings(level=task.level, seed=seed), len(classes))
    known = replace(truth, y=np.full(len(truth), -1))
    request = Request(BATCH, queued=np.zeros(len(truth), bool), askable=np.ones(len(truth), bool))
    run, rng, guesses = Run([], [], test, classes), np.random.default_rng(seed), None
    while True:
        result = learner.run_round(known, classes, rng, lambda _: request, guesses)
        if model := result.fitted.model:
            run.steps.append({**result.step, "above_chance": above_chance(model, known)})
            run.proba.append(model.predict_proba(test.corpus))
        if result.step["labels"] >= BUDGET or not len(result.picks):
            return run
        is_picked = np.isin(truth.units, truth.units[result.picks])
        known, guesses = replace(known, y=np.where(is_picked, truth.y, known.y)), result.guesses


def advice_row(runs: list[Run]) -> list[object]:
    """How often "nothing has been learnt" and "you could stop" were said, and what that cost."""
    states = [run.states() for run in runs]
    unlearnt = [
        sum(
            said[run.round_with(labels)] == "nothing_learnt"
            for run, said in zip(runs, states, strict=True)
        )
        for labels in JUDGED_AT
    ]
    stops = _stops(runs)
    if not stops:
        return [*unlearnt, 0, "", ""]
    labels = np.median([run.steps[at]["labels"] for run, at in stops])
    lost = np.mean([run.truth(-1) - run.truth(at) for run, at in stops])
    return [*unlearnt, len(stops), f"{labels:.0f}", f"{100 * lost:.1f}"]


def _stops(runs: list[Run]) -> list[tuple[Run, int]]:
    return [(run, said.index("settled")) for run in runs if "settled" in (said := run.states())]


def measuring_row(runs: list[Run]) -> list[object]:
    """What testing a settled model up to `WIDTH` costs, and whether ending there biases it."""
    settings = SelectionSettings(interval_width=WIDTH)
    spent, errors = [], []
    for run, at in _stops(runs):
        steps = run.steps[: at + 1]
        for tests in range(steps[-1]["labels"] // 4, len(run.test), TEST_BATCH):
            result = run.score(at, tests)
            if not stopping.is_measuring(steps, result, settings):
                spent.append(tests)
                errors.append(100 * (result["balanced_accuracy"] - run.truth(at)))
                break
    if not spent:
        return [len(_stops(runs)), 0, "", ""]
    bias = f"{np.mean(errors):+.1f} ± {np.std(errors) / np.sqrt(len(errors)):.1f}"
    return [len(_stops(runs)), len(spent), f"{np.median(spent):.0f}", bias]


def forecast_outcomes(run: Run) -> Counter[str]:
    """Counts how a run's forecasts came out. A target is reached by the mean of three rounds."""
    labels = np.array([step["labels"] for step in run.steps])
    truth = [run.truth(at) for at in range(len(labels))]
    smooth = np.array([np.mean(truth[max(at - 1, 0) : at + 2]) for at in range(len(truth))])
    outcomes = Counter[str]()
    for now in (run.round_with(count) for count in FORECAST_AT if labels[0] <= count < labels[-1]):
        rounds = [
            {**step, "has_model": True, "score": run.score(at, FORECAST_TESTS * len(run.classes))}
            for at, step in enumerate(run.steps[: now + 1])
        ]
        for target in TARGETS:
            said = outlook(rounds, stopping.advice(rounds), target, POOL)
            needed = labels[now:][smooth[now:] >= target] - labels[now]
            if said["verdict"] == "out_of_reach":
                outcomes.update(
                    ["out of reach", "reached anyway"] if len(needed) else ["out of reach"]
                )
            elif said["verdict"] == "within_reach":
                outcomes.update(["ranges", _range_outcome(said["more_labels"], needed)])
    return outcomes


def _range_outcome(more_labels: list[int], needed: np.ndarray) -> str:
    if not len(needed):
        return "not reached"
    low, high = more_labels
    # Labels come by the batch, so the target was passed somewhere in the last one.
    return "inside" if low <= needed[0] < high + BATCH else "outside"


def print_tables(runs: dict[Task, list[Run]]) -> None:
    """Prints the three tables of docs/leads.md."""
    unlearnt = [f"Nothing learnt, at {labels}" for labels in JUDGED_AT]
    print_table(
        ["Task", *unlearnt, "Ever told to stop", "Median labels then", "Points still to be had"],
        ([task.name, *advice_row(own)] for task, own in runs.items()),
    )
    print_table(
        ["Task", "Settled", "Got narrow enough", "Median test labels", "Bias, in points"],
        ([task.name, *measuring_row(own)] for task, own in runs.items() if _stops(own)),
    )
    kinds = ["ranges", "inside", "outside", "not reached", "out of reach", "reached anyway"]
    totals = {task: sum(map(forecast_outcomes, own), Counter()) for task, own in runs.items()}
    print_table(
        ["Task", *map(str.capitalize, kinds)],
        ([task.name, *(total[kind] for kind in kinds)] for task, total in totals.items() if total),
    )


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
    with threadpool_limits(1):
        tasks = (*LEARNABLE, *UNLEARNABLE)
        print_tables({task: [replay(task, seed) for seed in seeds] for task in tasks})
