"""The gate: a sound that no label covers is not a cry."""

import numpy as np
import pytest

from cryloop import Project, predict
from cryloop.demo import synthetic
from cryloop.models.serialization import read_arrays
from cryloop.serving.gate import Gate
from cryloop.serving.gate_fitting import cry_class
from cryloop.serving.predictor import Predictor
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.features.melody import melody
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from cryloop_platform.synthesis import KINDS, cries, other_sound
from tests.support.projects import write_manifest

TIME = np.arange(2 * audio.RATE) / audio.RATE


def beep(hz, on_s):
    tone = sum(np.sin(2 * np.pi * hz * n * TIME) / n for n in range(1, 6))
    noise = np.random.default_rng(0).normal(0, 0.02, len(TIME))
    return (0.2 * tone * (on_s > TIME % 1) + noise).astype(np.float32)


def fixed_gate(likeness):
    """A gate for class 0 that finds every sound equally like a cry."""
    zeros = np.zeros_like(melody(beep(440, 1)).measures)
    return Gate(np.array(0), zeros, zeros + 1, zeros, np.array(likeness), np.array(3.0))


@pytest.mark.parametrize(
    ("classes", "overrides", "expected"),
    [
        (["not_cry", "Cry"], [], 1),
        (["baby crying", "noise"], [], 0),
        (["pain cry", "hunger cry"], [], None),
        (["sepsis", "healthy"], [], None),
        (["cry", "not_cry"], ["level=infant"], None),
        (["cry", "not_cry"], ["export.gate=false"], None),
    ],
)
def test_only_a_class_for_any_cry_is_guarded(classes, overrides, expected):
    assert cry_class(classes, load_settings(overrides=overrides)) == expected


def test_the_gate_only_lowers_a_cry_and_asks_more_of_a_doubtful_one():
    proba = np.array([[0.96, 0.03, 0.01], [0.55, 0.15, 0.3], [1, 0, 0], [0.001, 0.999, 0]])
    clips = Sounds([synthetic.sound("cry", np.random.default_rng(0))] * len(proba))
    assert (fixed_gate(5).applied(proba[:2], Sounds(clips.samples[:2])) == proba[:2]).all()
    assert fixed_gate(0.4).applied(proba, clips).argmax(1).tolist() == [0, 2, 0, 1]
    shut = fixed_gate(-3).applied(proba, clips)
    np.testing.assert_allclose(shut[:, 1], [0.75, 1 / 3, 0.5, 0.999], atol=1e-6)
    np.testing.assert_allclose(shut.sum(1), 1)


def test_a_steady_tone_is_no_cry_whatever_was_learnt():
    assert fixed_gate(5).applied(np.array([[0.999, 0.001]]), Sounds([beep(480, 0.9)]))[0, 0] < 0.01


def test_the_measures_hear_pitch_and_not_level():
    low, high = melody(beep(220, 1)).measures, melody(beep(880, 1)).measures
    assert (low[:20].argmax(), high[:20].argmax()) == (5, 14)  # 20 bins, four octaves from 110 Hz
    np.testing.assert_allclose(melody(beep(220, 1) / 1000).measures, low, atol=1e-3)


@pytest.mark.parametrize("wave", [np.zeros(80_000), np.ones(640), beep(440, 1)[:640]])
def test_silence_and_the_shortest_clip_can_be_measured_and_changed(wave):
    rngs = map(np.random.default_rng, range(6))
    forms = [change(wave, rng) for rng in rngs for change in (cries.elsewhere, cries.distorted)]
    assert np.isfinite([melody(form).measures for form in [wave, *forms]]).all()


def test_a_synthetic_sound_depends_on_its_number_alone():
    assert (other_sound(3) == other_sound(3)).all()
    assert (other_sound(3) != other_sound(3 + len(KINDS))).any()


@pytest.fixture(scope="module")
def ward(tmp_path_factory, manifest, quick):
    """A trained and exported project that has heard cries and babble, and nothing else."""
    folder = tmp_path_factory.mktemp("gate")
    rows = [(row.path, row.infant, row.label) for row in read_source(manifest)[0]]
    heard = write_manifest(folder / "m.csv", [row for row in rows if row[2] != "background"])
    project = Project.init(folder / "ward", ["cry", "babble"], overrides=quick)
    project.ingest(heard)
    project.train()
    return project, project.export_model(folder / "model")


def test_beeps_are_no_cries_and_cries_still_are(ward, tmp_path):
    project, exported = ward
    rng = np.random.default_rng(1)
    beeps = [beep(hz, on_s) for hz in (400, 480, 560) for on_s in (0.6, 0.9)]
    waves = [*beeps, *(synthetic.sound("cry", rng) for _ in range(6))]
    paths = [tmp_path / f"{number:02}.wav" for number in range(len(waves))]
    for path, wave in zip(paths, waves, strict=True):
        audio.write_wav(str(path), wave)
    without = Project(project.folder, overrides=["export.gate=false"])
    assert without.export_model(tmp_path / "alone")["gate"] is None
    alone, gated, in_project = (
        np.array([row["p_cry"] for row in result["predictions"]])
        for result in (
            predict(tmp_path / "alone", paths),
            predict(exported["out"], paths),
            {"predictions": project.predict(paths).to_dict("records")},
        )
    )
    assert (alone[:6] > 0.5).any() and not (gated[:6] > 0.5).any()
    assert (gated[6:] > 0.5).sum() == (alone[6:] > 0.5).sum() >= 4
    np.testing.assert_allclose(in_project, gated, atol=0.02)


def test_the_card_gives_the_score_of_status_and_that_of_predict(ward):
    project, exported = ward
    labelled = project.labelled()
    test = labelled[labelled.corpus.is_test]
    waves = dict(test.corpus.waves())
    predictor = Predictor(project.folder.parent / "model")
    guesses = predictor.predict([waves[row] for row in range(len(test))])[0].argmax(1)
    effect = exported["gate"]
    kept = np.bincount(test.y[guesses == 0], minlength=2).tolist()
    assert kept == [effect[side] - effect[f"{side}_turned_away"] for side in ("cries", "others")]
    assert exported["score"] == project.status()["score"]
    card = (project.folder.parent / "model/README.md").read_text()
    assert f"{effect['cries_turned_away']} of the {effect['cries']} that are" in card
    assert f"runs: balanced accuracy {effect['score']['balanced_accuracy']:.3f}" in card


def test_the_gate_holds_no_row_for_a_clip_and_hears_no_test_infant(ward, monkeypatch):
    project, _ = ward
    arrays = read_arrays(project.folder.parent / "model/gate.safetensors")
    assert {array.shape for array in arrays.values()} == {(), melody(beep(440, 1)).measures.shape}
    heard = []
    monkeypatch.setattr(cries, "elsewhere", lambda wave, rng: heard.append(wave.tobytes()) or wave)
    project.export_model(project.folder.parent / "again")
    corpus = project.corpus()
    assert heard and set(heard) <= {wave.tobytes() for _, wave in corpus[~corpus.is_test].waves()}


def test_too_few_cries_give_no_gate_and_a_warning(quick, manifest, tmp_path, capsys):
    rows = [(row.path, row.infant, row.label) for row in read_source(manifest)[0]]
    few = [row for row in rows if row[2] == "cry"][:8] + [row for row in rows if row[2] != "cry"]
    small = Project.init(tmp_path / "small", synthetic.CLASSES, overrides=quick)
    small.ingest(write_manifest(tmp_path / "few.csv", few))
    small.train()
    assert small.export_model(tmp_path / "model")["gate"] is None
    assert "has no gate" in capsys.readouterr().err
    assert "such as a beep, into one of its classes" in (tmp_path / "model/README.md").read_text()
