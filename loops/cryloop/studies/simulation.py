"""`simulate`: the round, replayed with known labels as the annotator.

Every arm of a seed has the same split, so that comparisons are paired.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.report.experiment_runs import add_simulation, study_run
from cryloop.report.html import simulation_report
from cryloop.results import Result
from cryloop.rounds import stopping
from cryloop.rounds.chance import above_chance
from cryloop.rounds.core import ActiveLearner, FitResult, Request
from cryloop.selection import find_strategy
from cryloop.studies.design import unit_of_study
from cryloop.studies.savings import Arm, ArmSummary, CurvePoint, Savings, summarise
from cryloop.studies.study import Study, load_study, study_settings, study_source
from cryloop.workspace.ingest import Source
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import balanced_accuracy, by_unit, unit_of
from cryloop_platform.io.tables import write_table
from cryloop_platform.store.results import Step, Unit
from cryloop_platform.system.arguments import Count, Manifest, Names, Overrides, Place, checked
from cryloop_platform.system.cluster import map_jobs
from cryloop_platform.system.progress import track

_HELD_OUT = 0.3  # of the labelled infants, where the manifest has no split


class Simulation(Savings):
    """What `simulate` returns, and writes to simulation.json."""

    seeds: int
    level: str
    unit: Unit  # what the scores count
    classes: list[str]
    out: str


@checked
def simulate(
    manifest: Manifest | Source,
    strategies: Names | None = None,
    pseudo: Names | None = None,
    seeds: Count = 20,
    batch: Count = 10,
    budget: Count = 200,
    out: Place = "simulation",
    preset: Place | None = None,
    overrides: Overrides = (),
    project: Place | None = None,
    ray: str | None = None,
    *,
    infant_from: str | None = None,
    label_from: str | None = None,
    infants: Manifest | None = None,
    columns: Mapping[str, str] | None = None,
    tiers: Sequence[str] = (),
) -> Result:
    """Replays known labels as the annotator, to compare strategies and ways of self-training.

    Args:
        manifest: A table of labelled audio, a DataFrame or a folder.
        strategies: The selection strategies to compare. Random picks are always added.
        pseudo: The pseudo-labelling methods; by default the configured one and "none".
        seeds: How many times each arm is run, each time on another split.
        batch: The labels that one round buys.
        budget: The labels that a run buys in all.
        out: The folder for curves.csv, curves.png, simulation.json and report.html.
        preset: The name or the file of a preset.
        overrides: Settings, as a dictionary or as key=value texts.
        project: The folder of a project that lends its settings.
        ray: The address of a Ray cluster to run the seeds on.
        infant_from, label_from, infants, columns, tiers: How to read it, as in `Project.ingest`.

    Returns:
        A `Simulation`. Its table has a row for each arm, and the table "curves" one for each round.
    """
    source = study_source(manifest, infant_from, label_from, infants, columns, tiers)
    settings = study_settings(project, preset, overrides)
    out = Path(out)
    methods = pseudo or [settings.pseudo.method, "none"]
    strategies = [*(strategies or [settings.selection.strategy]), "random"]
    arms = list(dict.fromkeys(Arm(name, method) for name in strategies for method in methods))
    for strategy, method in arms:  # a mistyped name should not cost the wait for embedding
        find_strategy(strategy)
        ActiveLearner(load_settings(settings, pseudo={"method": method}), 2)
    study = load_study(source, settings, out, project)
    embeddings(study.labelled.corpus, settings.encoder)
    steps = [*range(batch, budget, batch), budget]
    play = functools.partial(replay_seed, study, settings, arms, steps)
    data = study.labelled, study.classes
    options = {"seeds": seeds, "batch": batch, "budget": budget}
    with study_run("simulate", out, project, {"": settings}, data, **options) as run:
        jobs = map_jobs(play, range(seeds), ray, is_light=settings.model.kind == "head")
        played = list(track(jobs, "Simulating", seeds))
        points = [point for seed_points, _ in played for point in seed_points]
        write_table(out / "curves.csv", CurvePoint._fields, points)
        ceiling = float(np.mean([ceiling for _, ceiling in played]))
        summary: Simulation = {
            **summarise(points, arms, ceiling, len(study.classes)),
            "seeds": seeds,
            "level": settings.level,
            "unit": unit_of_study(study),
            "classes": study.classes,
            "out": str(out),
        }
        (out / "simulation.json").write_text(json.dumps(summary))
        add_simulation(run, summary, simulation_report(summary, out))
    return Result(
        summary,
        arms=[_arm_row(arm) for arm in summary["arms"]],
        curves=[point._asdict() for point in points],
    )


def _arm_row(arm: ArmSummary) -> dict[str, Any]:
    low, high = arm["saving_interval"] or (None, None)
    return {
        "strategy": arm["strategy"],
        "pseudo": arm["pseudo"],
        "balanced_accuracy": arm["mean"][-1],
        "area": arm["area"],
        "labels_to_target": arm["labels_to_target"],
        "saving": arm["saving"],
        "saving_low": low,
        "saving_high": high,
        "saving_is_bound": arm["saving_is_bound"],
    }


def held_out(study: Study, seed: int) -> np.ndarray:
    """Returns which rows this seed tests on: the manifest's split, or else random infants."""
    infants = study.labelled.corpus.infants
    if study.has_split:
        return study.labelled.corpus.is_test
    # By each infant's first clip, an order that does not depend on that of the manifest's rows.
    candidates = list(dict.fromkeys(infants[~study.never_test & (study.labelled.y >= 0)].tolist()))
    count = max(round(_HELD_OUT * len(candidates)), 1)
    return np.isin(infants, np.random.default_rng(seed).permutation(candidates)[:count])


def replay_seed(
    study: Study, settings: Settings, arms: Sequence[Arm], steps: Sequence[int], seed: int
) -> tuple[list[CurvePoint], float]:
    """Returns every arm's curve on one seed's split, and the score with all training labels."""
    is_test = held_out(study, seed)
    truth = study.labelled[~is_test]
    test = study.labelled[is_test & (study.labelled.y >= 0)]
    if not len(test):
        raise UserError("No test infant of the manifest has a label.")
    settings = settings.model_copy(deep=True, update={"seed": settings.seed + seed})
    # One learner serves all arms, so that they share its label-free transforms.
    learner = ActiveLearner(settings, len(study.classes))
    points = []
    for arm in arms:
        settings.selection.strategy, settings.pseudo.method = arm
        points += replay(learner, truth, test, steps, study.classes, seed)
    with_all_labels = learner.learn(truth, np.random.default_rng(seed), self_train=0)
    return points, _score(with_all_labels, test, unit_of_study(study))


def replay(
    learner: ActiveLearner,
    truth: Labelled,
    test: Labelled,
    steps: Sequence[int],
    classes: Sequence[str],
    seed: int,
) -> list[CurvePoint]:
    """Runs rounds from no labels, answering each pick from `truth`, and returns their curve.

    Args:
        learner: Runs the rounds, under the arm's settings.
        truth: The training rows with their labels. A row with none is never picked.
        test: The labelled rows that score each round.
        steps: How many labels have been bought after each round.
        classes: The names of the classes.
        seed: The number of this run, which is only recorded.
    """
    arm = Arm(learner.settings.selection.strategy, learner.settings.pseudo.method)
    y = np.concatenate([truth.y, test.y])
    infants = np.concatenate([truth.corpus.infants, test.corpus.infants])
    unit = unit_of(y[y >= 0], infants[y >= 0])
    units = learner.level.units(truth.corpus)
    known = replace(truth, y=np.full(len(truth), -1), units=units)
    rng = np.random.default_rng(learner.settings.seed)
    points = []
    history: list[Step] = []
    guesses = None
    spent = 0
    for goal in [*steps, None]:  # the last round only learns
        request = functools.partial(_request, truth, goal - spent if goal else 0)
        result = learner.run_round(known, classes, rng, request, guesses)
        if spent:
            history.append({**result.step, "labels": spent})
            if stopping.has_settled(history):  # only then can the folds change the advice
                fitted = result.fitted
                history[-1]["above_chance"] = above_chance(fitted.model, fitted.training)
            point = CurvePoint(
                *arm,
                seed=seed,
                labels=spent,
                balanced_accuracy=_score(result.fitted, test, unit),
                pseudo_labels=int((result.fitted.pseudo >= 0).sum()),
                stop_advised=int(stopping.advice(history)["stop"]),
            )
            points.append(point)
        if not len(result.picks):
            break
        picks = _rows_in(truth, result.fitted)[result.picks]
        known = replace(known, y=np.where(np.isin(units, units[picks]), truth.y, known.y))
        spent += len(picks)
        guesses = result.guesses
    return points


def _rows_in(truth: Labelled, fitted: FitResult) -> np.ndarray:
    """Returns the row of `truth` for each row of the fit, which may have taken a sample."""
    return np.searchsorted(truth.corpus.keys, fitted.training.corpus.keys)


def _request(truth: Labelled, count: int, fitted: FitResult) -> Request:
    has_answer = truth.y[_rows_in(truth, fitted)] >= 0
    return Request(count, queued=np.zeros_like(has_answer), askable=has_answer)


def _score(fitted: FitResult, test: Labelled, unit: Unit) -> float:
    """Returns the balanced accuracy. With labels of one class only, every guess is that class."""
    if not fitted.model:
        return balanced_accuracy(test.y, np.full(len(test), fitted.training.y.max()))
    proba = fitted.model.ranking_proba(test.corpus)
    scored = by_unit(test.y, proba, test.corpus.infants, test.units, unit)
    return balanced_accuracy(scored.y, scored.proba.argmax(1))
