"""The template that every strategy passes, and what the default promises beyond it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as draw
from sklearn.datasets import make_blobs

from cryloop import Learner, UserError, select
from cryloop.selection import STRATEGIES, shortlist

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def blobs(sizes=(40, 40, 40), known=0, dimensions=16, seed=0):
    X, truth = make_blobs(list(sizes), dimensions, random_state=seed)
    return X, np.where(np.arange(len(X)) < known, truth, -1), truth


@every_strategy
@pytest.mark.parametrize("known", [0, 1, 12])
def test_picks_are_new_distinct_and_repeatable(strategy, known):
    X, y, _ = blobs(known=known)
    before = X.copy(), y.copy()
    picks = select(X, y, 15, np.arange(len(X)) % 9, strategy, seed=3, exclude=[20, 21, 22])
    assert len(set(picks)) == 15
    assert not set(picks) & {*range(known), 20, 21, 22}
    assert (
        picks.tolist()
        == select(X, y, 15, np.arange(len(X)) % 9, strategy, seed=3, exclude=[20, 21, 22]).tolist()
    )
    assert (before[0] == X).all() and (before[1] == y).all()


@every_strategy
def test_a_pool_that_runs_out_gives_what_is_left(strategy):
    X, y, truth = blobs(known=117)
    assert sorted(select(X, y, 10, strategy=strategy)) == [117, 118, 119]
    assert len(select(X, truth, 10, strategy=strategy)) == 0
    assert select(X[:1], [-1], 5, strategy=strategy).tolist() == [0]


@every_strategy
def test_identical_rows_and_labels_of_one_class(strategy):
    assert len(set(select(np.ones((30, 4)), [0, 1] + [-1] * 28, 10, strategy=strategy))) == 10
    X, _, truth = blobs()
    one_class = np.where((truth == 0) & (np.arange(120) < 30), 0, -1)
    assert len(set(select(X, one_class, 10, strategy=strategy))) == 10


@every_strategy
def test_a_pool_too_large_for_all_pairs(strategy):
    X, y, _ = blobs((2000, 1500, 500), known=40)
    assert len(set(picks := select(X, y, 30, strategy=strategy))) == 30
    assert picks.min() >= 40


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    draw.sampled_from(list(STRATEGIES)),
    draw.integers(1, 40),
    draw.integers(1, 6),
    draw.integers(0, 50),
    draw.integers(0, 99),
)
def test_any_small_input(strategy, rows, columns, n, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(rows, columns))
    y = rng.integers(-6, 3, rows).clip(-1)
    queued = rng.random(rows) < 0.2
    picks = select(X, y, n, rng.integers(4, size=rows), strategy, seed, exclude=queued)
    free = np.flatnonzero((y < 0) & ~queued)
    assert len(set(picks) & set(free)) == len(picks) == min(n, len(free))


@pytest.mark.parametrize(
    ("strategy", "expected"), [("least_confidence", 1), ("margin", 0), ("entropy", 2)]
)
def test_uncertainty_scores_follow_their_formulas(strategy, expected):
    proba = [[0.5, 0.5, 0, 0], [0.4, 0.3, 0.3, 0], [0.43, 0.19, 0.19, 0.19], [0.9, 0.1, 0, 0]]
    assert select(np.eye(4), [-1] * 4, 1, strategy=strategy, proba=proba).tolist() == [expected]


@pytest.mark.parametrize("strategy", ["default", "herding", "typiclust", "k_centre"])
def test_the_first_batch_reaches_every_cluster(strategy):
    X, y, truth = blobs((30,) * 8)
    assert len(set(truth[select(X, y, 8, strategy=strategy)])) == 8


def test_the_default_keeps_away_from_near_duplicates_and_from_the_queue():
    X, _, _ = blobs((20, 20, 20))
    copies = np.repeat(X, 5, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (300, 16))
    first = select(copies, [-1] * 300, 10)
    assert len({*first // 5, *select(copies, [-1] * 300, 10, exclude=first) // 5}) == 20


def test_the_default_spreads_over_infants():
    X, y, _ = blobs((100, 100, 100), known=10)
    infants = np.where(np.arange(300) < 200, 0, np.arange(300) % 20)
    picks = select(X, y, 20, infants)
    assert (infants[picks] == 0).sum() <= 4  # random would give that infant 13 or 14


@pytest.mark.slow
def test_the_default_finds_a_class_of_two_percent_sooner_than_random():
    def labels_until_found(strategy, seed):
        X, y, truth = blobs((245, 245, 10), dimensions=32, seed=seed)
        while not (y == 2).any():
            picks = select(X, y, 5, strategy=strategy, seed=seed)
            y[picks] = truth[picks]
        return (y >= 0).sum()

    default, random = (
        np.mean([labels_until_found(name, seed) for seed in range(8)])
        for name in ("default", "random")
    )
    assert default < random / 2


def test_the_shortlist_picks_as_well_as_all_pairs(monkeypatch):
    X, truth = make_blobs(2600, 24, centers=20, cluster_std=5, random_state=0)

    def accuracy():
        y = np.full(len(X), -1)
        for _ in range(2):
            picks = select(X, y, 20)
            y[picks] = truth[picks]
        return Learner().fit(X, y).score(X, truth)

    short = accuracy()
    monkeypatch.setattr(shortlist, "ROWS", 10_000)
    assert short >= accuracy() - 0.02


def test_a_strategy_of_ones_own(tmp_path):
    (plug_in := tmp_path / "mine.py").write_text(
        "import numpy as np\ndef last(query): return np.flatnonzero(query.free)[-query.n:]"
    )
    X, y, _ = blobs()
    assert select(X, y, 2, strategy=f"{plug_in}:last").tolist() == [118, 119]
    with pytest.raises(UserError, match="2 distinct rows"):
        select(X, y, 2, strategy=lambda query: [0, 0])
    with pytest.raises(UserError, match="Did you mean 'margin'"):
        select(X, y, 2, strategy="margn")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"n": 2.5}, "cannot be 2.5"),
        ({"y": [0, 1]}, "as many labels"),
        ({"proba": np.ones(120)}, "proba must be a matrix"),
        ({"exclude": [500]}, "row numbers below 120"),
        ({"groups": ["anna"] * 119 + [None]}, "no infant for row 119"),
    ],
)
def test_a_wrong_argument_is_named(mistake, message):
    with pytest.raises(UserError, match=message):
        select(blobs()[0], **{"y": None} | mistake)
