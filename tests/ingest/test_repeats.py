"""One sound under two ids is named, and never lies in both splits."""

import numpy as np
import pytest

from cryloop import Project
from cryloop.demo.synthetic import sound
from cryloop_platform.ingest.fingerprint import Fingerprinter
from cryloop_platform.ingest.matching import find_suspects, is_same_sound
from cryloop_platform.io.audio import RATE, write_wav
from tests.support.audio import encode, tone
from tests.support.infants import manifest_of, splits
from tests.support.sql import sql

CRY = sound("cry", np.random.default_rng(0))


@pytest.fixture
def ward(tmp_path):
    write_wav(str(tmp_path / "cry.wav"), CRY)
    write_wav(str(tmp_path / "quiet.wav"), CRY / 10)
    write_wav(str(tmp_path / "trimmed.wav"), CRY[5_001:21_000])
    encode(tmp_path / "cry.mp3", [CRY], RATE, "libmp3lame")
    return Project.init(tmp_path / "ward", "cry,not_cry")


def files_in_use(project):
    corpus = project.corpus()
    return {corpus.recording(row).path.name for row in range(len(corpus))}


def test_new_infants_who_share_a_sound_share_a_split(tmp_path, ward, cli):
    files = {"cry.wav": "A", "quiet.wav": "B", "cry.mp3": "C", "trimmed.wav": "D"}
    said = cli("ingest", manifest_of(tmp_path, files), "-p", ward.folder)
    assert all(f"{file} ({infant})" in said for file, infant in files.items())
    assert set(splits(ward).values()) == {"train"} and files_in_use(ward) == set(files)
    assert ward.status()["repeats"] == len(ward.infants()["repeats"]) == 6


@pytest.mark.parametrize("copy", ["cry.mp3", "duplicate.wav"])
def test_a_new_infant_follows_the_test_infant_whose_sound_it_has(tmp_path, ward, copy):
    write_wav(str(tmp_path / "duplicate.wav"), CRY)
    ward.ingest(manifest_of(tmp_path, {"cry.wav": ("A", "test")}))
    ward.ingest(manifest_of(tmp_path, {copy: "B", "own.wav": "B"}, "later.csv"))
    assert splits(ward) == ward.store.ledger.splits("AB") == {"A": "test", "B": "test"}


def test_where_no_infant_may_move_the_test_copy_is_left_out(tmp_path, ward):
    ward.ingest(manifest_of(tmp_path, {"cry.wav": ("A", "test"), "own.wav": "A"}))
    result = ward.ingest(manifest_of(tmp_path, {"trimmed.wav": ("B", "train")}, "later.csv"))
    assert [repeat["left_out"] for repeat in result["repeats"]] == [str(tmp_path / "cry.wav")]
    assert splits(ward) == {"A": "test", "B": "train"}
    assert files_in_use(ward) == {"own.wav", "trimmed.wav"}

    ward.merge_infants("A", "B")
    assert len(files_in_use(ward)) == 3 and ward.infants()["repeats"] == []


def test_a_round_finds_what_an_earlier_release_let_into_both_splits(tmp_path, ward, quick):
    rows = ["cry.wav,A,cry,train", "own.wav,B,not_cry,train", "cry.mp3,C,cry,test"]
    manifest_of(tmp_path, {"own.wav": "B"}).write_text(
        "path,infant,label,split\n" + "\n".join(rows)
    )
    project = Project(ward.folder, overrides=quick)
    project.ingest(tmp_path / "m.csv")
    project.train(self_train=0)
    for table in ("sounds", "comparisons"):
        sql(project).rows(f"DELETE FROM {table}")
    assert project.train(self_train=0)["test_labels"] == 0
    assert project.status()["models_marked"] == [1]


def test_an_excerpt_is_found_in_a_long_recording(tmp_path, ward):
    night = sound("cry", np.random.default_rng(1), seconds=70)
    write_wav(str(tmp_path / "night.wav"), night)
    write_wav(str(tmp_path / "excerpt.wav"), night[61 * RATE + 7 : 63 * RATE] / 3)
    result = ward.ingest(manifest_of(tmp_path, {"night.wav": "A", "excerpt.wav": "B"}))
    assert len(result["repeats"]) == 1


def test_a_shared_alarm_or_noise_floor_is_not_the_same_sound():
    first, second = np.random.default_rng(0).normal(0, 0.01, (2, RATE))
    assert is_same_sound(tone(RATE) + first, -0.1 * (tone(RATE) + first))
    assert not is_same_sound(tone(RATE) + first, tone(RATE) + second)
    assert not is_same_sound(tone(RATE) + first, tone(RATE, hz=600) + first)
    assert not is_same_sound(np.zeros(RATE), np.zeros(RATE))


def test_the_suspects_grow_in_step_even_if_all_sound_alike():
    fingerprinter = Fingerprinter()
    fingerprinter.update(CRY)
    suspects = find_suspects([fingerprinter.finish()] * 500, np.arange(500))
    assert {recording for suspect in suspects for recording in suspect[:2]} == set(range(500))
    assert len(suspects) <= 4 * 500


def test_the_real_corpora_raise_no_false_alarm(tmp_path, data):
    found = set()
    for corpus in ("cries", "sounds", "digits", "voices", "emotions"):
        project = Project.init(tmp_path / corpus, "a,b", overrides=["cohort.exclude=['*']"])
        result = project.ingest(data / corpus / "manifest.csv")
        found |= {tuple(sorted(repeat["infants"])) for repeat in result["repeats"]}
    assert found == {("28314", "30322"), ("151080", "151085")}  # their waveforms are the same
