"""`audit` beside cleanlab, with a tenth of the labels wrong. Prints the table of docs/audit.md.

python benchmarks/audit.py [--seeds N] [CORPUS ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from cryloop import Learner
from cryloop.auditing.suspects import doubt_labels
from cryloop.models.head.pool import Pool
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.evaluation.folds import infant_folds
from shared import print_table, study

CORPORA = ("cries", "sounds", "digits", "voices", "emotions")
SEEDS = 5  # from 0; the method was chosen on those from 1000
WRONG_SHARE = 0.1
FOLDS = 10  # of infants, for cleanlab's classifier
STRENGTHS = (0.3, 1, 3, 10, 30)  # its C, on rows whose mean square length is 1
MOST_AXES = 1024  # a rotation that loses nothing, but for the 3,000 digits
SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def made_wrong(y: np.ndarray, seed: int) -> np.ndarray:
    """Returns the labels with a tenth of them moved to another class, by lot."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(y), round(WRONG_SHARE * len(y)), replace=False)
    noisy = y.copy()
    noisy[rows] = (y[rows] + rng.integers(1, y.max() + 1, len(rows))) % (y.max() + 1)
    return noisy


def regression_proba(X: np.ndarray, y: np.ndarray, infants: np.ndarray) -> np.ndarray:
    """Returns the held-out probabilities (strengths, rows, classes) of logistic regressions."""
    folds = infant_folds(y, infants, FOLDS, seed=0)
    proba = np.zeros((len(STRENGTHS), len(y), y.max() + 1))
    for fold in np.unique(folds):
        held = folds == fold
        model = LogisticRegression(max_iter=1000, warm_start=True, class_weight="balanced")
        for own, strength in zip(proba, STRENGTHS, strict=True):
            own[held] = model.set_params(C=strength).fit(X[~held], y[~held]).predict_proba(X[held])
    return proba


def cleanlab_rankings(y: np.ndarray, proba: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each of cleanlab's ways to list suspects, with its rows, worst first."""
    for score in SCORES:
        yield score, get_label_quality_scores(y, proba, method=score).argsort()
    yield "issues", find_label_issues(y, proba, return_indices_ranked_by=SCORES[0], n_jobs=1)


def compare(name: str, seeds: int) -> list[object]:
    """Returns a corpus's row: how many wrong labels are among as many first suspects."""
    source = study(name)
    labelled = source.labelled[source.labelled.y >= 0]
    infants, encoder = labelled.corpus.infants, EncoderSettings()
    X = embeddings(labelled.corpus, encoder)
    pool = Pool.of(X, infants)
    scaled = StandardScaler().fit_transform(np.asarray(X)) / X.shape[1] ** 0.5
    rotated = PCA(min(MOST_AXES, *X.shape), random_state=0).fit_transform(scaled)
    found: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        y = made_wrong(labelled.y, seed)
        is_wrong = y != labelled.y
        doubts = doubt_labels(replace(labelled, y=y), len(source.classes), encoder)
        rankings: list[tuple[str, object, np.ndarray]] = [("audit", None, doubts.suspects(y))]
        for strength, proba in zip(STRENGTHS, regression_proba(rotated, y, infants), strict=True):
            rankings += [("regression", (strength, w), r) for w, r in cleanlab_rankings(y, proba)]
        proba = Learner().fit(pool, y).held_out_proba()
        rankings += [("head", way, rows) for way, rows in cleanlab_rankings(y, proba)]
        for arm, variant, rows in rankings:
            found[arm][variant].append(int(is_wrong[rows[: is_wrong.sum()]].sum()))
    # cleanlab gets whichever of its variants turned out best on this corpus.
    ours, *peers = (np.array(max(variants.values(), key=sum)) for variants in found.values())
    lead = ours - max(peers, key=sum)
    margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(lead)
    return [
        name,
        f"{is_wrong.sum()} of {len(y):,}",
        *(f"{counts.mean():.1f}" for counts in (ours, *peers)),
        f"{lead.mean():+.1f} ({lead.mean() - margin:+.1f} to {lead.mean() + margin:+.1f})",
        f"{(lead > 0).sum()}, {(lead == 0).sum()}, {(lead < 0).sum()}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    options = parser.parse_args()
    header = [
        "Corpus",
        "Made wrong",
        "`audit`",
        "cleanlab, logistic regression",
        "cleanlab, cryloop's head",
        "Lead over the better (95%)",
        "Seeds won, tied, lost",
    ]
    print_table(header, (compare(name, options.seeds) for name in options.corpora))
