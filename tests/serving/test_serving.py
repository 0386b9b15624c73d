import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from cryloop import Project, UserError, predict
from cryloop.demo import synthetic
from cryloop.models import serialization
from cryloop.models.serialization import load_model
from cryloop.serving import predict as predicting
from cryloop.serving.predictor import Predictor
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.io import audio
from cryloop_platform.system.precision import Machine, embedding_precision
from cryloop_platform.system.progress import say
from tests.support.audio import tone
from tests.support.networks import SHORT
from tests.support.projects import write_manifest


@pytest.mark.parametrize(
    "family",
    ["default", "light-cnn", "hubert-linear", "mobilenet", "gfcc-svm", "spectrogram-forest"],
)
def test_every_family_works_without_the_project_and_names_no_infant(
    labelled_project, family, tiny_encoders, random_backbone, tmp_path, manifest
):
    borrowed = {"default": tiny_encoders["whisper"], "hubert-linear": tiny_encoders["hubert"]}.get(
        family
    )
    borrowed = random_backbone("mobilenetv1_100") if family == "mobilenet" else borrowed
    setting = "encoder.name" if family == "default" else "model.checkpoint"
    place = [f"{setting}={shutil.copytree(borrowed, tmp_path / 'weights')}"] if borrowed else []
    if family == "mobilenet":
        place.append("pseudo.method=none")  # its students take long, and export as it does
    project = Project(labelled_project.folder, family, [*SHORT, *place])
    record = project.train()
    path = manifest.parent / "audio/infant001/1.wav"
    expected = load_model(project.round_folder(record)).predict_proba(Sounds([audio.load(path)]))[0]
    project.export_model(tmp_path / "model")
    shutil.rmtree(project.folder)
    shutil.rmtree(tmp_path / "weights", ignore_errors=True)

    moved = (tmp_path / "model").rename(tmp_path / "elsewhere")
    (row,) = predict(moved, path)["predictions"]
    assert [row[f"p_{name}"] for name in synthetic.CLASSES] == pytest.approx(expected, abs=0.02)
    files = [file for file in moved.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".safetensors", ".json", ".md"}
    assert not any(
        word in file.read_bytes()
        for file in files
        for word in (b"infant0", str(tmp_path.parent).encode())
    )
    card = (moved / "README.md").read_text()
    assert all(
        words in card
        for words in ("no medical device", "30 labels from 30 infants", "95% interval", "## Limits")
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory, manifest, real_weights):
    """The default head, on real weights."""
    project = Project.init(
        tmp_path_factory.mktemp("trained"), synthetic.CLASSES, overrides=["wandb.mode=disabled"]
    )
    project.ingest(manifest)
    project.train()
    project.export_model(project.folder / "model")
    return project.folder / "model"


def night(path, *kinds):
    rng = np.random.default_rng(len(kinds))
    audio.write_wav(
        str(path),
        np.concatenate(
            [synthetic.sound(kind, rng, seconds=5) if kind else np.zeros(80_000) for kind in kinds]
        ),
    )
    return path


def test_clips_recordings_infants_and_events(model, tmp_path, cli):
    (tmp_path / "in/anna").mkdir(parents=True)
    night(tmp_path / "in/anna/night.wav", "background", "cry", "cry", "", "", "background", "cry")
    night(tmp_path / "in/anna/short.wav", "cry")
    (tmp_path / "in/anna/broken.wav").write_text("no audio")
    result = cli("predict", model, tmp_path / "in", "--out", tmp_path / "p.csv", "--json")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert list(rows[0]) == [
        "path",
        "start",
        "end",
        "label",
        "abstained",
        "p_cry",
        "p_babble",
        "p_background",
    ]
    assert [row["label"] or row["abstained"] for row in rows] == [
        "background",
        "cry",
        "cry",
        "silence",
        "silence",
        "background",
        "cry",
        "cry",
    ]
    assert "broken.wav" in result["skipped"][0]["path"]
    assert [row["end"] for row in predict(model, tmp_path / "in", "recording")["predictions"]] == [
        35,
        5,
    ]
    assert [
        (row["infant"], row["label"])
        for row in predict(model, tmp_path / "in", "infant", infant_from="folder")["predictions"]
    ] == [("anna", "cry")]
    assert [
        (row["start"], row["end"])
        for row in predict(model, tmp_path / "in", events=True)["predictions"]
    ] == [
        (5, 15),
        (30, 35),
        (0, 5),
    ]
    overlapping = cli(
        "predict", model, tmp_path / "in/anna/night.wav", "--set", "clips.hop_s=2.5", "--json"
    )
    assert [row["start"] for row in overlapping["predictions"]][:3] == [0, 2.5, 5]
    assert "are fixed" in cli(
        "predict", model, tmp_path / "in", "--set", "encoder.pooling=mean", fails=True
    )
    assert "--infant-from" in cli("predict", model, tmp_path / "in", "--by", "infant", fails=True)
    assert "No audio could be read" in cli(
        "predict", model, tmp_path / "in/anna/broken.wav", fails=True
    )


def test_an_export_replaces_an_earlier_one_and_nothing_else(model, tmp_path):
    project = Project(model.parent)
    out = shutil.copytree(model, tmp_path / "model")
    project.export_model(out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="holds more than"):
        project.export_model(out)
    assert (out / "notes.txt").exists()


def test_a_machine_without_bfloat16_says_what_it_gives_the_model(
    model, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(model, tmp_path / "model")
    wave = night(tmp_path / "a.wav", "cry")
    description = serialization.read_description(out)
    assert description["settings"]["encoder"]["precision"] == embedding_precision("auto")
    description["settings"]["encoder"]["precision"] = "bfloat16"
    serialization.write_description(out, description)
    monkeypatch.setattr(serialization, "machine", lambda: Machine(False, False))
    monkeypatch.setattr(serialization, "say_once", say)
    assert predict(out, wave)["predictions"][0]["label"] == "cry"
    assert "float32" in capsys.readouterr().err


def test_it_abstains_on_what_it_never_heard_and_not_on_new_infants(model, tmp_path):
    audio.write_wav(str(tmp_path / "whistle.wav"), tone(16_000, 2, 5000))
    assert (
        predict(model, tmp_path / "whistle.wav")["predictions"][0]["abstained"]
        == "unlike the training audio"
    )
    new = predict(model, synthetic.write_corpus(tmp_path / "new", infants=10, seed=7))[
        "predictions"
    ]
    assert np.mean([bool(row["abstained"]) for row in new]) < 0.05


def test_an_archive_resumes_where_it_stopped(model, manifest, tmp_path, monkeypatch):
    read = []
    real = predicting.clips_of_file
    source = [manifest.parent / f"audio/infant00{n}" for n in range(4)]
    expected = predict(model, source, events=True)["predictions"]

    def interrupted(path, *options):
        read.append(path)
        if len(read) == 12:
            raise KeyboardInterrupt
        return real(path, *options)

    monkeypatch.setattr(predicting, "clips_of_file", interrupted)
    monkeypatch.setattr(predicting, "_AT_ONCE", 4)
    with pytest.raises(KeyboardInterrupt):
        predict(model, source, events=True, out=tmp_path / "events.csv")
    with (tmp_path / "events.csv.progress").open("a") as journal:
        journal.write('\n["cut sho')
    resumed = predict(model, source, events=True, out=tmp_path / "events.csv")["predictions"]
    assert [row["path"] for row in resumed] == [row["path"] for row in expected] != []
    assert len(read) == 12 + 9 and not (tmp_path / "events.csv.progress").exists()


def test_the_threshold_comes_from_training_infants_alone(tmp_path, manifest, quick):
    from cryloop_platform.ingest.sources import read_source

    found = []
    for world in range(2):
        # The two worlds differ only in the labels of the test infants.
        rows = []
        for row in read_source(manifest)[0]:
            if row.infant < "infant015":
                label = synthetic.CLASSES[(synthetic.CLASSES.index(row.label) + world) % 3]
                rows.append((row.path, row.infant, label, "test"))
            else:
                label = row.label if row.path.stem < "2" else ""
                rows.append((row.path, row.infant, label, "train"))
        project = Project.init(tmp_path / f"p{world}", synthetic.CLASSES, overrides=quick)
        project.ingest(write_manifest(tmp_path / "m.csv", rows, "path,infant,label,split"))
        project.train()
        found.append(
            [
                project.export_model(tmp_path / "model", false_alarms_per_hour=rate)["detection"]
                for rate in (5, 300)
            ]
        )
    (strict, loose), (other_world, _) = found
    assert strict["threshold"] == other_world["threshold"] > loose["threshold"]
    assert strict["on_training_infants"]["false_alarms_per_hour"] <= 5
    assert loose["on_training_infants"]["false_alarms_per_hour"] <= 300
    labelled_hours = 50 * 2 / 3600
    assert strict["on_training_infants"]["hours"] > labelled_hours
    assert (
        loose["on_test_infants"]["episodes_caught"]
        > other_world["on_test_infants"]["episodes_caught"]
    )


@pytest.mark.parametrize("preset", ["detector", "cnn1", "cnn3"])
@pytest.mark.slow
def test_onnx_matches_and_needs_no_torch(labelled_project, preset, tmp_path, manifest):
    project = Project(labelled_project.folder, preset, ["training.epochs=3", "training.augment=[]"])
    record = project.train()
    paths = [
        night(tmp_path / "long.wav", "cry", "babble"),
        manifest.parent / "audio/infant039/3.wav",
    ]
    project.export_model(tmp_path / "model", onnx=True)
    script = (
        "import sys, json, cryloop; print(json.dumps(cryloop.predict(sys.argv[1], sys.argv[2:])))"
    )
    script += "; assert 'torch' not in sys.modules"
    rows = json.loads(
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "model", *paths])
    )["predictions"]
    clips = Sounds([audio.load(path) for path in paths])
    expected = load_model(project.round_folder(record)).predict_proba(clips)
    if gate := Predictor(tmp_path / "model").gate:
        expected = gate.applied(expected, clips)
    assert (
        np.abs([[row[f"p_{name}"] for name in synthetic.CLASSES] for row in rows] - expected).max()
        < 1e-3
    )
    assert b"site-packages" not in (tmp_path / "model/model.onnx").read_bytes()


def test_export_refuses_clearly(labelled_project, tmp_path):
    with pytest.raises(UserError, match="no trained model"):
        labelled_project.export_model(tmp_path / "model")
    labelled_project.train()
    with pytest.raises(UserError, match="spectrogram networks"):
        labelled_project.export_model(tmp_path / "model", onnx=True)
    with pytest.raises(UserError, match="holds more than"):
        labelled_project.export_model(labelled_project.folder)
    with pytest.raises(UserError, match="no cryloop model"):
        predict(tmp_path, tmp_path)
