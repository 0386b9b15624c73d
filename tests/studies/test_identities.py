"""Studies keep one sound on one side of a split, and respect a project's test infants."""

import shutil

import numpy as np
import pytest

from cryloop import Project
from cryloop.studies import cross_validation
from cryloop.studies.simulation import held_out
from cryloop.studies.study import load_study
from cryloop.studies.tuning import tune
from cryloop_platform.config.settings import Settings
from cryloop_platform.io.audio import load, write_wav
from tests.support.audio import noise
from tests.support.infants import splits
from tests.support.projects import write_manifest

HEADER = "path,infant,label,split"


@pytest.fixture
def rows(tmp_path):
    """Twelve infants, each with a clip of either class."""
    return [
        (noise(tmp_path / f"{infant}{label}.wav", 0.3), f"infant{infant}", label, "")
        for infant in range(12)
        for label in "ab"
    ]


def quieter(path):
    write_wav(str(copy := path.with_stem(f"{path.stem} copy")), load(path) / 4)
    return copy


def rows_named(study, *names):
    return np.isin(study.infant_names, names)


def test_ids_that_share_a_sound_share_every_fold(tmp_path, rows, capsys):
    rows.append((quieter(rows[0][0]), "twin", "a", ""))
    rows.append((shutil.copy(rows[0][0], tmp_path / "duplicate.wav"), "infant1", "a", ""))
    study = load_study(write_manifest(tmp_path / "m.csv", rows, HEADER), Settings(), tmp_path / "o")
    assert "0a copy.wav (twin)" in capsys.readouterr().err
    linked = rows_named(study, "infant0", "infant1", "twin")
    assert linked.sum() == 5
    for seed in range(10):
        assert len(set(cross_validation.by_infant(study, 4, seed)[linked])) == 1
        assert len(set(held_out(study, seed)[linked])) == 1
    corpus, everything = study.labelled.corpus, study.labelled.y >= 0
    copies = [corpus.recording(row).path.stem.startswith("0a") for row in range(len(corpus))]
    draws = [cross_validation.by_segment(study, everything, 4, seed) for seed in range(10)]
    assert sum(copies) == 2 and all(len(set(folds[copies])) == 1 for folds in draws)
    assert any(len(set(folds[linked])) > 1 for folds in draws)


def test_a_manifests_own_split_loses_the_test_copy(tmp_path, rows):
    rows = [(*row[:3], "train") for row in rows]
    rows += [
        (quieter(rows[0][0]), "twin", "a", "test"),
        (noise(tmp_path / "c.wav"), "twin", "b", ""),
    ]
    study = load_study(write_manifest(tmp_path / "m.csv", rows, HEADER), Settings(), tmp_path / "o")
    tested = study.labelled.corpus[study.labelled.corpus.is_test]
    assert len(tested) == 1 and tested.recording(0).path.name == "c.wav"


def test_ids_that_a_project_merged_are_one_infant(tmp_path, rows):
    project = Project.init(tmp_path / "ward", "a,b")
    project.ingest(manifest := write_manifest(tmp_path / "m.csv", rows, HEADER))
    project.merge_infants("infant0", "infant1")
    study = load_study(manifest, Settings(), tmp_path / "o", project.folder)
    assert len(set(study.labelled.corpus.infants[rows_named(study, "infant0", "infant1")])) == 1


@pytest.mark.parametrize("known_by", ["id", "file", "sound"])
def test_a_projects_test_infants_have_no_say_in_tuning(
    tmp_path, rows, quick, monkeypatch, known_by
):
    project = Project.init(tmp_path / "ward", "a,b", overrides=quick)
    project.ingest(write_manifest(tmp_path / "m.csv", rows, HEADER))
    tested = {name for name, split in splits(project).items() if split == "test"}
    other_file = {
        "id": lambda path: noise(path.with_stem(f"{path.stem} later"), 0.3),
        "file": lambda path: path,
        "sound": quieter,
    }[known_by]
    prefix = "" if known_by == "id" else "other "
    others = [(other_file(path), prefix + infant, *rest) for path, infant, *rest in rows]
    choosing, real = set(), cross_validation.grouped_folds

    def spy(labelled, *arguments):
        choosing.update(labelled.corpus.recording(row).path for row in range(len(labelled)))
        return real(labelled, *arguments)

    monkeypatch.setattr(cross_validation, "grouped_folds", spy)
    manifest = write_manifest(tmp_path / "other.csv", others, HEADER)
    search = ["search.pseudo.method=[none]"]
    tune(manifest, folds=2, out=tmp_path / "o", overrides=search, project=project.folder)
    assert len(tested) == 3
    assert choosing == {
        path for path, name, *_ in others if name.removeprefix(prefix) not in tested
    }
