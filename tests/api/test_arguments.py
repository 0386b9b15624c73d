"""Arguments as people give them from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cryloop import Learner, Project, UserError, evaluate, select


@pytest.fixture
def empty(tmp_path):
    return Project.init(tmp_path / "ward", "cry, no")


@pytest.mark.parametrize(
    "overrides",
    [
        {"selection.batch": 7, "encoder.layers": [1, 2], "training.rate": 1e-5},
        {"selection": {"batch": np.int64(7)}, "encoder": {"layers": np.arange(1, 3)}}
        | {"training": {"rate": 1e-5}},
        (text for text in ["selection.batch=7", "encoder.layers=[1,2]", "training.rate=0.00001"]),
    ],
)
def test_settings_may_be_a_dictionary(empty, overrides):
    settings = Project(empty.folder, overrides=overrides).settings
    assert (settings.selection.batch, settings.training.rate) == (7, 1e-5)
    assert list(settings.encoder.layers) == [1, 2]
    assert settings.selection.strategy == "default"


def test_text_in_a_dictionary_stays_as_it_is(tmp_path):
    classes = ["no", "007", 'a: "b", #é 😢', "null"]
    overrides = {"classes": classes, "encoder.name": Path("my encoders/x=1")}
    project = Project.init(tmp_path / "ward", overrides=overrides)
    assert project.classes == classes and project.settings.encoder.name == "my encoders/x=1"


def test_further_settings_are_laid_over_the_first_and_not_saved(empty):
    both = empty.with_settings({"seed": 3}).with_settings("selection.batch=7").settings
    assert (both.seed, both.selection.batch) == (3, 7)
    assert Project(empty.folder).settings == empty.settings != both


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: Project(3), "folder must be a path, so it cannot be 3"),
        (lambda p: Project(p.folder, {"seed": 1}), "Settings go in as overrides="),
        (lambda p: Project(p.folder, settings={}), "Settings go in as overrides="),
        (lambda p: p.with_settings({"selection": {"bach": 1}}), "Did you mean 'selection.batch'"),
        (lambda p: p.with_settings({"model.network": Learner}), "file.py:name"),
        (lambda p: p.train(self_train=1.5), "whole number from 0 to 100"),
        (lambda p: p.train(selftrain=1), "Did you mean 'self_train'"),
        (lambda p: p.compare("head"), "missing a required argument: 'second'"),
        (lambda p: p.ingest({"path": ["a.wav"]}), "a path or a pandas DataFrame"),
        (lambda p: p.similar("a.wav", queue="no"), "True or False"),
        (lambda p: p.round(annotator="anna"), "`pull` and `push`"),
        (lambda p: p.predict("a.wav"), "no trained model"),
        (lambda p: p.sources().to_frame("source"), "Did you mean 'sources'"),
        (lambda p: evaluate(pd.DataFrame({"path": ["a"]}), {"../a": {}}), "will name files"),
        (lambda p: select(np.eye(3), None, seed="a"), "seed must be"),
        (lambda p: select([["a"]], None), "matrix of numbers"),
        (lambda p: Learner(rounds=-1).fit(np.eye(2), [0, 1]), "rounds is"),
        (lambda p: Learner().fit(np.eye(2), [0, 1], groups=["a", 1]), "all names or all numbers"),
    ],
)
def test_a_wrong_argument_is_a_user_error(empty, mistake, message):
    with pytest.raises(UserError, match=message):
        mistake(empty)


def test_an_empty_project_shows_itself(empty):
    assert repr(empty) == (
        f"Project({str(empty.folder)!r}, level='clip', classes=['cry', 'no'], infants=0, clips=0, "
        "labelled_clips=0, rounds=0)"
    )
    assert list(empty.clips()) == ["path", "start", "end", "infant", "split", "label"]
