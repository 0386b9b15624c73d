"""Label efficiency against scikit-activeml. Prints the tables of docs/label-efficiency.md.

    python benchmarks/label_efficiency.py [suite] [cries] [vectors] [parts]

Each finished curve is cached under a hash of the code that made it, so an interrupted run resumes.
"""

import ast
import functools
import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import cryloop
import cryloop_platform
from efficiency_arms import PARTS, Trial
from efficiency_peer import STRATEGIES, peer_curve, plain_vectors
from efficiency_tasks import ALL_CRIES, SEEDS, STEPS, SUITE, Task, draw, labels
from shared import CACHE, print_table

MATCHED_AT = (12, 20, 40)  # the peer's labels, whose scores cryloop must reach
NEVER = 160  # labels, for a score that is never reached
RATIO_LIMITS = (0.25, 8)
_SMALL_TASK = 200  # clips
_SMALL_TASK_BLOCKS = 4  # times the usual number of seeds

_HERE = Path(__file__).parent
_LOOPS = Path(cryloop.__file__).parent
_PLATFORM = Path(cryloop_platform.__file__).parent
_PEER_CODE = (_HERE / "efficiency_tasks.py", _HERE / "efficiency_peer.py")
_OUR_CODE = (
    *_PEER_CODE,
    _HERE / "efficiency_arms.py",
    *sorted(_LOOPS.glob("models/head/*.py")),
    *sorted(_LOOPS.glob("selection/*.py")),
    _PLATFORM / "embedding/pooling.py",
)


@functools.cache
def _fingerprint(files: tuple[Path, ...]) -> str:
    """Returns a hash of the code in `files`, whatever its comments, docstrings and layout."""
    code = "".join(ast.unparse(ast.parse(file.read_text())) for file in files)
    bare = "".join(re.sub(r'(?s)""".*?"""', "", code).split())
    return hashlib.sha256(bare.encode()).hexdigest()[:12]


def _seed_blocks(task: Task) -> list[range]:
    """Returns the task's seeds. One with few clips varies most and costs least, so it gets more."""
    blocks = _SMALL_TASK_BLOCKS if (labels(task) >= 0).sum() < _SMALL_TASK else 1
    return [range(block * len(SEEDS), (block + 1) * len(SEEDS)) for block in range(blocks)]


def _cached(
    task: Task,
    arm: str,
    code: tuple[Path, ...],
    curve: Callable[[int], list[float]],
    is_brief: bool = False,
) -> np.ndarray:
    """Returns an arm's curves (seeds, steps), in points. A brief run has only SEEDS."""
    curves = []
    for seeds in [SEEDS] if is_brief else _seed_blocks(task):
        path = CACHE / "curves" / _fingerprint(code) / f"{task.name}, {arm}, {seeds[0]}.json"
        if not path.exists():
            found = json.dumps([curve(seed) for seed in seeds])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(found)
        curves += json.loads(path.read_text())
    return 100 * np.array(curves)


def ours(task: Task, without: str = "", is_brief: bool = False) -> np.ndarray:
    """Returns the default's curves, or those of the default without one of its parts."""
    arm = f"without {without}" if without else "default"
    return _cached(task, arm, _OUR_CODE, lambda seed: Trial(task, seed, without).curve(), is_brief)


def peer(task: Task, name: str) -> np.ndarray:
    """Returns the curves of one of scikit-activeml's strategies, on the peer's own vectors."""

    def curve(seed: int) -> list[float]:
        pool, test = draw(task, seed)
        return peer_curve(task, seed, name, pool, test, *plain_vectors(task, pool, test))

    return _cached(task, name, _PEER_CODE, curve)


def peer_on_our_vectors(task: Task, name: str) -> np.ndarray:
    """Returns the curves of that strategy on cryloop's vectors, after every label-free step."""

    def curve(seed: int) -> list[float]:
        trial, X, X_test = _label_free(task, seed)
        return peer_curve(task, seed, name, trial.training, trial.test, X, X_test)

    return _cached(task, f"{name} on our vectors", _OUR_CODE, curve, is_brief=True)


@functools.lru_cache(len(SEEDS))
def _label_free(task: Task, seed: int) -> tuple[Trial, np.ndarray, np.ndarray]:
    trial = Trial(task, seed)
    return trial, trial.pool.label_free_vectors(), trial.pool.label_free_vectors(trial.X_test)


def best_peer(task: Task) -> str:
    """Returns the name of the peer's strategy with the largest area."""
    return max(STRATEGIES, key=lambda name: peer(task, name).mean())


def _labels_to_reach(curve: np.ndarray, score: float) -> float:
    if curve[-1] < score:
        return NEVER
    at = int(np.argmax(curve >= score))
    return np.interp(score, curve[at - 1 : at + 1], STEPS[at - 1 : at + 1]) if at else STEPS[0]


def _geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def saving(peer_curves: np.ndarray, our_curves: np.ndarray) -> float:
    """Returns how many times more labels the peer needs for its own scores at MATCHED_AT."""
    theirs, own = (np.maximum.accumulate(curves.mean(0)) for curves in (peer_curves, our_curves))
    scores = [theirs[STEPS.index(count)] for count in MATCHED_AT]
    ratios = [_labels_to_reach(theirs, score) / _labels_to_reach(own, score) for score in scores]
    return _geometric_mean(np.clip(ratios, *RATIO_LIMITS))


def _lead(differences: np.ndarray) -> str:
    """Returns the mean of paired differences (seeds,), with its standard error."""
    return f"{differences.mean():+.1f} ± {differences.std(ddof=1) / np.sqrt(len(differences)):.1f}"


def suite() -> None:
    """Prints each task's areas and saving, and the saving over all."""
    pairs = [(peer(task, best_peer(task)), ours(task)) for task in SUITE]
    rows = [
        [
            task.name,
            f"{peer(task, 'random').mean():.1f}",
            f"{theirs.mean():.1f} ({best_peer(task)})",
            f"{own.mean():.1f}",
            _lead((own - theirs).mean(1)),
            f"{saving(theirs, own):.2f}",
            f"{(own - ours(task, 'pseudo-labels')).mean():+.1f}",
        ]
        for task, (theirs, own) in zip(SUITE, pairs, strict=True)
    ]
    header = ["Task", "Peer, random", "Best peer", "cryloop", "Lead", "Saving"]
    print_table([*header, "Pseudo-labels add"], rows)
    overall = _geometric_mean(saving(theirs, own) for theirs, own in pairs)
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(500):
        draws = [rng.integers(len(own), size=len(own)) for _, own in pairs]
        drawn = zip(pairs, draws, strict=True)
        resampled.append(_geometric_mean(saving(p[seeds], o[seeds]) for (p, o), seeds in drawn))
    low, high = np.quantile(resampled, [0.025, 0.975])
    print(f"Saving over the suite: {overall:.2f} ({low:.2f} to {high:.2f}, 95% over seeds)\n")


def cries() -> None:
    """Prints the curves on the whole pool of cries."""
    arms = {"cryloop": ours(ALL_CRIES)} | {name: peer(ALL_CRIES, name) for name in STRATEGIES}
    rows = [[name, *(f"{score:.1f}" for score in curves.mean(0))] for name, curves in arms.items()]
    print_table(["Labels", *map(str, ALL_CRIES.steps)], rows)


def vectors() -> None:
    """Prints the areas of the peer's strategies on cryloop's vectors."""
    rows = (
        [
            task.name,
            *(f"{peer_on_our_vectors(task, name).mean():.1f}" for name in STRATEGIES),
            f"{ours(task, is_brief=True).mean():.1f}",
        ]
        for task in SUITE
    )
    print_table(["Task", *STRATEGIES, "cryloop"], rows)


def parts() -> None:
    """Prints what each part adds on each corpus, and whether the other four would have kept it."""
    corpora = list(dict.fromkeys(task.corpus for task in SUITE))

    def row(part: str) -> list[str]:
        gains = {
            task: (ours(task, is_brief=True) - ours(task, part, is_brief=True)).mean()
            for task in SUITE
        }
        by_corpus = np.array(
            [np.mean([gains[task] for task in SUITE if task.corpus == name]) for name in corpora]
        )
        is_kept = by_corpus.sum() - by_corpus > 0
        worst = min(gains, key=gains.__getitem__)
        return [
            part,
            *(f"{gain:+.1f}" for gain in by_corpus),
            f"{is_kept.sum()} of {len(corpora)}",
            f"{(by_corpus * is_kept).mean():+.1f}",
            f"{gains[worst]:+.1f} ({worst.name})",
        ]

    header = ["Part", *corpora, "Kept by the other four", "Gain on the fifth", "Worst task"]
    print_table(header, map(row, PARTS))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (suite, cries, vectors, parts)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or tables:
            tables[name]()
