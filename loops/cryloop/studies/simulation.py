"""`simulate`: the round, replayed with known labels as the annotator. Every arm of a seed has the same split."""

import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.report.html import simulation_report
from cryloop.report.publish import publish_simulation
from cryloop.rounds import stopping
from cryloop.rounds.core import ActiveLearner, FitResult
from cryloop.selection import find_strategy
from cryloop.studies.study import Study, load_study, study_settings
from cryloop.workspace.ingest import Source
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation import learning_curves
from cryloop_platform.evaluation.classification import balanced_accuracy, by_unit, interval
from cryloop_platform.io.tables import write_table
from cryloop_platform.system.cluster import map_jobs
from cryloop_platform.system.progress import track

Arm = tuple[str, str]  # strategy and pseudo-labelling method
_HELD_OUT = 0.3
_COLUMNS = (
    "strategy",
    "pseudo",
    "seed",
    "labels",
    "balanced_accuracy",
    "pseudo_labels",
    "stop_advised",
)


def simulate(
    manifest: str | Path | Source,
    strategies: Sequence[str] | None = None,
    pseudo: Sequence[str] | None = None,
    seeds: int = 20,
    batch: int = 10,
    budget: int = 200,
    out: str | Path = "simulation",
    preset: str | Path | None = None,
    overrides: Iterable[str] = (),
    project: str | Path | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Writes curves.csv, curves.png, simulation.json and report.html to `out`. There is always a random arm."""
    settings = study_settings(project, preset, overrides)
    out = Path(out)
    methods = pseudo or [settings.pseudo.method, "none"]
    arms = list(
        dict.fromkeys(
            (s, p)
            for s in [*(strategies or [settings.selection.strategy]), "random"]
            for p in methods
        )
    )
    if min(seeds, batch, budget) < 1:
        raise UserError("seeds, batch and budget must be 1 or more.")
    for strategy, method in arms:  # a mistyped name should not cost the wait for embedding
        find_strategy(strategy)
        ActiveLearner(load_settings(settings, pseudo={"method": method}), 2)
    study = load_study(manifest, settings, out, project)
    embeddings(study.labelled.corpus, settings.encoder)
    steps = [*range(batch, budget, batch), budget]
    play = functools.partial(replay_seed, study, settings, arms, steps)
    played = list(
        track(
            map_jobs(play, range(seeds), ray, is_light=settings.model.kind == "head"),
            "Simulating",
            seeds,
        )
    )
    rows = [row for seed_rows, _ in played for row in seed_rows]
    write_table(
        out / "curves.csv", _COLUMNS, ([row[column] for column in _COLUMNS] for row in rows)
    )
    summary = summarise(
        rows, arms, float(np.mean([ceiling for _, ceiling in played])), len(study.classes)
    )
    summary |= {"seeds": seeds, "level": settings.level, "classes": study.classes, "out": str(out)}
    (out / "simulation.json").write_text(json.dumps(summary))
    publish_simulation(out, settings, summary, simulation_report(summary, out))
    return summary


def held_out(study: Study, seed: int) -> np.ndarray:
    infants = study.labelled.corpus.infants
    if study.has_split:
        return study.labelled.corpus.is_test
    # By each infant's first clip, an order that does not depend on that of the manifest's rows.
    candidates = list(dict.fromkeys(infants[~study.never_test & (study.labelled.y >= 0)].tolist()))
    return np.isin(
        infants,
        np.random.default_rng(seed).permutation(candidates)[
            : max(round(_HELD_OUT * len(candidates)), 1)
        ],
    )


def replay_seed(
    study: Study, settings: Settings, arms: Sequence[Arm], steps: Sequence[int], seed: int
) -> tuple[list[dict[str, Any]], float]:
    """Every arm's rows, and the score with all training labels."""
    is_test = held_out(study, seed)
    truth = study.labelled[~is_test]
    test = study.labelled[is_test & (study.labelled.y >= 0)]
    if not len(test):
        raise UserError("No test infant of the manifest has a label.")
    settings = settings.model_copy(deep=True, update={"seed": settings.seed + seed})
    loop, rows = (
        ActiveLearner(settings, len(study.classes)),
        [],
    )  # one loop for all arms, which share its label-free transforms
    for strategy, method in arms:
        settings.selection.strategy, settings.pseudo.method = strategy, method
        arm = {"strategy": strategy, "pseudo": method, "seed": seed}
        rows += [arm | row for row in replay(loop, truth, test, steps, study.classes)]
    return rows, _score(loop, loop.learn(truth, np.random.default_rng(seed), self_train=0), test)


def replay(
    loop: ActiveLearner,
    truth: Labelled,
    test: Labelled,
    steps: Sequence[int],
    classes: Sequence[str],
) -> list[dict[str, Any]]:
    """A row with no known label is never picked. At the infant level, one pick reveals the whole infant."""
    known = replace(truth, y=np.full(len(truth), -1))
    rng = np.random.default_rng(loop.settings.seed)
    fitted, spent, rounds = loop.learn(known, rng), 0, []
    guesses: np.ndarray | None = None
    for step in steps:
        at = np.searchsorted(truth.corpus.keys, fitted.training.corpus.keys)
        picks = at[loop.pick(fitted, step - spent, np.zeros(len(at), bool), truth.y[at] >= 0, rng)]
        if not len(picks):
            break
        by_infant = loop.settings.level == "infant"
        revealed = (
            np.isin(truth.corpus.infants, truth.corpus.infants[picks])
            if by_infant
            else np.isin(np.arange(len(truth)), picks)
        )
        units = truth.corpus.infants if by_infant else np.arange(len(truth))
        known = replace(known, y=np.where(revealed, truth.y, known.y), units=units)
        spent = spent + len(picks)
        fitted = loop.learn(known, rng)
        is_whole_pool = fitted.model and len(fitted.training) == len(truth)
        earlier = guesses
        guesses = loop.ranking(fitted, fitted.training.corpus).argmax(1) if is_whole_pool else None
        rounds.append(
            {
                "labels": spent,
                "labels_by_class": dict(
                    zip(classes, known.counts(len(classes)).tolist(), strict=True)
                ),
                "movement": None
                if earlier is None or guesses is None
                else stopping.movement(earlier, guesses),
                "balanced_accuracy": _score(loop, fitted, test),
                "pseudo_labels": int((fitted.pseudo >= 0).sum()),
            }
        )
        rounds[-1]["stop_advised"] = int(stopping.advice(rounds)["stop"])
    return rounds


def _score(loop: ActiveLearner, fitted: FitResult, test: Labelled) -> float:
    """With labels of one class only, every guess is that class."""
    if not fitted.model:
        return balanced_accuracy(test.y, np.full(len(test), fitted.training.y.max()))
    scored = by_unit(test.y, loop.ranking(fitted, test.corpus), test.corpus.infants, test.units)
    return balanced_accuracy(scored.y, scored.proba.argmax(1))


def summarise(
    rows: Sequence[dict[str, Any]], arms: Sequence[Arm], ceiling: float, classes: int
) -> dict[str, Any]:
    """The target is 90% of the way from chance to the score with all labels. Savings are against plain random picks."""
    runs: dict[Arm, dict[int, list[dict[str, Any]]]] = {arm: {} for arm in arms}
    for row in rows:
        runs[row["strategy"], row["pseudo"]].setdefault(row["seed"], []).append(row)
    labels = np.array(
        [row["labels"] for row in max(runs[arms[0]].values(), key=lambda run: run[-1]["labels"])]
    )
    # A seed whose pool ran out early stays at its last score.
    scores = {
        arm: np.array(
            [
                np.interp(labels, [r["labels"] for r in run], [r["balanced_accuracy"] for r in run])
                for run in seeds.values()
            ]
        )
        for arm, seeds in runs.items()
    }
    target = 1 / classes + 0.9 * (ceiling - 1 / classes)
    baseline = (
        ("random", "none")
        if ("random", "none") in arms
        else next(arm for arm in arms if arm[0] == "random")
    )
    baseline_labels = learning_curves.labels_to_target(labels, scores[baseline].mean(0), target)
    summaries = []
    for arm, own in scores.items():
        needed = learning_curves.labels_to_target(labels, own.mean(0), target)
        ratios = learning_curves.resampled_labels(
            labels, scores[baseline], target
        ) / learning_curves.resampled_labels(labels, own, target)
        summaries.append(
            {
                "strategy": arm[0],
                "pseudo": arm[1],
                "mean": own.mean(0).tolist(),
                "interval": learning_curves.seed_interval(own).tolist(),
                "area": float(learning_curves.area(labels, own).mean()),
                "labels_to_target": needed,
                "saving": needed and float(baseline_labels or labels[-1]) / needed,
                "saving_interval": needed and interval(ratios),
                "saving_is_bound": baseline_labels is None,
            }
        )
    return {
        "labels": labels.tolist(),
        "all_labels": ceiling,
        "chance": 1 / classes,
        "target": target,
        "baseline": baseline,
        "arms": summaries,
    }
