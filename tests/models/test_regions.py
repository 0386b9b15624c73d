import numpy as np
import pytest

from cryloop import Project
from cryloop.demo import synthetic
from cryloop.rounds.history import history
from cryloop_platform.embedding.embedder import Embedder
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.annotations.marks import Mark
from cryloop_platform.system.files import file_hash
from tests.support.audio import encode
from tests.support.infants import splits
from tests.support.processes import as_flags
from tests.support.projects import write_manifest
from tests.support.sql import sql


def bout(seconds, rng, pitch_hz=450):
    """Calls over a quiet room, with their times."""
    wave = rng.normal(0, 0.002, seconds * 16_000)
    marks = []
    at = 0.5
    while at + 1.5 < seconds:
        call = synthetic._call(rng, pitch_hz, length := round(rng.uniform(0.5, 1.2), 2), 0.2, 1400)
        wave[round(at * 16_000) :][: len(call)] += 0.3 * call
        marks.append(Mark(at, at + length, "EXP"))
        at = round(at + length + rng.uniform(0.4, 0.9), 2)
    return wave, marks


def test_with_no_labels_units_are_found_across_window_edges(tmp_path, cli):
    wave, marks = bout(45, np.random.default_rng(0))
    audio.write_wav(
        str(tmp_path / "long.wav"),
        np.concatenate([wave, np.random.default_rng(1).normal(0, 0.002, 30 * 16_000)]),
    )
    assert (
        cli(
            "segment",
            tmp_path / "long.wav",
            "--format",
            "audacity",
            "--out",
            tmp_path / "out",
            "--json",
        )["is_learned"]
        is False
    )
    found = annotations.read(tmp_path / "out/long.txt", 75, 16_000)
    assert np.array([mark[:2] for mark in found]) == pytest.approx(
        np.array([mark[:2] for mark in marks]), abs=0.05
    )


def test_the_frame_classifier_beats_the_energy_rule_on_unseen_infants(data, tmp_path, cli):
    rows = read_source(data / "cries/reasons.csv")[0][::2]
    project = Project.init(tmp_path / "p", ["cry"], "region", overrides=["wandb.mode=disabled"])
    project.ingest(
        write_manifest(tmp_path / "m.csv", [(r.path, r.infant) for r in rows], "path,infant"),
        annotations=data / "cries/regions",
    )
    result = project.segment(tmp_path / "units.csv", rows[0].path)
    model, rule = (result["score"]["segments"][name] for name in ("model", "energy_rule"))
    assert model["frame_f1"] > max(rule["frame_f1"], 0.88) and model["event_f1"] > rule["event_f1"]
    project.export_model(tmp_path / "model")
    assert (
        cli(
            "segment",
            rows[0].path,
            "--model",
            tmp_path / "model",
            "--out",
            tmp_path / "again.csv",
            "--json",
        )["units"]
        == result["units"]
        > 0
    )


@pytest.mark.slow
def test_rounds_encode_no_clip_again_and_are_outdated_by_a_correction(tmp_path, quick, monkeypatch):
    rng = np.random.default_rng(0)
    for infant in range(8):
        (folder := tmp_path / f"in/{infant}").mkdir(parents=True)
        wave, marks = bout(6, rng)
        audio.write_wav(str(folder / "take.wav"), wave)
        annotations.write(folder / "take.lab", marks, 6)
    project = Project.init(tmp_path / "p", ["EXP"], "region", overrides=quick)
    project.ingest(tmp_path / "in", infant_from="folder")
    records = [project.train()]
    monkeypatch.setattr(Embedder, "frames", lambda *_: pytest.fail("encoded again"))
    records.append(project.train())
    assert (
        len({file_hash(project.round_folder(record) / "weights.safetensors") for record in records})
        == 1
    )
    assert [record["score"]["scored"] for record in history(project)] == [2, 2]

    # A corrected region outdates the model only if it learnt from it.
    infants = {split: name for name, split in splits(project).items()}
    for split in ("test", "train"):
        assert not project.status()["model_is_outdated"]
        annotations.write(tmp_path / f"in/{infants[split]}/take.lab", [Mark(1, 2, "EXP")], 6)
        project.ingest(tmp_path / "in", infant_from="folder")
    assert project.status()["model_is_outdated"]


@pytest.mark.slow
def test_from_long_stereo_recordings_with_lab_files_to_a_report(tmp_path, quick, cli, monkeypatch):
    """The chain of docs/researchers.md."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    diagnoses = {f"N{n:02}": ("healthy", "sepsis")[n % 2] for n in range(12)}
    for infant, diagnosis in diagnoses.items():
        (folder := tmp_path / "recordings" / infant).mkdir(parents=True)
        wave, marks = bout(22, rng, 400 if diagnosis == "healthy" else 600)
        encode(folder / "take.wav", [wave.repeat(3)] * 2, 48_000, "pcm_s16le")
        if infant < "N08":
            annotations.write(folder / "take.lab", marks, 22)
    write_manifest(tmp_path / "infants.csv", diagnoses.items(), "infant,diagnosis")

    cli(
        "init",
        "--preset",
        "cry-units",
        "-p",
        "units",
        *as_flags([*quick, "pseudo.method=threshold"]),
    )
    cli("ingest", "recordings", "--infant-from", "folder", "-p", "units")
    assert cli("segment", "-p", "units", "--out", "units.csv", "--json")["recordings"] == 12
    assert Project("units").store.rounds.all()[-1]["pseudo"]["accepted"]["EXP"] > 100  # frames
    cli(
        "init",
        "--classes",
        "healthy,sepsis",
        "--level",
        "infant",
        "-p",
        "diagnosis",
        *as_flags(quick),
    )
    assert (
        cli(
            "ingest",
            "units.csv",
            "--only",
            "EXP",
            "--infants",
            "infants.csv",
            "-p",
            "diagnosis",
            "--json",
        )["clips"]
        > 120
    )
    assert cli("train", "-p", "diagnosis", "--json")["labels"] == 9
    cli("report", "-p", "diagnosis")
    cli("report", "-p", "units")
    query = "SELECT name, split FROM infants ORDER BY name"
    assert sql(Project("units")).rows(query) == sql(Project("diagnosis")).rows(query)
    assert "under 5 test infants" in (tmp_path / "diagnosis/report.html").read_text()


@pytest.mark.slow
def test_generations_of_a_region_model_are_compared_by_frame(tmp_path, quick):
    rng = np.random.default_rng(0)
    for number in range(10):
        (folder := tmp_path / "recordings" / f"N{number}").mkdir(parents=True)
        wave, marks = bout(4, rng)
        encode(folder / "take.wav", [wave], 16_000, "pcm_s16le")
        annotations.write(folder / "take.lab", marks, 4)
    overrides = [*quick, "clips.test_infants=0.6"]
    project = Project.init(tmp_path / "units", preset="cry-units", overrides=overrides)
    project.ingest(tmp_path / "recordings", infant_from="folder")
    record = project.train(name="units")
    compared = project.compare("units", "units:0")
    assert (compared["unit"], compared["difference"]) == ("frame", 0)  # there is no pool
    reached = record["score"]["balanced_accuracy"]
    assert compared["first"]["score"]["balanced_accuracy"] == pytest.approx(reached)
