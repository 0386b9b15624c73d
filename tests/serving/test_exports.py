"""`export predictions`, `export dataset`, and what a model's card says."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from huggingface_hub import ModelCard

from cryloop import Project
from cryloop.demo import synthetic
from cryloop.models.serialization import load_model, read_arrays, read_description
from cryloop.serving import abstention
from cryloop.serving.model_card import model_card
from cryloop_platform.config.loading import load_settings
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio, tables
from tests.support.own_code import write_encoder
from tests.support.projects import training_rows, write_manifest

# In a process of its own, because `datasets` reads its settings on import.
LOAD = """
import json, sys
from datasets import load_dataset
folder = sys.argv[1]
plain, by_card = load_dataset("audiofolder", data_dir=folder), load_dataset(folder)
def rows(dataset):
    return [
        row | {"split": split, "audio": row["audio"]["array"].tolist()}
        for split, part in dataset.items() for row in part
    ]
names = by_card["train"].features["label"].names
print(json.dumps([rows(plain), [row | {"label": names[row["label"]]} for row in rows(by_card)]]))
"""


@pytest.fixture(scope="module")
def rows(manifest):
    return read_source(manifest)[0]


@pytest.fixture
def small(tmp_path, rows):
    """Names that a reader of tables might take for a number, a formula or nothing."""
    project = Project.init(tmp_path / "small", ["NA", "1", "=x"])
    listed = [
        (rows[0].path, "007", "NA", "train"),
        (rows[1].path, "007", "1", "train"),
        (rows[2].path, "007", "", "train"),
        (rows[4].path, "12", "=x", "train"),
        (rows[8].path, "0042", "1", "test"),
    ]
    project.ingest(write_manifest(tmp_path / "small.csv", listed, "path,infant,label,split"))
    return project, [row for row in listed if row[2]]


def test_predictions_of_any_kept_round(tmp_path, rows, cli):
    overrides = [*write_encoder(tmp_path), "pseudo.method=threshold", "pseudo.threshold=0.5"]
    project = Project.init(tmp_path / "ward", synthetic.CLASSES, overrides=overrides)
    some = [(r.path, r.infant, r.label if r.path.stem == "0" else "") for r in rows[:96]]
    project.ingest(write_manifest(tmp_path / "clips.csv", some))
    with pytest.raises(UserError, match="no trained model"):
        project.export_predictions()
    record = project.train(name="few")
    every = [(r.path, r.infant, r.label) for r in rows[:100]]
    project.ingest(write_manifest(tmp_path / "clips.csv", every))
    project.train()

    out = project.folder / "few.csv"
    words = cli("export", "predictions", "--round", "few", "--out", out, "-p", project.folder)
    found = project.export_predictions(round="few")["predictions"]
    taught = Counter(row["pseudo_label"] for row in found if row["pseudo_labelled"])
    assert taught == +Counter(record["pseudo"]["accepted"]) != {}
    assert f"{taught.total()} " in words
    assert sum(row["was_labelled"] for row in found) == record["labels"]
    assert {row["path"]: row["label"] for row in found} == {str(p): c for p, _, c in every}
    for row in found:
        assert row["confidence"] == row[f"p_{row['guess']}"] > 1 / 3
        assert not row["pseudo_labelled"] or (row["split"] == "train" and not row["was_labelled"])
    assert [row.cells["guess"] for row in tables.read_table(out, "path")] == [
        row["guess"] for row in found
    ]
    latest = project.export_predictions()
    assert latest["round"] == 2
    assert not any(row["pseudo_labelled"] for row in latest["predictions"])

    project.forget(rows[0].infant)
    assert rows[0].infant not in out.read_text()


def test_audiofolder_loads_a_dataset_that_has_moved(small, tmp_path, cli):
    project, listed = small
    cli("export", "dataset", "--out", tmp_path / "made", "-p", project.folder)
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    environment = os.environ | offline | {"HF_HOME": str(tmp_path / "hub")}
    run = subprocess.run([sys.executable, "-c", LOAD, moved], env=environment, capture_output=True)
    assert not run.returncode, run.stderr.decode()
    plain, by_card = json.loads(run.stdout)
    assert plain == by_card
    assert len(plain) == len(listed)
    found = {(row["infant"], row["label"], row["split"]): row["audio"] for row in plain}
    for path, *facts in listed:
        assert found[tuple(facts)] == pytest.approx(audio.load(path), abs=1e-3)


def test_a_dataset_has_a_content_hash_and_reads_back(small, tmp_path):
    project, listed = small
    first = project.export_dataset(out := tmp_path / "dataset")
    assert first["sha256"] == hashlib.sha256((out / "SHA256SUMS").read_bytes()).hexdigest()
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=out, check=True)
    assert not any(b"/infant0" in p.read_bytes() for p in out.rglob("*") if p.is_file())
    other = Project.init(tmp_path / "other", project.classes)
    other.ingest(out / "manifest.csv")
    assert other.export_dataset(tmp_path / "again")["splits"] == first["splits"]

    assert project.export_dataset(out) == first
    changed = [(path, infant, "NA", split) for path, infant, _, split in listed]
    project.ingest(write_manifest(tmp_path / "small.csv", changed, "path,infant,label,split"))
    assert project.export_dataset(out)["sha256"] != first["sha256"]
    (out / "README.md").write_text("---\nlicense: mit\n---")
    with pytest.raises(UserError, match="Name a new folder"):
        project.export_dataset(out)

    project.export_dataset(inside := project.folder / "dataset")
    result = project.forget("007")
    assert result["deleted"] == [str(inside)]
    assert str(out) in result["backups_and_exports"]


def test_a_region_project_gives_a_clip_for_each_region(tmp_path, rows):
    shutil.copy(rows[0].path, tmp_path / "one.wav")
    marks = [("one.wav", "a", "EXP", 0.1, 0.4), ("one.wav", "a", "INSV", 0.5, 0.6)]
    project = Project.init(tmp_path / "units", ["EXP", "INSV"], "region")
    project.ingest(write_manifest(tmp_path / "marks.csv", marks, "path,infant,label,start,end"))
    project.export_dataset(tmp_path / "dataset")
    found, _ = read_source(tmp_path / "dataset/manifest.csv")
    assert {row.label: len(audio.load(row.path)) for row in found} == {"EXP": 4800, "INSV": 1600}


@pytest.fixture(scope="module")
def head(tmp_path_factory, manifest, quick):
    """A project with more clips than a projection has axes, and its exported default head."""
    folder = tmp_path_factory.mktemp("head")
    project = Project.init(folder / "ward", synthetic.CLASSES, overrides=quick)
    project.ingest(manifest)
    project.train()
    project.export_model(folder / "model")
    return project, folder / "model"


def test_the_hub_reads_a_cards_front_matter(head):
    _, model = head
    card, description = ModelCard.load(model / "README.md").data, read_description(model)
    assert (card.pipeline_tag, card.library_name) == ("audio-classification", "cryloop")
    assert card.base_model is None  # a folder
    values = {result.metric_type: result.metric_value for result in card.eval_results}
    assert values["balanced_accuracy"] == round(description["score"]["balanced_accuracy"], 4)
    for preset, base in (("default", "openai/whisper-base"), ("vgg16", "timm/vgg16.tv_in1k")):
        text = model_card(description, load_settings(preset=preset))
        assert ModelCard(text).data.base_model == base


def stands_for_one(saved, rows):
    """Whether any row or column of an array is one of `rows`, as it is, rescaled or centred."""

    def unit(vectors):
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)

    centre = rows.mean(0)
    for axis in np.flatnonzero(np.array(saved.shape) == rows.shape[1]):
        own = np.moveaxis(saved, axis, -1).reshape(-1, rows.shape[1]).astype(float)
        if max((unit(one) @ unit(rows - centre).T).max() for one in (own, own - centre)) > 0.995:
            return True
    return False


def test_a_saved_head_holds_no_row_of_a_clip_or_an_infant(head):
    project, model = head
    assert "no row that stands for one clip or one infant" in (model / "README.md").read_text()
    corpus = training_rows(project).corpus
    loaded, X = load_model(model), embeddings(corpus, project.settings.encoder)
    profiles = [abstention.profile(wave) for _, wave in sorted(corpus.waves(), key=lambda w: w[0])]
    spaces = [X, *map(X.named, X.views), loaded._vectors(corpus), loaded.embed(corpus), profiles]
    infants = np.unique(corpus.infants)
    saved = read_arrays(model / "weights.safetensors") | read_arrays(model / "familiar.safetensors")
    for clips in map(np.asarray, spaces):
        rows = np.vstack([clips, *(clips[corpus.infants == one].mean(0) for one in infants)])
        assert stands_for_one(clips[3], rows) and stands_for_one(rows[-2:].T, rows)
        assert not [name for name, array in saved.items() if stands_for_one(array, rows)]
