"""DataFrames go in wherever a manifest does, and tables come out as such."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import cryloop
from cryloop import Project, UserError
from cryloop.demo.synthetic import CLASSES
from tests.support.traces import files_holding


@pytest.fixture
def frame(manifest):
    table = pd.read_csv(manifest)
    return table.assign(path=[manifest.parent / path for path in table["path"]])


@pytest.fixture
def empty(tmp_path, quick):
    return Project.init(tmp_path / "empty", CLASSES, overrides=quick)


def labels_of(project):
    return project.clips()["label"].fillna("").tolist()


def test_cells_are_read_as_pandas_holds_them(empty, frame, monkeypatch):
    paths = frame["path"][[0, 4, 8]]
    monkeypatch.chdir(paths[0].parents[1])
    table = pd.DataFrame(
        {
            "Code": [7.0, 8.0, 9.0],
            "File": [path.relative_to(paths[0].parents[1]) for path in paths],
            "label": pd.Categorical(["cry", None, "babble"]),
            "start": pd.to_timedelta([0.5, None, 0], unit="s"),
            "end": [1.5, np.nan, 1],
            "weeks": pd.array([38, pd.NA, 40], "Int64"),
            "vector": [np.zeros(3)] * 3,
        }
    ).set_index("Code")
    result = empty.ingest(table, columns={"infant": "Code"})
    assert "'vector' holds lists" in result["remarks"][0]["reason"]
    clips = empty.clips().fillna("")
    assert clips["path"].tolist() == list(map(str, paths))
    assert clips[["infant", "start", "end", "label", "weeks"]].to_numpy().tolist() == [
        ["7", 0.5, 1.5, "cry", "38"],
        ["8", 0, 2, "", ""],
        ["9", 0, 1, "babble", "40"],
    ]


def test_a_dataframe_corrects_its_own_clips_and_leaves_the_others(empty, frame):
    spans = frame.iloc[[0, 0, 4]].assign(start=[0, 1, 0], end=[1, 2, 1], label="cry")
    empty.ingest(spans.iloc[:1])
    empty.ingest(spans.iloc[1:])
    assert labels_of(empty) == ["cry", "cry", "cry"]
    assert empty.ingest(spans.iloc[1:2].assign(label="babble"))["changed"] == 1
    assert labels_of(Project(empty.folder)) == ["cry", "babble", "cry"]
    assert empty.sources().to_frame()[["labels", "is_gone"]].to_numpy().tolist() == [[3, False]]
    empty.withdraw_source("DataFrame")
    assert empty.clips().empty


def test_infants_and_gold_come_in_batches_too(tmp_path, empty, frame, quick):
    frame = frame[:8]
    study = Project.init(tmp_path / "study", ["well", "ill"], "infant", overrides=quick)
    diagnoses = pd.DataFrame({"infant": frame["infant"].unique(), "diagnosis": ["well", "ill"]})
    study.ingest(frame.drop(columns="label"), infants=diagnoses[:1])
    study.ingest(infants=diagnoses[1:])
    assert labels_of(study) == ["well"] * 4 + ["ill"] * 4
    empty.ingest(frame.drop(columns="label"), split="train")
    assert [empty.name_gold(frame[row : row + 1])["gold"] for row in (0, 1)] == [1, 1]
    assert labels_of(empty) == [*frame["label"][:2], *[""] * 6]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="infant"), "no column 'infant'"),
        (lambda t: t.drop(columns="path"), "The DataFrame has no column 'path'"),
        (lambda t: t.assign(infant=["a", None, "b"]), "The DataFrame, row 1 names no infant"),
        (lambda t: t.assign(label=[["cry", "babble"]] * 3), "one label"),
        (lambda t: t.assign(path=["a.wav", "b.wav", "c.wav"]), "working directory"),
        (lambda t: pd.concat([t, t["label"]], axis=1), "two columns called 'label'"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_a_wrong_dataframe_changes_nothing(empty, frame, change, message):
    with pytest.raises(UserError, match=message):
        empty.ingest(change(frame[:3]))
    assert empty.infants()["infants"] == []


@pytest.mark.slow
def test_a_project_predicts_as_its_exported_model_does(empty, frame, tmp_path, cli):
    empty.ingest(frame)
    trained = empty.train(self_train=2, name="head")
    assert trained.to_frame()["balanced_accuracy"].iloc[-1] == trained["score"]["balanced_accuracy"]
    assert "clips=160, labelled_clips=160, rounds=1" in repr(empty)
    empty.export_model(tmp_path / "model")
    empty.train(name="other", overrides={"encoder.layers": [0]})
    new = pd.DataFrame({"path": [*frame["path"][:5], tmp_path / "missing.wav"]})
    table, exported = empty.predict(new, round="head"), cryloop.predict(tmp_path / "model", new)
    pd.testing.assert_frame_equal(table, exported.to_frame())
    assert len(table) == 5 and not table.equals(empty.predict(new))
    assert table.attrs["skipped"] == exported["skipped"] and "skipped (1)" in repr(exported)
    assert list(empty.predict(new["path"][:2], events=True)) == [
        "path",
        "start",
        "end",
        "label",
        "peak",
    ]

    # A result is still the dictionary that the command prints.
    for words, result in {
        ("rounds",): empty.rounds(),
        ("compare", "head", "other"): empty.compare("head", "other"),
        ("infants",): empty.infants(),
        ("team",): empty.team(),
    }.items():
        assert json.loads(json.dumps(result)) == cli(*words, "-p", empty.folder, "--json")
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(result)).to_frame(), result.to_frame()
        )
    assert empty.rounds().to_frame()["name"].tolist() == ["head", "other"]
    assert "<table" in empty.similar(frame["path"][0], n=2)._repr_html_()

    empty.forget("infant003")
    assert not files_holding(empty.folder, [b"infant003"])


@pytest.mark.slow
def test_studies_give_the_same_for_a_dataframe_as_for_its_file(manifest, frame, quick, tmp_path):
    common = {"out": tmp_path, "overrides": quick}
    own = frame.rename(columns={"infant": "Code"})
    arms = {"default": {}, "shallow": {"encoder": {"pooling": "mean"}}}
    result = cryloop.evaluate(own, arms, folds=2, repeats=1, columns={"infant": "Code"}, **common)
    by_file = cryloop.evaluate(manifest, folds=2, repeats=1, **common)["infant"]
    scores = result.to_frame().set_index("preset")
    assert scores.loc["default", ["low", "high"]].tolist() == by_file["interval"]
    assert result.to_frame("comparisons")["preset"].tolist() == ["shallow"]

    simulated = cryloop.simulate(frame, "margin", "none", seeds=1, budget=20, **common)
    assert simulated.to_frame()["strategy"].tolist() == ["margin", "random"]
    pd.testing.assert_frame_equal(
        simulated.to_frame("curves"), pd.read_csv(tmp_path / "curves.csv")
    )
    units = cryloop.segment(frame[:2], tmp_path / "units.csv").to_frame()
    pd.testing.assert_frame_equal(units, pd.read_csv(tmp_path / "units.csv"))


@pytest.mark.slow
def test_a_dataframe_comes_with_vectors_of_its_own(empty, frame):
    frame = frame[:40]
    vectors = np.eye(3)[frame["label"].map(CLASSES.index)]
    vectors += np.random.default_rng(0).normal(0, 0.05, vectors.shape)
    empty.ingest(frame, embeddings=vectors, split="train")
    empty.train()
    guesses = empty.predict(frame[:6], embeddings=vectors[:6]).filter(like="p_").idxmax(axis=1)
    assert guesses.tolist() == ("p_" + frame["label"][:6]).tolist()
    suspects = cryloop.audit(project=empty.folder).to_frame()
    assert suspects.empty and {"path", "suggested", "score"} <= set(suspects)
