import csv
import json

import numpy as np
import pytest
from sklearn import metrics

from cryloop import UserError, evaluate, simulate, tune
from cryloop.studies import cross_validation
from cryloop_platform.ingest.annotation_files import AnnotationFiles
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import annotations
from tests.support.processes import as_flags, wandb_run
from tests.support.projects import write_manifest


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_simulation_has_a_paired_random_arm_and_repeats(manifest, quick, tmp_path, cli):
    flags = [
        "--strategies",
        "margin",
        "--pseudo",
        "default,none",
        "--seeds",
        2,
        "--batch",
        6,
        "--budget",
        15,
        *as_flags(quick),
    ]
    summary = cli("simulate", manifest, *flags, "--out", tmp_path / "a", "--json")
    rows = rows_of(tmp_path / "a/curves.csv")
    assert [(r["strategy"], r["pseudo"], r["seed"], r["labels"]) for r in rows] == [
        (strategy, pseudo, seed, labels)
        for seed in "01"
        for strategy in ("margin", "random")
        for pseudo in ("default", "none")
        for labels in ("6", "12", "15")
    ]
    assert (
        rows[0]["balanced_accuracy"] == rows[6]["balanced_accuracy"]
    )  # the same first picks, on the same split
    assert all(int(row["pseudo_labels"]) == 0 for row in rows if row["pseudo"] == "none")
    assert summary["arms"][0]["mean"][-1] == pytest.approx(
        np.mean([float(rows[n]["balanced_accuracy"]) for n in (2, 14)])
    )
    assert "saving" in cli("simulate", manifest, *flags, "--out", tmp_path / "b")
    assert (
        rows_of(tmp_path / "b/curves.csv") == rows
        and (tmp_path / "a/curves.png").stat().st_size > 10_000
    )


def test_a_manifests_split_holds_and_unlabelled_rows_are_never_picked(manifest, quick, tmp_path):
    rows = [
        (
            r.path,
            r.infant,
            r.label * (r.path.stem == "0"),
            "test" if r.infant < "infant020" else "train",
        )
        for r in read_source(manifest)[0]
    ]
    summary = simulate(
        write_manifest(tmp_path / "m.csv", rows, "path,infant,label,split"),
        seeds=2,
        budget=50,
        out=tmp_path,
        overrides=quick,
    )
    assert summary["labels"] == [10, 20]
    assert (
        len(
            {
                row["balanced_accuracy"]
                for row in rows_of(tmp_path / "curves.csv")
                if row["labels"] == "20" and row["pseudo"] == "none"
            }
        )
        == 1
    )


def test_simulating_infants_and_a_network(manifest, quick, tmp_path):
    rows = [(r.path, r.infant, "ab"[int(r.infant[-1]) % 2]) for r in read_source(manifest)[0]]
    by_infant = simulate(
        write_manifest(tmp_path / "m.csv", rows),
        seeds=1,
        out=tmp_path,
        overrides=[*quick, "level=infant"],
    )
    assert by_infant["labels"] == [10, 20, 28]
    short = [*quick, "training.epochs=1", "model.input_s=1"]
    assert simulate(manifest, ["random"], ["threshold"], 1, 8, 16, tmp_path, "light-cnn", short)[
        "labels"
    ] == [8, 16]


def test_the_default_reaches_085_on_real_cries_with_100_labels(data, real_cache):
    summary = simulate(
        data / "cries/manifest.csv", pseudo=["default"], seeds=20, budget=100, out=real_cache
    )
    default, random = summary["arms"]
    assert default["mean"][-1] >= 0.85 and default["area"] > random["area"]
    assert (
        len(json.loads(wandb_run(real_cache, "history", "--keys", "default/default"))["rows"]) == 10
    )


def test_the_parents_reasons_score_near_chance(data, real_cache):
    result = evaluate(
        data / "cries/reasons.csv", repeats=3, out=real_cache, overrides=["wandb.mode=disabled"]
    )["infant"]
    assert result["balanced_accuracy"] < 0.3 and result["interval"][0] < 0.2 < result["interval"][1]


def test_made_up_diagnoses_are_learnt_only_when_the_split_is_by_segment(data, tmp_path):
    units = {}
    rows = read_source(data / "cries/reasons.csv")[0]
    files = AnnotationFiles({row.path: row.infant for row in rows}, [data / "cries/regions"], False)
    for row in rows:
        marks = annotations.read(files.find(row.path), 10, 8000)
        units.setdefault(row.infant, []).extend((row.path, start, end) for start, end, _ in marks)
    infants = np.random.default_rng(0).permutation(
        sorted(units, key=lambda name: -len(units[name]))[:51]
    )
    rows = [
        (*unit, name, ("healthy", "sepsis", "RDS")[n % 3])
        for n, name in enumerate(infants)
        for unit in units[name]
    ]
    path = write_manifest(tmp_path / "m.csv", rows, "path,start,end,infant,label")
    result = evaluate(
        path, protocol="both", repeats=1, out=tmp_path, overrides=["wandb.mode=disabled"]
    )
    assert result["segment"]["inflated"] and result["segment"]["balanced_accuracy"] > 0.55
    assert result["infant"]["balanced_accuracy"] < 0.43 and result["infant"]["interval"][0] < 1 / 3
    assert result["segment"]["inflation"] > 0.15


@pytest.fixture
def two_sites(manifest, tmp_path):
    """The device gives the label away."""
    rows = [
        (
            r.path,
            r.infant,
            r.label,
            "north" if r.infant < "infant020" else "south",
            r.label == "cry",
        )
        for r in read_source(manifest)[0]
    ]
    return write_manifest(tmp_path / "sites.csv", rows, "path,infant,label,Site,device")


def test_an_evaluation_compares_presets_on_the_same_folds_and_keeps_everything(
    two_sites, quick, tmp_path, cli
):
    flags = [
        *as_flags(
            [
                *quick,
                "wandb.mode=offline",
                "model.grid={n_estimators: [20], max_depth: [70], min_samples_split: [2]}",
            ]
        ),
        "--out",
        tmp_path,
    ]
    result = cli(
        "evaluate",
        two_sites,
        "--preset",
        "default",
        "--preset",
        "gfcc-forest",
        "--by",
        "site",
        *flags,
        "--json",
    )
    first, second = (
        rows_of(tmp_path / f"predictions-{name}-infant.csv") for name in ("default", "gfcc-forest")
    )
    assert len(first) == 160 and [row["fold"] for row in first] == [row["fold"] for row in second]
    assert len({(row["infant"], row["fold"]) for row in first}) == 40
    assert result["infant"]["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(
            *zip(*((r["label"], r["predicted"]) for r in first), strict=True)
        )
    )
    forest, (comparison,) = result["presets"]["gfcc-forest"]["infant"], result["comparisons"]
    assert comparison["difference"] == pytest.approx(
        forest["balanced_accuracy"] - result["infant"]["balanced_accuracy"]
    )
    assert comparison["interval"][0] < comparison["difference"] < comparison["interval"][1]
    assert len(forest["importances"]) == 17 and sum(
        forest["importances"].values()
    ) == pytest.approx(1)
    assert (
        result["infant"]["subgroups"]["site"]["north"]["scored"] == 80
        and result["infant"]["roc"]["cry"]["auc"] > 0.7
    )
    assert {name: found["predicts_label"] for name, found in result["metadata_alone"].items()} == {
        "device": True,
        "site": False,
    }
    assert json.loads((tmp_path / "evaluation.json").read_text()).keys() >= {
        "seed",
        "versions",
        "settings",
    }
    assert "gfcc-forest/infant/balanced_accuracy" in wandb_run(tmp_path, "summary")
    assert all(
        (tmp_path / f"{name}-default-infant.png").exists()
        for name in ("roc", "confusion", "calibration")
    )


def test_holding_out_a_site(two_sites, quick, tmp_path, cli):
    words = cli(
        "evaluate",
        two_sites,
        "--hold-out",
        "site",
        "--protocol",
        "both",
        "--out",
        tmp_path,
        *as_flags(quick),
    )
    assert "Beware: device alone" in words and "segment (inflated)" in words
    assert {
        (row["infant"] < "infant020", row["fold"])
        for row in rows_of(tmp_path / "predictions-default-infant.csv")
    } == {(True, "0"), (False, "1")}
    with pytest.raises(UserError, match="Did you mean 'site'"):
        evaluate(two_sites, hold_out="sight", out=tmp_path, overrides=quick)


@pytest.mark.parametrize(("trials", "expected"), [(None, 4), (3, 3)])
def test_tuning_is_never_scored_on_the_infants_that_chose(
    manifest, quick, tmp_path, monkeypatch, trials, expected
):
    heard, tested, real = [], [], cross_validation.out_of_fold

    def spy(labelled, classes, settings, folds):
        heard.append(set(labelled.corpus.infants))
        tested.append(set(labelled.corpus.infants[folds >= 0]))
        return real(labelled, classes, settings, folds)

    monkeypatch.setattr(cross_validation, "out_of_fold", spy)
    search = ["search.pseudo.method=[none, adaptive]", "search.encoder.pooling=[mean, loud]"]
    result = tune(manifest, trials=trials, out=tmp_path, overrides=[*quick, *search])
    assert len(result["trials"]) == expected and (
        trials or len({str(trial["settings"]) for trial in result["trials"]}) == 4
    )
    assert (
        result["best"] == max(result["trials"], key=lambda trial: trial["search_score"])["settings"]
    )
    assert len(tested[-1]) >= 8 and not tested[-1] & set().union(*heard[:-1])
    monkeypatch.undo()
    tuned = evaluate(manifest, [result["preset"]], out=tmp_path, repeats=1)
    assert tuned["infant"]["balanced_accuracy"] > 0.5
