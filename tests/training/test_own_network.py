"""A network of the user's own trains like any other, and runs only where the user names it."""

import json
import shutil
import sys

import numpy as np
import pytest

from cryloop import Project
from cryloop.report.shareable import model_config
from cryloop.serving.predict import predict
from cryloop_platform.config.loading import load_settings
from cryloop_platform.errors import UserError
from cryloop_platform.system import own_code
from cryloop_platform.training.network import NetworkModel
from tests.support.projects import training_rows

NETWORK = """
from pathlib import Path
import torch
from torch import nn

Path({ran!r}).touch()

class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.hidden = nn.LazyLinear(16)
        self.out = nn.Linear(16, classes)

    def forward(self, images):
        return self.out(self.hidden(images.mean(3).flatten(1)).relu())
"""
LIGHTNING = """
import lightning, torch
from torch import nn

class Lit(lightning.LightningModule):
    def __init__(self, classes):
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Conv1d(1, 4, 64, 64), nn.Flatten(), nn.LazyLinear(classes))
        self.pulled = nn.Parameter(torch.zeros(1))

    def forward(self, waves):
        return self.layers(waves[:, None])

    def training_step(self, batch, number):
        waves, y = batch
        self.log("mine", float(self.current_epoch))
        return {"loss": nn.functional.nll_loss(self(waves).log_softmax(1), y) - self.pulled.sum()}

    def configure_optimizers(self):
        optimizer = torch.optim.SGD([self.pulled], lr=100)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "val_loss"}
"""
SHORT = ["training.epochs=2", "training.precision=float32", "model.input_s=1"]


@pytest.fixture
def ran(tmp_path):
    """A function that says whether the network's file was run since the last call."""

    def since():
        own_code._module.cache_clear()  # as in a new process
        has_run = (tmp_path / "ran").exists()
        (tmp_path / "ran").unlink(missing_ok=True)
        return has_run

    return since


def test_a_network_from_training_to_export_runs_only_where_it_is_named(
    labelled_project, manifest, tmp_path, ran
):
    project, file = labelled_project, tmp_path / "net.py"
    file.write_text(source := NETWORK.format(ran=str(tmp_path / "ran")))
    naming = [f"model.network={file}:Net"]
    own = Project(project.folder, overrides=[*naming, *SHORT])
    project.train(name="head")
    record = own.train(name="mine")
    own.export_model(model := tmp_path / "model")
    assert ran()
    assert record["generations"][1]["students"][0]["teacher"] == "head"
    assert [row["model"] for row in project.rounds()["rounds"]] == ["head", "net.py:Net"]
    assert str(tmp_path) not in (model / "model.json").read_text()
    assert "--set model.network=net.py:Net" in (model / "README.md").read_text()
    assert "net.py" not in json.dumps(model_config(own.settings))

    audio = sorted((manifest.parent / "audio").glob("*/0.wav"))[:3]
    unnamed = project.compare("mine", "head")
    for refused in (
        lambda: predict(model, audio),
        lambda: project.export_model(tmp_path / "other"),
        lambda: project.train(like="mine"),
        lambda: project.compare("mine:0", "head"),
    ):
        with pytest.raises(UserError, match=r"--set model\.network=net\.py:Net"):
            refused()
    assert not ran()
    assert unnamed["first"]["score"]["accuracy"] == record["score"]["accuracy"]

    before = predict(model, audio, overrides=naming)["predictions"]
    file.write_text(source + "# a comment changes nothing\n")
    assert predict(model, audio, overrides=naming)["predictions"] == before
    for edit in (("relu()", "tanh()"), ("16", "8")):
        file.write_text(source.replace(*edit))
        with pytest.raises(UserError, match="not the network that this model was trained with"):
            predict(model, audio, overrides=naming)
    with pytest.raises(UserError, match="as it was then is") as refusal:
        own.export_model(model)
    kept = str(refusal.value).rpartition(" is ")[2].removesuffix(".")
    assert predict(model, audio, overrides=[f"model.network={kept}:Net"])["predictions"] == before


def test_a_lightning_module_trains_by_its_own_step_and_optimizer(labelled_project, tmp_path):
    (tmp_path / "lit.py").write_text(LIGHTNING)
    overrides = [f"model.network={tmp_path}/lit.py:Lit", "model.features=[waveform]", *SHORT]
    model = NetworkModel(load_settings(overrides=overrides), len(labelled_project.classes))
    rows = training_rows(labelled_project)
    model.fit(rows.corpus, rows.y, rows.weights)
    trained, fresh = model.network.body.module, model._build(True).body.module
    assert trained.pulled.item() > 50  # only its own loss pulls on this, and only its rate so far
    assert trained.layers[0].weight.equal(fresh.layers[0].weight)  # which its optimizer leaves out


def test_a_network_trained_in_bfloat16_is_scored_as_it_is_saved(labelled_project, tmp_path):
    (file := tmp_path / "net.py").write_text(NETWORK.format(ran=str(tmp_path / "ran")))
    overrides = [f"model.network={file}:Net", *SHORT, "training.precision=bfloat16"]
    settings, classes = load_settings(overrides=overrides), len(labelled_project.classes)
    model, loaded = NetworkModel(settings, classes), NetworkModel(settings, classes)
    rows = training_rows(labelled_project)
    model.fit(rows.corpus, rows.y, rows.weights)
    loaded.load_state(model.state())
    clips = rows.corpus[:8]
    np.testing.assert_allclose(model.outputs(clips).proba, loaded.outputs(clips).proba, atol=1e-6)
    assert model.precision == model.network.front.precision == "bfloat16"  # for its student


def test_code_in_a_project_moves_with_it_and_a_restored_backup_holds_it_back(tmp_path, ran):
    (tmp_path / "ward").mkdir()
    (file := tmp_path / "ward/net.py").write_text(NETWORK.format(ran=str(tmp_path / "ran")))
    config = tmp_path / "ward/cryloop.yaml"
    Project.init(tmp_path / "ward", ["a", "b"]).store.close()
    config.write_text("classes: [a, b]\nmodel:\n  network: net.py:Net\n")
    moved = Project(shutil.move(file.parent, tmp_path / "moved"))
    assert moved.settings.model.kind == "network"
    NetworkModel(moved.settings, 2).code.load()
    assert ran()

    backup = moved.backup(tmp_path / "backup.zip")["backup"]
    restored = Project.restore(backup, tmp_path / "elsewhere")
    shutil.copy(moved.folder / "net.py", restored.folder)
    restored.reload()
    with pytest.raises(UserError, match="runs only code that you name"):
        NetworkModel(restored.settings, 2)
    assert not ran()
    moved.store.close()
    assert Project.restore(backup, moved.folder).settings == moved.settings


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def Net(classes:", "SyntaxError"),
        ("import no_such_package", "in line 1. ModuleNotFoundError"),
        ("def Nett(classes): pass", "Did you mean 'Nett'"),
        ("def Net(): pass", "the number of classes"),
        ("def Net(classes): return 3", "torch module, not int"),
        ("from torch import nn\nNet = nn.Identity", "no weights"),
        ("from torch import nn\ndef Net(n): return nn.Linear(7, n)", r"the shape \(2, 1, "),
        ("from torch import nn\nNet = nn.LazyLinear", r"logits of the shape \(2, 3\)"),
    ],
)
def test_a_mistake_in_the_code_gets_a_plain_error(tmp_path, source, message):
    (tmp_path / "net.py").write_text(source)
    settings = load_settings(overrides=[f"model.network={tmp_path}/net.py:Net", *SHORT])
    with pytest.raises(UserError, match=message):
        NetworkModel(settings, 3)._build(True)
    assert str(tmp_path) not in sys.path
