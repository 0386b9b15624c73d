"""Annotators who are wrong 5%, 15% and 40% of the time. Prints the table of docs/teams.md.

python benchmarks/team.py [SEEDS]

Each arm is a real project on the cries. Gold, second opinions and adjudication all count as
answers.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cryloop import Project
from cryloop.models.protocol import scored_on
from cryloop.rounds.core import ActiveLearner
from cryloop.rounds.runner import run_round
from cryloop.workspace.team import name_gold
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.evaluation.classification import balanced_accuracy
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.tables import write_table
from cryloop_platform.system.cluster import map_jobs
from shared import CACHE, data, print_table

ERRORS = {"careful": 0.05, "fair": 0.15, "careless": 0.4}  # each annotator's share of wrong answers
ANSWERS = (150, 300, 600)  # the budgets of the majority vote; cryloop gets half of each
GOLD = 10  # tasks whose true label the project knows


def accuracy(model: object, test: object) -> float:
    """Returns the model's balanced accuracy on the test clips."""
    scored = scored_on(model, test, 2)
    return balanced_accuracy(scored.y, scored.proba.argmax(1))


def one_seed(seed: int) -> tuple[list[float], list[float], list[float], list[bool]]:
    """Returns four lists with one value for each budget.

    They are the accuracy of a majority vote on random clips, the same on the default's picks,
    cryloop's accuracy, and whether it ranked the annotators rightly.
    """
    rows = [row for row in read_source(data() / "cries/manifest.csv")[0] if row.label]
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        project = Project.init(
            folder,
            ["cry", "not_cry"],
            overrides=[f"seed={seed}", "selection.test_share=0", "clips.test_infants=0.3"],
        )
        project.cache = CACHE / "cache"
        write_table(
            Path(folder, "m.csv"), ("path", "infant"), [(str(row.path), row.infant) for row in rows]
        )
        project.ingest(Path(folder, "m.csv"))
        by_path = {row.path: project.classes.index(row.label) for row in rows}
        everything = project.labelled()
        corpus = everything.corpus
        truth = replace(
            everything,
            y=np.array([by_path[corpus.recording(row).path] for row in range(len(corpus))]),
            units=np.arange(len(corpus)),
        )
        pool, test = truth[~corpus.is_test], truth[corpus.is_test]

        def by_majority(strategy: str) -> Iterator[float]:
            """Three answers a clip, under the same model."""
            loop = ActiveLearner(project.settings.model_copy(deep=True), 2)
            loop.settings.selection.strategy = strategy
            is_wrong = rng.random((3, len(pool))) < np.array([*ERRORS.values()])[:, None]
            votes = np.where(is_wrong.sum(0) >= 2, 1 - pool.y, pool.y)
            known = replace(pool, y=np.full(len(pool), -1))
            fitted = loop.learn(known, rng)
            for labels in range(10, ANSWERS[-1] // 3 + 1, 10):
                picks = loop.pick(fitted, 10, np.zeros(len(pool), bool), True, rng)
                known.y[picks] = votes[picks]
                fitted = loop.learn(known, rng)
                if 3 * labels in ANSWERS:
                    yield accuracy(fitted.model, test)

        gold = [
            (str(pool.corpus.recording(row).path), project.classes[pool.y[row]])
            for row in rng.permutation(len(pool))[:GOLD]
        ]
        write_table(Path(folder, "gold.csv"), ("path", "label"), gold)
        name_gold(project, Path(folder, "gold.csv"))
        by_hash = {corpus.recording(row).hash: int(truth.y[row]) for row in range(len(corpus))}
        team = SimulatedTeam(
            project.store, lambda subject: by_hash[subject.recording], ERRORS, seed
        )
        ours = []
        ranked = []
        for budget in (answers // 2 for answers in ANSWERS):
            while len(team.answers) + GOLD < budget:
                run_round(project, team)
            # Making the gold labels cost an answer each.
            project.store.answers.record(team.answers[: budget - GOLD])
            known = project.labelled()
            fitted = ActiveLearner(project.settings, 2).learn(known[~known.corpus.is_test], rng)
            ours.append(accuracy(fitted.model, test))
            ranking = [row["annotator"] for row in project.team()["annotators"]]
            ranked.append([name for name in ranking if name in ERRORS] == list(ERRORS))
        return list(by_majority("random")), list(by_majority("default")), ours, ranked


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 20
    by_seed = np.array(list(map_jobs(one_seed, range(seeds), is_light=True)))
    random, active, ours, ranked = by_seed.transpose(1, 2, 0)  # each (budgets, seeds)
    header = [
        "Answers",
        "Majority of three, random clips",
        "Majority of three, default picks",
        "cryloop, with half the answers",
        "Minus the better majority",
        "Ranked right",
    ]
    rows = []
    for at, answers in enumerate(ANSWERS):
        gap = ours[at] - max(random[at], active[at], key=np.mean)
        means = [f"{arm[at].mean():.3f}" for arm in (random, active, ours)]
        rows.append(
            [
                f"{answers}, and {answers // 2}",
                *means,
                f"{gap.mean():+.3f} ± {1.96 * gap.std(ddof=1) / seeds**0.5:.3f}",
                f"{ranked[at].sum():.0f} of {seeds}",
            ]
        )
    print_table(header, rows)
