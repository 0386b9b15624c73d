from dataclasses import replace

import numpy as np
import pytest

from cryloop.models import distillation
from cryloop.models.head.model import HeadModel
from cryloop.models.registry import make_model
from cryloop_platform.config.loading import load_settings
from tests.support.projects import training_rows

QUICK = ["model.input_s=2", "training.epochs=8", "training.batch=8", "pseudo.method=default"]


@pytest.fixture
def truth(labelled_project, manifest):
    labelled_project.ingest(manifest)
    return training_rows(labelled_project)


def with_a_pool(truth):
    """Hides the labels of two infants in three."""
    infants = np.unique(truth.corpus.infants)
    return replace(truth, y=np.where(np.isin(truth.corpus.infants, infants[::3]), truth.y, -1))


def fitted(project, rows, *overrides):
    model = make_model(load_settings(project.settings, "light-cnn", [*QUICK, *overrides]), 3)
    model.fit(rows)
    return model


def test_with_few_labels_all_of_them_teach_and_the_head_judges(
    labelled_project, truth, monkeypatch
):
    rows = with_a_pool(truth)
    given = []
    fit = HeadModel.fit
    monkeypatch.setattr(HeadModel, "fit", lambda head, own: given.append(own.y) or fit(head, own))
    model = fitted(labelled_project, rows)
    pseudo = model.self_train()
    assert np.array_equal(*given, rows.y)
    assert [student["teacher"] for student in model.students] == ["head", "itself"]
    evidence = model.students[0]["evidence"]
    assert evidence["source"] == "head" and model.students[0]["is_kept"]
    assert (pseudo >= 0).sum() == (rows.y < 0).sum() - evidence["count"]
    assert (pseudo[rows.y >= 0] == -1).all()
    model.self_train()
    assert [student["teacher"] for student in model.students] == ["itself"] and len(given) == 1


def test_no_label_of_a_validation_infant_reaches_the_student(labelled_project, truth, monkeypatch):
    monkeypatch.setattr(distillation, "_ENOUGH_LABELS", 1)
    rows = with_a_pool(truth)
    weights = []
    for turn in (0, 1):
        model = fitted(labelled_project, rows, "training.epochs=1")
        network = model.base
        changed = replace(rows, y=np.where(network.is_held, (rows.y + turn) % 3, rows.y))
        lesson = distillation.Distillation(network, model._head, changed)
        assert lesson.evidence["source"] == "labels"
        network.train_anew(lesson._stage(lesson.head_proba))
        weights.append(network.network.classifier.weight.detach().numpy())
    assert np.array_equal(*weights)


def test_labels_reject_the_student_of_a_head_that_is_wrong(labelled_project, truth, monkeypatch):
    monkeypatch.setattr(distillation, "_ENOUGH_LABELS", 1)
    wrong = np.eye(3)[(truth.y + 1) % 3]
    monkeypatch.setattr(HeadModel, "predict_proba", lambda *_: wrong)
    rows = with_a_pool(truth)
    model = fitted(labelled_project, rows, "training.validation_infants=0.3")
    before = model.predict_proba(replace(rows.corpus))
    lesson = distillation.Distillation(model.base, model._head, rows)
    verdict = lesson.learn_from_head()
    assert not verdict["is_kept"] and (lesson.pseudo == -1).all()
    assert np.allclose(before, model.predict_proba(replace(rows.corpus)))


def test_with_no_validation_infants_the_head_teaches_unjudged(labelled_project, truth):
    rows = with_a_pool(truth)
    model = fitted(labelled_project, rows, "training.validation_infants=0", "training.epochs=1")
    assert np.array_equal(model.self_train() >= 0, rows.y < 0)
    (student,) = model.students
    assert student["teacher"] == "head" and student["is_kept"] and student["evidence"] is None


def test_the_console_and_the_record_name_the_evidence(labelled_project, cli):
    short = ["--set", "model.input_s=1", "--set", "training.epochs=1"]
    text = cli("train", "-p", labelled_project.folder, "--preset", "light-cnn", *short)
    alone, taught = labelled_project.store.rounds.all()[-1]["generations"]
    first = taught["students"][0]
    assert not alone["students"] and first["evidence"]["source"] == "head"
    outcome = "kept" if first["is_kept"] else "rejected"
    assert f"Student of the head {outcome} on the head's guesses" in text
