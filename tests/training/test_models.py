from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from cryloop import Project, UserError, predict
from cryloop.models.registry import make_model
from cryloop.models.serialization import load_model, save_model
from cryloop_platform.config.loading import load_settings, preset_names
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.networks import cuda_graphs
from cryloop_platform.training import batches, classical, lightning_module, resumable
from cryloop_platform.training.fixmatch import FixMatch, FreeMatch
from cryloop_platform.training.schedules import learning_rate
from cryloop_platform.training.stage import Stage
from tests.support.networks import SHORT, without_dropout
from tests.support.projects import training_rows

NOT_SERVED = (
    "xception",
    "mobilenet",
)  # by every mirror of the hub, so they run with random weights


@pytest.mark.parametrize(
    "preset", [name for name in preset_names() if name not in ("cry-units", "sepsis-rds-cohort")]
)
def test_every_preset_trains_predicts_and_loads_again(
    labelled_project, preset, tiny_encoders, random_backbone, tmp_path
):
    settings = load_settings(labelled_project.settings, preset, SHORT)
    if settings.model.network == "ssl":
        settings.model.checkpoint = str(tiny_encoders[preset.split("-")[0]])
    elif preset in NOT_SERVED:
        settings.model.checkpoint = str(random_backbone(settings.model.checkpoint))
    if settings.model.network == "backbone" and preset != "resnet50":
        settings.pseudo.method = "none"  # they all self-train alike, and each takes long
    settings.model.grid = {name: values[-2:] for name, values in settings.model.grid.items()}
    rows = training_rows(labelled_project)
    rows = rows[np.concatenate([np.flatnonzero(rows.y == c)[:2] for c in (-1, 0, 1, 2)])]
    model = make_model(settings, 3)
    model.fit(rows)
    assert model.self_train().shape == (8,)
    sounds = Sounds(
        [np.random.default_rng(0).normal(0, 0.1, size).astype(np.float32) for size in (640, 40_000)]
    )
    proba = model.predict_proba(sounds)
    assert proba.shape == (2, 3) and np.allclose(proba.sum(1), 1, atol=1e-4)
    assert np.allclose(np.linalg.norm(model.embed(rows.corpus), axis=1), 1, atol=1e-3)
    save_model(tmp_path / "saved", model, settings, labelled_project.classes)
    if settings.model.kind == "network":  # a saved one runs in float32, whatever it was trained in
        model.base.precision = model.base.network.front.precision = "float32"
        proba = model.predict_proba(replace(sounds))
    assert np.allclose(load_model(tmp_path / "saved").predict_proba(sounds), proba, atol=1e-3)


def test_the_schedules_give_the_papers_rates():
    anneal, linear, cosine = (
        load_settings(preset=name).training
        for name in ("hubert-anneal", "wav2vec2-linear", "resnet50")
    )
    errors = [0.365, 0.3, 0.28, 0.29, 0.25, 0.25, 0.24]
    rates = [learning_rate(anneal, epoch, errors[:epoch]) for epoch in range(8)]
    assert rates == pytest.approx([3.6e-5] * 4 + [2.7e-5] * 2 + [2.025e-5] * 2)
    assert [learning_rate(linear, epoch, []) for epoch in (0, 1, 11)] == pytest.approx(
        [2e-5, 2e-5 - 1.99e-5 / 11, 1e-7]
    )
    assert [learning_rate(cosine, epoch, []) for epoch in (0, 33, 99)] == pytest.approx(
        [1e-3, 1e-6 + 0.75 * 0.999e-3, 1e-6]
    )


def test_fine_tuning_on_40_ms_clips_with_a_faster_head_and_frozen_convolutions(
    labelled_project, tiny_encoders, monkeypatch
):
    rows = training_rows(labelled_project)
    rates = []
    step = torch.optim.Adam.step
    rows.corpus.clips["stop"] = 640
    monkeypatch.setattr(
        torch.optim.Adam,
        "step",
        lambda self, *a, **k: (
            rates.append([g["lr"] for g in self.param_groups]) or step(self, *a, **k)
        ),
    )
    model = make_model(
        load_settings(None, "wavlm-anneal", [f"model.checkpoint={tiny_encoders['wavlm']}", *SHORT]),
        3,
    )
    model.fit(rows)
    assert rates[0] == pytest.approx([1.9e-5, 1.9e-4])
    before = model.base._build(pretrained=True).state_dict()
    changed = {
        name.split(".")[1]
        for name, value in model.base.network.state_dict().items()
        if not value.equal(before[name])
    }
    assert "transformer" in changed and "convs" not in changed


@pytest.mark.parametrize("network", ["backbone", "textures"])
@pytest.mark.parametrize("frozen", [True, False])
def test_a_backbone_is_frozen_or_not(labelled_project, frozen, network):
    variant = [f"model.network={network}", f"model.frozen={frozen}", "model.features=[mfcc]"]
    model = make_model(load_settings(None, "detector", [*SHORT, *variant]), 3)
    model.fit(training_rows(labelled_project))
    before = model.base._build(pretrained=True).state_dict()
    assert (
        all(
            value.equal(before[name])
            for name, value in model.base.network.state_dict().items()
            if ".model." in name
        )
        == frozen
    )


CNN = ["training.epochs=5", "model.input_s=2", "training.augment=[white,shift]"]


def fitted_state(rows, *overrides):
    model = make_model(load_settings(None, "light-cnn", [*CNN, *overrides]), 3)
    model.fit(rows)
    return model.state()


def is_same(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first)


def test_a_refit_hears_all_infants_and_keeps_the_calibration_of_unheard_ones(labelled_project):
    rows = training_rows(labelled_project)
    refitted = fitted_state(rows, "training.refit_on_all=true", "pseudo.method=none")
    on_all = fitted_state(rows, "training.validation_infants=0")
    for_self_training = fitted_state(rows, "training.refit_on_all=true", "pseudo.method=default")
    assert refitted["sharpness"] == for_self_training["sharpness"] != on_all.pop("sharpness")
    assert is_same(on_all, refitted) and not is_same(on_all, for_self_training)


def test_training_repeats_from_a_seed_and_resumes_to_the_same_weights(
    labelled_project, monkeypatch
):
    rows = training_rows(labelled_project)
    epochs = []
    start = lightning_module.Classifier.on_train_epoch_start
    unbroken = fitted_state(rows)
    assert is_same(unbroken, fitted_state(rows)) and not is_same(
        unbroken, fitted_state(rows, "seed=1")
    )

    def stop_once(self):
        epochs.append(self.current_epoch)
        if epochs == [0, 1, 2, 3]:
            raise InterruptedError
        start(self)

    monkeypatch.setattr(resumable, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(lightning_module.Classifier, "on_train_epoch_start", stop_once)
    with pytest.raises(InterruptedError):
        fitted_state(rows)
    assert is_same(unbroken, fitted_state(rows))
    assert epochs == [0, 1, 2, 3, 3, 4] and not list(labelled_project.cache.glob("training/*"))

    epochs.clear()
    with pytest.raises(InterruptedError):
        fitted_state(rows)
    (checkpoint,) = labelled_project.cache.glob("training/*")
    with checkpoint.open("r+b") as damaged:
        damaged.seek(checkpoint.stat().st_size // 2)
        damaged.write(b"damage" * 50)
    assert is_same(unbroken, fitted_state(rows)) and epochs[4:] == [0, 1, 2, 3, 4]


def test_early_stopping_keeps_the_best_epoch(labelled_project, monkeypatch):
    rows, losses = training_rows(labelled_project), []
    monkeypatch.setattr(Stage, "validation_scores", lambda *_: {"loss": losses.pop(0), "error": 0})
    losses[:] = [0.9, 0.5, 0]
    after_two = fitted_state(rows, "training.epochs=2")
    losses[:] = [0.9, 0.5, 0.6, 0.7, 0]
    assert (
        is_same(after_two, fitted_state(rows, "training.epochs=50", "training.patience=2"))
        and not losses
    )


def test_only_training_clips_are_augmented(labelled_project, monkeypatch):
    rows, changed = training_rows(labelled_project), set()
    monkeypatch.setattr(batches, "augmented", lambda wave, *_: changed.add(wave.tobytes()) or wave)
    model = make_model(load_settings(None, "cnn3", SHORT), 3)
    model.fit(rows)
    model.predict_proba(labelled_project.corpus())
    assert model.base.is_held.any()
    assert changed == {
        wave.tobytes() for _, wave in rows.corpus[(rows.y >= 0) & ~model.base.is_held].waves()
    }


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_model(
    labelled_project, tmp_path, manifest
):
    labelled_project.train()
    with pytest.raises(UserError, match="stopped being finite"):
        Project(labelled_project.folder, "cnn3", [*SHORT, "training.rate=1e30"]).train()
    assert labelled_project.export_model(tmp_path / "model")["round"] == 1
    assert len(predict(tmp_path / "model", manifest.parent / "audio/infant000")["predictions"]) == 4


@pytest.mark.parametrize(
    "method", ["threshold", "adaptive", "propagation", "fixmatch", "freematch"]
)
def test_each_way_of_self_training_changes_the_network(labelled_project, method):
    """The threshold is just above chance, since so short a training leaves the network unsure."""
    rows = training_rows(labelled_project)
    model = make_model(
        load_settings(
            None, "light-cnn", [*CNN[:2], f"pseudo.method={method}", "pseudo.threshold=0.34"]
        ),
        3,
    )
    model.fit(rows)
    before = model.predict_proba(rows.corpus)
    accepted = model.self_train()
    assert (accepted >= 0).any() and (accepted[rows.y >= 0] == -1).all()
    assert not np.allclose(before, model.predict_proba(rows.corpus))


def test_fixmatch_and_freematch_follow_their_formulas():
    proba = torch.tensor([[0.9, 0.1], [0.7, 0.3]])
    logits = torch.zeros(2, 2)
    assert FixMatch(2, 0.85)(proba, logits).item() == pytest.approx(np.log(2) / 2)
    free = FreeMatch(2, 0.85)
    for _ in range(200):
        free(proba, logits)
    assert free.thresholds(proba).tolist() == pytest.approx([0.8, 0.2], abs=1e-4)


def test_the_saved_svm_and_forest_answer_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X, new, y, ones = (
        *rng.normal(size=(2, 80, 5)).astype(np.float32),
        rng.integers(2, size=80),
        np.ones(80),
    )
    for kernel in ("linear", "rbf", "poly", "sigmoid"):
        expected = SVC(kernel=kernel, gamma=0.3, C=2).fit(X, y).decision_function(new)
        assert np.allclose(
            classical.svm_logits(classical.fit_svm(X, y, ones, 2, 0, kernel, 0.3, C=2), new)[:, 1],
            expected,
            atol=0.02,
        )
    expected = RandomForestClassifier(20, random_state=0).fit(X, y, ones).predict_proba(new)
    assert np.allclose(
        np.exp(
            classical.forest_logits(classical.fit_forest(X, y, ones, 2, 0, n_estimators=20), new)
        )
        - 1e-3,
        expected,
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", ["wav2vec2", "wav2vec2-large", "hubert", "wavlm", "whisper"])
def test_replayed_steps_train_as_plain_ones_do(
    labelled_project, tiny_encoders, tmp_path, monkeypatch, family
):
    shared = [
        "training.epochs=3",
        "training.batch=7",
        "training.rate=1e-3",
        "training.precision=float32",
    ]
    checkpoint = without_dropout(tiny_encoders[family], tmp_path / "weights")
    settings = load_settings(None, "wav2vec2-linear", [*shared, f"model.checkpoint={checkpoint}"])
    rows = training_rows(labelled_project)
    proba = []
    recorded = []
    record = cuda_graphs.Replayed._recorded
    monkeypatch.setattr(
        cuda_graphs.Replayed, "_recorded", lambda *given: recorded.append(1) or record(*given)
    )
    for graphs in (0, 6):
        monkeypatch.setattr(cuda_graphs, "_MOST_GRAPHS", graphs)
        (model := make_model(settings, 3)).fit(rows)
        proba.append(model.predict_proba(rows.corpus))
        assert bool(recorded) == (graphs > 0 and family != "wavlm")
    assert np.abs(proba[0] - proba[1]).max() < 2e-3
