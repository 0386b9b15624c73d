"""Label efficiency against scikit-activeml. Prints the tables of docs/label-efficiency.md.

    python benchmarks/label_efficiency.py [balanced] [imbalanced] [assembled] [small] [rare]

Each finished curve is cached under a hash of the code that made it, so an interrupted run resumes.
"""

import ast
import functools
import hashlib
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import cryloop
from cryloop.models.head.projection import Pool
from cryloop_platform.evaluation import learning_curves
from efficiency_arms import PEERS, Trial, tuned_penalty
from efficiency_tasks import (
    BALANCED,
    DEVELOPED_ON,
    IMBALANCED,
    SEEDS,
    UNTOUCHED,
    Task,
    draw,
    vectors,
)
from shared import CACHE, print_table

STEPS = np.array([*range(2, 21, 2), *range(30, 201, 10)])
SMALL_STEPS, SMALL_SEEDS = STEPS[STEPS <= 60], 20


@functools.cache
def fingerprint(*patterns: str) -> str:
    root = Path(cryloop.__file__).parent
    files = [
        *sorted(Path(__file__).parent.glob("efficiency_*.py")),
        *(file for pattern in patterns for file in sorted(root.glob(pattern))),
    ]
    code = "".join(
        re.sub(r'(?s)""".*?"""', "", ast.unparse(ast.parse(file.read_text()))) for file in files
    )
    return hashlib.sha256("".join(code.split()).encode()).hexdigest()[:12]


@functools.lru_cache(1)
def trial(task: Task, seed: int) -> Trial:
    return Trial(task, seed)


def cached(
    task: Task, seed: int, arm: str, code: str, compute: Callable[[Trial], object]
) -> object:
    path = CACHE / "curves" / code / f"{task.name} {seed} {arm}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute(trial(task, seed))))
    return json.loads(path.read_text())


def play(task: Task, encoder: str, also_our_learner: bool = False) -> dict[str, np.ndarray]:
    """By arm, an array of (seeds, steps). The peers get the vectors of `encoder`."""
    steps, seeds = (SMALL_STEPS, SMALL_SEEDS) if task.pool else (STEPS, SEEDS[task.source])
    vector_code = fingerprint("learning/representation.py", "neighbours.py")
    learner_code = fingerprint("learning/*.py", "neighbours.py")
    our_code = fingerprint("learning/*.py", "selection/*.py", "neighbours.py", "rounds/stopping.py")
    peer_code = vector_code if encoder == "default" else fingerprint()
    ours = {"default": ("default", "default"), "default, labels alone": ("none", "default")}
    ours |= {"default on layer 2": ("default", "layer 2")} if task.pool else {}
    found: dict[str, list] = {}
    for seed in range(seeds):
        print(f"{task.name}, {encoder}: seed {seed + 1} of {seeds}", file=sys.stderr)
        runs = {
            arm: cached(task, seed, arm, our_code, lambda t, how=how: t.ours(steps, *how))
            for arm, how in ours.items()
        }
        for name in PEERS:
            runs[name] = cached(
                task,
                seed,
                f"{name} on {encoder}",
                peer_code,
                lambda t, name=name: t.peer(steps, name, encoder),
            )
            if also_our_learner:
                arm = f"{name}, under our Learner"
                runs[arm] = cached(
                    task, seed, arm, learner_code, lambda t, rounds=runs[name]: t.relearned(rounds)
                )
        for arm, rounds in runs.items():
            for measure in rounds[0].keys() - {"rows"}:
                found.setdefault(arm if measure == "score" else f"{arm}: {measure}", []).append(
                    [r[measure] for r in rounds]
                )
        if not task.pool:
            found.setdefault("all labels", []).append(
                cached(task, seed, "all labels", vector_code, all_labels)
            )
    return {arm: np.array(rows) for arm, rows in found.items()}


def all_labels(t: Trial) -> list[float]:
    rows = np.flatnonzero(t.truth >= 0)
    return [
        *(
            t.linear_score(name, tuned_penalty(t.task, name, (None,)), rows)
            for name in ("default", "layer 2")
        ),
        1 / t.classes,
    ]


def target(played: dict[str, np.ndarray], share: float) -> float:
    *ceilings, chance = played["all labels"].mean(0)
    return chance + share * (max(ceilings) - chance)


def needed(played: dict[str, np.ndarray], arm: str, share: float = 0.9) -> float:
    return (
        learning_curves.labels_to_target(STEPS, played[arm].mean(0), target(played, share))
        or np.inf
    )


def labels(count: float) -> str:
    return f"{count:.1f}" if np.isfinite(count) else f"over {STEPS[-1]}"


def area(played: dict[str, np.ndarray], arm: str) -> float:
    return 100 * learning_curves.area(STEPS[: played[arm].shape[1]], played[arm].mean(0))


def by_arm(tasks: list[Task], results: list[dict[str, np.ndarray]], arms: list[str]) -> None:
    rows = [["targets", *(f"{target(r, 0.9):.3f} / {target(r, 0.95):.3f}" for r in results)]]
    for arm in arms:
        cells = [
            f"{labels(needed(r, arm))} / {labels(needed(r, arm, 0.95))} / {area(r, arm):.1f}"
            for r in results
        ]
        rows.append([arm, *cells])
    print_table(["Labels to 90% / to 95% / area", *(task.name for task in tasks)], rows)


def saving(name: str, results: list[dict[str, np.ndarray]], rivals: list[str]) -> list[str]:
    """Against whichever rival needs the fewest labels on each task. One that never gets there counts as the budget."""
    cells, means = [], []
    for share in (0.9, 0.95):
        ratios, draws, is_bound = [], [], False
        for r in results:
            best = min(rivals, key=lambda arm: (needed(r, arm, share), -area(r, arm)))
            is_bound |= (is_over := not np.isfinite(needed(r, best, share)))
            ratios.append(min(needed(r, best, share), STEPS[-1]) / needed(r, "default", share))
            draws.append(
                np.divide(
                    *(
                        learning_curves.resampled_labels(STEPS, r[arm], target(r, share))
                        for arm in (best, "default")
                    )
                )
            )
            cells.append(f"{'over ' * is_over}{ratios[-1]:.2f}" + f" ({best})" * (len(rivals) > 1))
        low, high = np.quantile(np.prod(draws, axis=0) ** (1 / len(results)), [0.025, 0.975])
        mean = f"{'over ' * is_bound}{np.prod(ratios) ** (1 / len(ratios)):.2f} ({low:.2f} to {high:.2f})"
        means.append(mean if all(ratios) else "the default misses it on a task")
    return [name, *cells[: len(results)], f"**{means[0]}**", means[1]]


def stopping_advice(tasks: list[Task], results: list[dict[str, np.ndarray]]) -> None:
    rows = []
    for task, r in zip(tasks, results, strict=True):
        said = r["default: stop"].any(1)
        at = r["default: stop"].argmax(1)[said]
        left = 100 * (r["default"][said, -1] - r["default"][said, at])
        figures = (
            [f"{np.median(STEPS[at]):.0f}", f"{left.mean():.1f}", f"{np.quantile(left, 0.9):.1f}"]
            if said.any()
            else ["-"] * 3
        )
        rows.append([task.name, f"{said.sum()} of {len(said)}", *figures])
    print_table(
        [
            "Task",
            "Runs told to stop",
            "Median labels then",
            "Points still to be had by 200 labels, mean",
            "90th percentile",
        ],
        rows,
    )


def small_tasks() -> None:
    results = {task: play(task, "layer 2") for task in DEVELOPED_ON + UNTOUCHED}
    best = max(PEERS, key=lambda name: np.mean([area(r, name) for r in results.values()]))
    arms = ["default", "default, labels alone", "default on layer 2", best, "random"]
    rows = []
    for half, tasks in (("developed on", DEVELOPED_ON), ("untouched", UNTOUCHED)):
        areas = np.array(
            [
                [
                    *(area(results[t], arm) for arm in arms),
                    max(area(results[t], name) for name in PEERS),
                ]
                for t in tasks
            ]
        )
        rows += [
            [task.name, *(f"{value:.1f}" for value in row)]
            for task, row in zip(tasks, areas, strict=True)
        ]
        rows.append([f"**mean, {half}**", *(f"**{value:.1f}**" for value in areas.mean(0))])
    print_table(
        [
            "Area to 60 labels",
            *arms[:3],
            f"{best} (best peer overall)",
            "random",
            "best peer for the task",
        ],
        rows,
    )


def until_found(task: Task, seed: int) -> list[int]:
    """Labels spent, two at a time, until a class thinned to 2% of the pool turns up: by the default, then at random."""
    rng = np.random.default_rng(seed)
    (rows, _, y, groups) = draw(task, seed)
    rare, rows = seed % (y.max() + 1), rows[y[rows] >= 0]
    common = rng.permutation(rows[y[rows] != rare])[:490]
    rows = np.sort([*common, *rng.permutation(rows[y[rows] == rare])[: round(len(common) / 49)]])
    pool = Pool.of(vectors(task.source, "default")[rows], groups[rows])
    spent = []
    for strategy in ("default", "random"):
        known = np.full(len(rows), -1)
        while rare not in known:
            picks = cryloop.select(pool, known, 2, strategy=strategy, seed=rng.integers(2**31))
            known[picks] = y[rows[picks]]
        spent.append(int((known >= 0).sum()))
    return spent


def rare_classes() -> None:
    means = [np.mean([until_found(task, seed) for seed in range(100)], axis=0) for task in BALANCED]
    rows = (
        [arm, *(f"{mean[n]:.0f}" for mean in means)] for n, arm in enumerate(("default", "random"))
    )
    print_table(["Labels until a class of 2% turns up, mean of 100 seeds", *SEEDS], rows)


def main(parts: list[str]) -> None:
    savings = []
    strategies = [name for name in PEERS if name != "random"]
    ours = ["default", "default, labels alone"]
    if "balanced" in parts:
        results = [play(task, "default", also_our_learner=True) for task in BALANCED]
        by_arm(
            BALANCED, results, [*ours, *PEERS, *(f"{name}, under our Learner" for name in PEERS)]
        )
        stopping_advice(BALANCED, results)
        savings += [
            saving("random, on the same vectors", results, ["random"]),
            saving("the best strategy, on the same vectors", results, strategies),
        ]
    if "imbalanced" in parts:
        results = [play(task, "default") for task in IMBALANCED]
        by_arm(IMBALANCED, results, [*ours, *PEERS])
        stopping_advice(IMBALANCED, results)
        savings.append(saving("the same, on imbalanced pools", results, strategies))
    if "assembled" in parts:
        results = [play(task, "wav2vec") for task in BALANCED]
        by_arm(BALANCED, results, list(PEERS))
        savings.append(saving("the assembled peer", results, list(PEERS)))
    if "small" in parts:
        small_tasks()
    if "rare" in parts:
        rare_classes()
    if savings:
        print_table(
            [
                "Saving against",
                *SEEDS,
                "Geometric mean (95% over seeds)",
                "The same, to the 95% target",
            ],
            savings,
        )


if __name__ == "__main__":
    for source in SEEDS:
        for encoder in ("default", "layer 2", "wav2vec"):
            vectors(source, encoder)  # on all cores, before the rest is held to one
    with threadpool_limits(1):
        main(sys.argv[1:] or ["balanced", "imbalanced", "assembled", "small", "rare"])
