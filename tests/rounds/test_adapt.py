import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from cryloop import Project, UserError, embed, predict
from cryloop.models.serialization import load_model
from cryloop.rounds import encoder_choice
from cryloop.workspace import encoders
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.evaluation.classification import Scored
from cryloop_platform.training import contrastive, resumable
from tests.support.projects import training_rows


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(contrastive, "_EPOCH_STEPS", 1)


def judge_by(monkeypatch, right_before, right_adapted):
    """Makes each encoder's held-out head give these probabilities to the labels."""

    def held_out(training, settings, encoder, classes):
        known = training[training.y >= 0]
        right = right_before if encoder == settings.encoder.name else right_adapted
        proba = np.eye(classes)[known.y] * np.resize(right, len(known))[:, None]
        return Scored(known.y, proba, known.corpus.infants)

    monkeypatch.setattr(encoder_choice, "_held_out", held_out)


@pytest.fixture
def adapted(labelled_project, monkeypatch):
    judge_by(monkeypatch, 0.6, 0.8)
    return Path(labelled_project.adapt(steps=2)["encoder"])


def test_the_result_is_an_encoder_that_heard_no_test_infant(labelled_project, cli, monkeypatch):
    heard = []
    waves = Corpus.waves
    monkeypatch.setattr(Corpus, "waves", lambda own: heard.extend(own.is_test) or waves(own))
    assert "Held-out loss" in cli("adapt", "--steps", 2, "-p", labelled_project.folder)
    assert heard and not any(heard)
    result = labelled_project.adapt(steps=2)
    assert not result["is_new"] and result["is_used"] == result["comparison"]["is_preferred"]
    paths = [labelled_project.corpus().recording(0).path]
    before, after = (
        embed(paths, encoder=name, layer=1, pooling="mean")
        for name in (labelled_project.configured_encoder.name, result["encoder"])
    )
    assert not np.array_equal(before, after) and np.corrcoef(before, after)[0, 1] > 0.9


def test_without_labels_the_project_keeps_its_encoder(project):
    before = project.settings.encoder
    result = project.adapt(steps=1)
    assert result["comparison"] is None and not result["is_used"]
    assert Project(project.folder).settings.encoder == before


def test_an_empty_project_is_refused(tmp_path):
    with pytest.raises(UserError, match="Adapting needs 8 clips"):
        Project.init(tmp_path / "empty", ["a", "b"]).adapt()


def test_the_choice_follows_the_labels_and_ignores_noise(labelled_project, adapted, monkeypatch):
    assert Project(labelled_project.folder).settings.encoder.name == str(adapted)
    judge_by(monkeypatch, 0.6, [0.99, 0.38])
    assert not labelled_project.adapt(steps=2)["is_used"]
    assert Project(labelled_project.folder).settings.encoder.name != str(adapted)


def test_a_gain_of_under_two_standard_errors_changes_nothing(
    labelled_project, adapted, monkeypatch
):
    judge_by(monkeypatch, 0.6, [0.95, 0.48])
    result = labelled_project.adapt(steps=2)
    found = result["comparison"]
    assert 1 < (found["loss_before"] - found["loss_adapted"]) / found["standard_error"] < 2
    assert not result["is_used"]


def test_it_takes_as_many_steps_as_were_asked_for(project, monkeypatch, capsys):
    monkeypatch.setattr(contrastive, "_EPOCH_STEPS", 2)
    project.adapt(steps=3)
    assert re.findall(r"Step \d+ of \d+", capsys.readouterr().err) == ["Step 2 of 3", "Step 3 of 3"]


def test_the_choice_lapses_with_other_layers_or_a_tested_recording(labelled_project, adapted):
    folder = labelled_project.folder
    assert Project(folder, overrides=["encoder.layers=[0]"]).settings.encoder.name != str(adapted)
    corpus = labelled_project.corpus()
    encoders.note_heard(adapted, [corpus[corpus.is_test].recording(0).hash])
    assert Project(folder).settings.encoder.name != str(adapted)


def test_its_models_work_after_a_move_and_once_exported(labelled_project, adapted, tmp_path):
    record = labelled_project.train()
    assert record["settings"]["encoder"]["name"] == str(adapted)
    path = labelled_project.corpus().recording(0).path
    labelled_project.store.close()
    moved = Project(shutil.move(labelled_project.folder, tmp_path / "moved"))
    for folder in (moved.round_folder(record), moved.round_folder(record) / "generation-0"):
        assert len(load_model(folder).predict_proba(moved.corpus()[:2])) == 2
    moved.export_model(tmp_path / "model")
    shutil.rmtree(moved.folder / "encoders")
    assert len(predict(tmp_path / "model", path)["predictions"]) == 1
    assert not list((tmp_path / "model").rglob("heard.json"))


def test_forget_deletes_an_encoder_that_heard_the_infant(labelled_project, adapted):
    labelled_project.train()
    names = {infant.split: infant.name for infant in labelled_project.store.infants.all()}
    assert not labelled_project.forget(names["test"])["encoders_deleted"] and adapted.exists()
    result = labelled_project.forget(names["train"])
    assert result["encoders_deleted"] == [str(adapted)] and result["models_marked"] == [1]
    assert not adapted.exists()
    assert labelled_project.train()["settings"]["encoder"]["name"] != str(adapted)


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_an_interrupted_run_resumes_to_the_same_weights(
    project, tiny_encoders, tmp_path, monkeypatch, family
):
    corpus = training_rows(project).corpus
    corpus.clips["stop"][::3] = 640  # the shortest that a clip can be
    project.settings.encoder.name = str(tiny_encoders[family])
    contrastive.adapt_encoder(corpus, project.settings, 4, tmp_path / "unbroken")
    epochs = []
    start = contrastive.Contrastive.on_train_epoch_start

    def stop_once(module):
        epochs.append(module.current_epoch)
        if epochs == [0, 1, 2]:
            raise InterruptedError
        start(module)

    monkeypatch.setattr(resumable, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(contrastive.Contrastive, "on_train_epoch_start", stop_once)
    with pytest.raises(InterruptedError):
        contrastive.adapt_encoder(corpus, project.settings, 4, tmp_path / "resumed")
    contrastive.adapt_encoder(corpus, project.settings, 4, tmp_path / "resumed")
    assert epochs == [0, 1, 2, 2, 3]
    unbroken, resumed = (tmp_path / run / "encoder.safetensors" for run in ("unbroken", "resumed"))
    assert unbroken.read_bytes() == resumed.read_bytes()


def test_the_loss_pairs_each_crop_with_its_partner():
    crops = torch.eye(4)
    assert contrastive.contrastive_loss(torch.cat([crops, crops])) < 0.01
    assert contrastive.contrastive_loss(torch.cat([crops, crops.roll(1, 0)])) > 5
