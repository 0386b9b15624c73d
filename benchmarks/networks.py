"""How networks learn from few labels on the cries. Prints the tables of docs/self-training.md.

python benchmarks/networks.py [light-cnn | wav2vec2 | matching ...] [--folds N] [--seed N]

Each finished run is kept on disk, so the command can be stopped and run again.
"""

import argparse
from collections.abc import Iterator

import numpy as np

from cryloop_platform.evaluation import classification
from cryloop_platform.evaluation.classification import Scored
from network_runs import FOLDS, Outcome, Run, outcome
from shared import print_table

METHODS = ("none", "threshold", "fixmatch", "freematch", "default")
POOLS = {"light-cnn": 300, "wav2vec2": 200}  # clips, the labelled ones included
BUDGETS = (40, 100)
RANDOM_LABELS = (40, 100, 200, 400, 1000)  # the last is all that a split has


def over_folds(run: Run, folds: int) -> list[Outcome]:
    """Returns a run's outcome on each of the first folds."""
    return [outcome(run._replace(fold=fold)) for fold in range(folds)]


def joined(outcomes: list[Outcome]) -> Scored:
    """Returns the test clips of all folds. No infant is in two."""
    return Scored(
        np.concatenate([one.scored.y for one in outcomes]),
        np.vstack([one.scored.proba for one in outcomes]),
        np.concatenate([one.scored.infants for one in outcomes]),
    )


def score_cell(scored: Scored) -> str:
    """Returns the balanced accuracy in percent, with its interval over infants."""
    score = classification.score(scored, ["cry", "not_cry"])
    low, high = score["interval"]
    return f"{100 * score['balanced_accuracy']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def difference_cell(first: Scored, second: Scored) -> str:
    """Returns by how many points `first` is ahead, with the paired interval over infants."""
    paired = classification.paired_difference(first, second)
    low, high = paired["interval"]
    return f"{100 * paired['difference']:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def pseudo_cell(outcomes: list[Outcome]) -> str:
    """Returns the mean number of pseudo-labels, and the share that hidden labels agree with."""
    count = np.mean([one.pseudo_labels for one in outcomes])
    checked = sum(one.checked for one in outcomes)
    if not checked:
        return f"{count:.0f}"
    return f"{count:.0f}, {sum(one.right for one in outcomes) / checked:.0%} right"


def method_rows(network: str, folds: int, seed: int) -> Iterator[list[object]]:
    """Yields a row for each budget and method, all on the same random labels."""
    for labels in BUDGETS:
        run = Run(network, "none", labels, pool=POOLS[network], seed=seed)
        outcomes = {method: over_folds(run._replace(method=method), folds) for method in METHODS}
        scored = {method: joined(found) for method, found in outcomes.items()}
        for method in METHODS:
            yield [
                labels,
                f"`{method}`",
                score_cell(scored[method]),
                "" if method == "none" else difference_cell(scored[method], scored["none"]),
                "" if method == "default" else difference_cell(scored["default"], scored[method]),
                pseudo_cell(outcomes[method]),
            ]


def matching_rows(folds: int, seed: int) -> Iterator[list[object]]:
    """Yields the default on 40 picked labels, and `light-cnn` alone on ever more random ones."""
    picked = Run("light-cnn", "default", 40, is_picked=True, seed=seed)
    taught = over_folds(picked, folds)
    default = joined(taught)
    yield ["`default`", "40 picked", score_cell(default), "", pseudo_cell(taught)]
    others = [picked._replace(network="head"), picked._replace(method="none")]
    others += [Run("light-cnn", "none", labels, seed=seed) for labels in RANDOM_LABELS]
    for run in others:
        found = over_folds(run, folds)
        name = "the head itself" if run.network == "head" else "`none`"
        count = np.mean([one.labels for one in found])
        labels = f"{count:.0f} {'picked' if run.is_picked else 'random'}"
        yield [name, labels, score_cell(joined(found)), difference_cell(default, joined(found)), ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*POOLS, "matching"])
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for table in arguments.tables:
        if table == "matching":
            header = ["Method", "Labels", "Balanced accuracy", "The default's lead"]
            rows = matching_rows(arguments.folds, arguments.seed)
        else:
            header = ["Labels", "Method", "Balanced accuracy", "Over `none`", "The default's lead"]
            rows = method_rows(table, arguments.folds, arguments.seed)
        print_table([*header, "Pseudo-labels"], rows)
