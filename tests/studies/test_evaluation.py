"""`evaluate` as a clinical study uses it."""

import csv
import json
from collections import defaultdict

import numpy as np
import pytest
from sklearn import metrics

from cryloop import Project, UserError, evaluate, simulate
from cryloop.studies import cross_validation, evaluation
from cryloop_platform.ingest.sources import read_source
from tests.support.processes import as_flags
from tests.support.projects import write_manifest


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def cohort(manifest, tmp_path_factory):
    """A folder with unlabelled recordings, and a table of diagnoses that the sound mostly tells."""
    folder = tmp_path_factory.mktemp("cohort")
    clips = defaultdict(list)
    for row in read_source(manifest)[0]:
        clips[row.label].append(row.path)
    recordings, infants = [], []
    for number in range(30):
        diagnosis, sound = [("healthy", "background"), ("sepsis", "cry")][number % 2]
        paths = [clips[sound].pop(), clips[sound].pop(), clips["babble"].pop()]
        recordings += [(path, f"N{number:02}") for path in paths]
        sex = "fFmm"[number % 8 // 2]
        infants.append((f"N{number:02}", diagnosis, sex, 20 + number * 1.5, f"<b>{number % 7}"))
    write_manifest(folder / "recordings.csv", recordings, "path,infant")
    write_manifest(folder / "infants.csv", infants, "infant,diagnosis,sex,age,ward")
    return folder


@pytest.fixture
def run(cohort, quick, cli, monkeypatch):
    """Evaluates the cohort from the command line. It draws no figures unless asked to."""

    def evaluated(*flags, draws=False):
        with monkeypatch.context() as patch:
            if not draws:
                patch.setattr("cryloop.studies.publication.folder.figures", lambda result: {})
            source = [cohort / "recordings.csv", "--infants", cohort / "infants.csv"]
            out = ["--out", cohort / "out", "--folds", 3]
            return cli("evaluate", *source, *out, *as_flags(quick), *flags)

    return evaluated


def by_infant(path):
    """Returns, for each repeat in a file of predictions, the labels and mean probabilities."""
    clips = defaultdict(lambda: defaultdict(list))
    for row in rows_of(path):
        is_positive = row["label"] == "sepsis"
        clips[row["repeat"]][row["infant"], is_positive].append(float(row["p_sepsis"]))
    return [
        (np.array([key[1] for key in own]), np.array([np.mean(p) for p in own.values()]))
        for own in clips.values()
    ]


def test_with_diagnoses_from_a_table_every_figure_is_by_infant(run, cohort):
    flags = ["--positive", "Sepsis", "--prevalence", 0.1, "--repeats", 2, "--protocol", "both"]
    result = run(*flags, "--by", "sex", "--by", "age", "--by", "ward", "--json", draws=True)
    score, out = result["infant"], cohort / "out"
    assert (score["unit"], score["scored"], np.sum(score["confusion"])) == ("infant", 30, 30)
    expected = [
        (np.mean(p[y] > 0.5), np.mean(p[~y] < 0.5), metrics.roc_auc_score(y, p))
        for y, p in by_infant(out / "predictions-default-infant.csv")
    ]
    assert len(expected) == 2
    for name, value in zip(
        ("sensitivity", "specificity", "auc"), np.mean(expected, 0), strict=True
    ):
        low, high = score[f"{name}_interval"]
        assert score[name] == pytest.approx(value, abs=0.005) and low < score[name] <= high
    assert score["roc"]["sepsis"]["auc"] == score["auc"]
    assert score["predictive_values"]["prevalence"] == 0.1

    sizes = {
        column: {value: (group["unit"], group["scored"]) for value, group in groups.items()}
        for column, groups in score["subgroups"].items()
    }
    assert sizes["sex"] == {"F": ("infant", 16), "m": ("infant", 14)}
    assert sizes["age"] == {"20 to 41": ("infant", 15), "42.5 to 63.5": ("infant", 15)}

    segment = result["segment"]
    assert (segment["unit"], segment["scored"]) == ("infant", 30)
    inflation = segment["balanced_accuracy"] - score["balanced_accuracy"]
    assert segment["inflation"] == pytest.approx(inflation)
    assert segment["inflation_interval"][0] < inflation < segment["inflation_interval"][1]

    page = (out / "evaluation.html").read_text()
    assert "&lt;b&gt;0" in page and "<b>" not in page and "N01" not in page
    assert "no medical device" in page and "TRIPOD+AI" in page
    methods = json.loads((out / "evaluation.json").read_text())["methods"]
    for fact in ("30 infants (15 healthy, 15 sepsis)", "3-fold", "repeated 2 times", "of 10%"):
        assert fact in methods
    assert (out / "roc-default-infant.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (out / "subgroups-default-infant.svg").read_text()
    table = {row[""]: row["default"] for row in rows_of(out / "evaluation-table.csv")}
    assert table["AUC"].startswith(f"{score['auc']:.3f} (") and table["Scored"] == "30 infants"


def test_a_second_evaluation_leaves_only_its_own_results(run, cohort):
    out = cohort / "out"
    out.mkdir(exist_ok=True)
    earlier = ["roc-old-segment.png", "predictions-old-infant.csv", "scores.svg"]
    for name in [*earlier, "notes.csv"]:
        (out / name).write_text("earlier")
    words = run("--repeats", 1, "--by", "ward")
    assert {path.name for path in out.glob("*.csv")} == {
        "evaluation-table.csv",
        "notes.csv",
        "predictions-default-infant.csv",
    }
    assert not any((out / name).exists() for name in earlier)
    assert words.count("no score") == 1 and "30 infants" in words


def test_a_threshold_is_set_without_the_infants_that_it_judges(run, monkeypatch):
    sizes = []

    def threshold(specificity, negatives):
        sizes.append((specificity, len(negatives)))
        return 2.0

    monkeypatch.setattr("cryloop.studies.runs.threshold_for", threshold)
    for preset in ("default", "gfcc-svm"):
        flags = ["--preset", preset, "--set", "model.grid={C: [1], gamma: [0.1]}", "--repeats", 1]
        fixed = run(*flags, "--positive", "sepsis", "--specificity", 0.8, "--json")["infant"]
        assert fixed["at_specificity"]["sensitivity"] == 0
        assert fixed["at_specificity"]["specificity"] == 1
    assert sizes == [(0.8, 10)] * 6  # of the 15 healthy infants, those outside each of three folds


def test_a_permutation_test_shuffles_whole_infants(run, monkeypatch):
    scores, real = {}, cross_validation.out_of_fold

    def spy(labelled, *args, **options):
        pairs = frozenset(zip(labelled.corpus.infants, labelled.y, strict=True))
        assert len(pairs) == 30 and sum(label for _, label in pairs) == 15
        result = real(labelled, *args, **options)
        scored = result.scored()
        scores[pairs] = metrics.balanced_accuracy_score(scored.y, scored.proba.argmax(1))
        return result

    monkeypatch.setattr(cross_validation, "out_of_fold", spy)
    score = run("--repeats", 1, "--permutations", 4, "--json")["infant"]
    observed, *shuffled = np.round(list(scores.values()), 9)
    assert len(shuffled) == 4 and score["balanced_accuracy"] == pytest.approx(observed)
    assert score["permutation"]["p_value"] == (1 + sum(shuffled >= observed)) / 5
    assert score["permutation"]["shuffled_mean"] == pytest.approx(np.mean(shuffled))
    assert score["permutation"]["shuffled_mean"] < 0.7 < score["balanced_accuracy"]


def test_presets_with_one_name_and_other_clips_each_run_as_alone(run, tmp_path):
    texts = {"a": "seed: 0", "b": "clips: {whole_up_to_s: 0.5, window_s: 0.5, hop_s: 0.5}"}
    presets = []
    for folder, text in texts.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "best.yaml").write_text(text)
        presets += ["--preset", tmp_path / folder / "best.yaml"]
    both = run(*presets, "--repeats", 1, "--json")
    first, second = (both["presets"][name]["infant"] for name in ("a-best", "b-best"))
    assert second["by_clip"]["scored"] > first["by_clip"]["scored"] == 90
    alone = run(*presets[2:], "--repeats", 1, "--json")["infant"]
    assert {**alone, "training_seconds": 0} == {**second, "training_seconds": 0}
    (paired,) = both["comparisons"]
    assert paired["unit"] == "infant"
    assert paired["auc_difference"] == pytest.approx(second["auc"] - first["auc"])
    difference = second["balanced_accuracy"] - first["balanced_accuracy"]
    assert paired["difference"] == pytest.approx(difference)


def test_presets_with_other_infants_are_not_compared(run, tmp_path):
    (young := tmp_path / "young.yaml").write_text("cohort: {ranges: {age: [0, 50]}}")
    result = run("--preset", "default", "--preset", young, "--repeats", 1, "--json")
    assert result["presets"]["young"]["infant"]["scored"] == 21
    assert (result["comparisons"], result["not_compared"]) == ([], ["young"])


def test_a_simulation_names_its_unit(cohort, quick):
    source = evaluation.Source(cohort / "recordings.csv", infants=cohort / "infants.csv")
    result = simulate(source, ["random"], ["none"], 1, out=cohort / "out", overrides=quick)
    assert result["unit"] == "infant"


def test_infants_with_clips_of_two_classes_get_no_score_by_infant(manifest, quick, tmp_path):
    options = {"folds": 2, "repeats": 1, "out": tmp_path, "overrides": quick}
    score = evaluate(manifest, **options)["infant"]
    assert (score["unit"], score["scored"]) == ("clip", 160) and "by_infant" not in score
    with pytest.raises(UserError, match="clips of two classes"):
        evaluate(manifest, permutations=10, **options)


def test_a_project_is_scored_on_its_test_infants_or_without_them(
    cohort, quick, tmp_path, cli, monkeypatch
):
    monkeypatch.setattr("cryloop.studies.publication.folder.figures", lambda result: {})
    settings = [*quick, "clips.test_infants=0.4"]
    project = Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=settings)
    project.ingest(cohort / "recordings.csv", infants=cohort / "infants.csv")
    splits = {infant.name: infant.split for infant in project.store.infants.all()}
    flags = ["evaluate", "-p", project.folder, "--out", tmp_path / "out", "--json"]

    def tested():
        return {row["infant"] for row in rows_of(tmp_path / "out/predictions-default-infant.csv")}

    score = cli(*flags)["infant"]
    assert tested() == {name for name, split in splits.items() if split == "test"}
    assert score["balanced_accuracy"] == project.train()["score"]["balanced_accuracy"] > 0.5
    result = cli(*flags, "--cross-validate", "--repeats", 1)
    assert tested() == {name for name, split in splits.items() if split == "train"}
    assert result["cohorts"]["default"]["infants"] == len(tested())
    with pytest.raises(UserError, match="export labels"):
        evaluate(project=project.folder, overrides=["clips.window_s=1"], out=tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "sepsiss"}, "Did you mean 'sepsis'"),
        ({"positive": "sepsis", "prevalence": 5}, "such as 0.05"),
        ({"positive": "sepsis", "specificity": 90}, "such as 0.95"),
        ({"prevalence": 0.1}, "need --positive"),
        ({"repeats": 0}, "from 1 to 200"),
        ({"cross_validate": True}, "is for a project"),
    ],
)
def test_a_wrong_option_is_refused_before_any_training(cohort, quick, options, message):
    source = evaluation.Source(cohort / "recordings.csv", infants=cohort / "infants.csv")
    with pytest.raises(UserError, match=message):
        evaluate(source, out=cohort / "out", overrides=quick, **options)


def test_the_default_figure_on_real_diagnoses_hardly_moves_with_the_seed(
    data, real_cache, monkeypatch
):
    monkeypatch.setattr("cryloop.studies.publication.folder.figures", lambda result: {})
    scores = [
        evaluate(
            data / "voices/manifest.csv",
            out=real_cache,
            overrides=[f"seed={seed}", "wandb.mode=disabled"],
        )["infant"]["balanced_accuracy"]
        for seed in range(5)
    ]
    assert np.ptp(scores) <= 0.05 and min(scores) > 0.65
