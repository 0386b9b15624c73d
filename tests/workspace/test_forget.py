import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cryloop import Project, UserError, evaluate
from cryloop.demo import synthetic
from cryloop.live.background_ingest import remembered
from cryloop.monitor.collector import Collector
from cryloop.workspace import embed
from cryloop.workspace.ingest import Source
from cryloop_platform.data import corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.io.audio import write_wav
from cryloop_platform.system.files import file_hash
from tests.support import first_release
from tests.support.annotators import simulated_team
from tests.support.audio import noise, tone
from tests.support.projects import exported, write_manifest
from tests.support.traces import files_holding, traces_of

NAME = "Rosalind"


def add_infant(project, folder, name=NAME):
    """Ingests a training infant from a folder of its own, as a second source."""
    files = [noise(folder / name / f"{number}.wav") for number in range(4)]
    rows = [
        (file.name, name, label) for file, label in zip(files, ("cry", "", "", ""), strict=True)
    ]
    project.ingest(write_manifest(folder / name / "files.csv", rows), split="train")
    return files


def models_in(folder):
    """Names the folders that hold a model. A round's generations count as that round."""
    places = (path.parent for path in folder.rglob("weights.safetensors"))
    return sorted({(p.parent if p.name.startswith("generation-") else p).name for p in places})


@pytest.mark.parametrize("is_moved", [False, True])
def test_no_file_in_the_project_holds_a_forgotten_infant(
    labelled_project, manifest, tmp_path, cli, is_moved
):
    project = Project(labelled_project.folder, overrides=["pseudo.method=threshold"])
    project.train()  # before the infant came
    files = add_infant(project, tmp_path / "incoming")
    remembered(project, Source(files[0].parent / "files.csv"))
    Collector(project, NAME)._keep(tone(16_000, 2))
    project.round(simulated_team(project, manifest))
    earlier = project.backup()["backup"]
    project.train()
    Project.restore(earlier, project.folder)  # sets a store and a model aside
    project.train()
    project.report()
    project.report(project.folder / "for the board.html")
    project.export_model(project.folder / "model")
    labels = project.export_labels(project.folder / "labels.csv")["labels"]
    project.export_labels(project.folder / "grids", "praat")
    outside = project.export_labels(tmp_path / f"with {NAME}.csv")["out"]
    project.backup(project.folder / "second.zip")
    traces = traces_of(project, NAME)
    holders = {Path(path).parts[0] for path in files_holding(project.folder, traces)}
    assert holders >= {
        "backups",
        "cache",
        "collected",
        "cryloop.db",
        "grids",
        "labels.csv",
        "rounds",
    }

    folder = project.folder.rename(tmp_path / "moved") if is_moved else project.folder
    result = cli("forget", NAME.upper(), "-p", folder, "--json")

    assert files_holding(folder, traces) == []
    assert models_in(folder) == ["0001"] and result["models_marked"] == [2, 3]
    assert result["clips"] == 5 and result["source_files"] == list(map(str, files))
    assert set(result["backups_and_exports"]) - set(result["cleaned"]) == {
        outside,
        str(folder / "grids"),
    }
    assert {Path(path).suffix for path in result["cleaned"]} == {".zip", ".csv", ""}
    assert len((folder / "labels.csv").read_text().splitlines()) == labels  # a header more
    project = Project(folder)
    with pytest.raises(UserError, match="forgotten"):
        project.export_model(tmp_path / "model")
    others = project.corpus()[~project.corpus().is_test]
    assert others.vector_cache(vectoriser(project.settings.encoder)).read(others.keys)[1].all()
    assert project.export_labels(folder / "labels.csv")["labels"] == labels - 1
    project.train()
    assert project.report() and project.export_model(tmp_path / "model")
    assert files_holding(folder, traces) == []
    assert Project.restore(folder / "second.zip", tmp_path / "restored").status()["infants"] == 40


def test_forgetting_a_test_infant_keeps_the_models(labelled_project):
    labelled_project.train()
    name = next(i.name for i in labelled_project.store.infants.all() if i.split == "test")
    traces = traces_of(labelled_project, name)
    assert labelled_project.forget(name)["models_marked"] == []
    assert models_in(labelled_project.folder) == ["0001"]
    assert files_holding(labelled_project.folder, traces) == []


def test_forget_says_what_it_cleaned_and_what_is_left(labelled_project, tmp_path, cli):
    files = add_infant(labelled_project, tmp_path)
    labelled_project.train()
    inside, outside = (labelled_project.backup(out)["backup"] for out in (None, tmp_path))
    cleaned, left = cli("forget", NAME, "-p", labelled_project.folder).split("did not touch")
    assert "Deleted the models of rounds 1" in cleaned and inside in cleaned
    assert outside in left and str(files[0]) in left and inside not in left
    assert "no infant" in cli("forget", "nobody", "-p", labelled_project.folder, fails=True)


@pytest.mark.parametrize("backed_up", ["before the infant came", "with the infant"])
@pytest.mark.parametrize("place", ["ward", "elsewhere"])
def test_a_forgotten_infant_stays_out_after_a_restore_even_under_another_id(
    project, tmp_path, backed_up, place
):
    if backed_up == "with the infant":
        add_infant(project, tmp_path)
    backup = project.backup(tmp_path / "backup.zip")["backup"]
    files = add_infant(project, tmp_path)
    traces = traces_of(project, NAME)
    project.forget(NAME)
    restored = Project.restore(backup, tmp_path / place)
    assert files_holding(restored.folder, traces) == []
    again = restored.ingest(files[0].parent, infant_from="file")
    assert again["added"] == 0
    assert sum("forgotten" in skipped["reason"] for skipped in again["skipped"]) == len(files)
    assert restored.status()["infants"] == 40


def test_a_backup_that_has_the_audio_under_another_id_loses_only_that(project, tmp_path):
    empty = project.backup(tmp_path / "empty.zip")["backup"]
    files = [noise(tmp_path / f"{number}.wav") for number in range(2)]
    project.ingest(write_manifest(tmp_path / "a.csv", [(file, "day1", "cry") for file in files]))
    mistaken = project.backup()["backup"]
    Project.restore(empty, project.folder)
    project.ingest(write_manifest(tmp_path / "b.csv", [(files[0], NAME, "cry")]))
    traces = traces_of(project, NAME)
    project.forget(NAME)
    assert files_holding(project.folder, traces) == []
    store = Project.restore(mistaken, tmp_path / "elsewhere").store
    assert [r.path for r in store.recordings.of_infant(store.infants.named("day1").id)] == files[1:]
    assert len(store.labels.current()) == 1


def test_a_damaged_store_that_a_restore_set_aside_goes_too(project, tmp_path):
    add_infant(project, tmp_path)
    backup = project.backup()["backup"]
    store = project.folder / "cryloop.db"
    store.write_bytes(b"damaged" * 100 + store.read_bytes())
    Project.restore(backup, project.folder).forget(NAME)
    assert files_holding(project.folder, [NAME.encode()]) == []


def test_copies_that_were_skipped_as_duplicates_are_listed(project, tmp_path):
    files = add_infant(project, tmp_path)
    copies = [shutil.copy(files[0], tmp_path / name) for name in ("spare-1.wav", "spare-2.wav")]
    project.ingest(
        write_manifest(tmp_path / "more.csv", [(copies[0], NAME, ""), (copies[1], "x", "")])
    )
    assert set(project.forget(NAME)["source_files"]) == set(map(str, files + copies))
    assert files_holding(project.folder, [b"spare-1", b"spare-2"]) == []


def test_a_renamed_infant_is_erased_under_both_ids(project, tmp_path, cli):
    add_infant(project, tmp_path)
    project.backup()
    cli("infants", "rename", NAME, "Study-17", "-p", project.folder)
    project.forget("Study-17")
    assert files_holding(project.folder, [NAME.encode(), b"Study-17"]) == []
    assert project.ingest(tmp_path / NAME / "files.csv")["added"] == 0
    assert files_holding(project.folder, [NAME.encode()]) == []


def test_another_id_with_the_same_sound_is_named(project, tmp_path, cli):
    cry = synthetic.sound("cry", np.random.default_rng(5), seconds=6)
    for name, loudness in ((NAME, 1), ("twin", 0.5)):
        (tmp_path / "more" / name).mkdir(parents=True)
        write_wav(str(tmp_path / "more" / name / "cry.wav"), loudness * cry)
    project.ingest(tmp_path / "more", infant_from="folder", split="train")
    assert "same sound lies under twin" in cli("forget", NAME, "-p", project.folder)


def test_forgetting_again_finishes_what_was_cut_short(labelled_project, tmp_path, monkeypatch):
    project = labelled_project
    add_infant(project, tmp_path)
    project.train()
    project.backup()
    traces = traces_of(project, NAME)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
        project.forget(NAME)
    for _ in range(2):
        project.forget(NAME)
        assert files_holding(project.folder, traces) == [] == models_in(project.folder)


def test_an_infant_is_erased_from_a_project_of_the_first_release(tmp_path, monkeypatch):
    monkeypatch.chdir(first_release.unpack(tmp_path))
    project = Project("ward")
    shutil.copy("backup.zip", project.backup()["backup"])
    name = next(infant.name for infant in project.store.infants.all() if infant.split == "train")
    traces = traces_of(project, name)
    result = project.forget(name)
    assert files_holding(project.folder, traces) == [] == models_in(project.folder)
    assert {"backup.zip", "model", "labels.csv"} < {
        Path(path).name for path in result["backups_and_exports"]
    }


@pytest.mark.slow
def test_forgetting_reaches_old_clips_studies_and_embedding_under_way(
    project, manifest, tmp_path, monkeypatch
):
    night = noise(project.folder / "collected/night.wav", 30)
    encoder = vectoriser(project.settings.encoder)
    project.ingest(write_manifest(tmp_path / "night.csv", [(night, "zoe")], "path,infant"))
    project.embed()
    project = Project(project.folder, overrides=["clips.window_s=1", "clips.hop_s=1"])
    project.ingest(tmp_path / "night.csv")
    evaluate(manifest, folds=2, out=tmp_path / "study", project=project.folder)
    monkeypatch.setattr(corpus, "_SAVE_EVERY", 4)
    next(embedding := embed.fill(project))
    result = project.reopen().forget("zoe")
    assert sum(embedding) == 0 and not night.exists()
    assert result["backups_and_exports"] == [str(tmp_path / "study")]
    cached = project.corpus().vector_cache(encoder)._entries()["key"]
    assert np.array_equal(np.setdiff1d(cached, [0]), project.corpus().keys)


def test_tables_from_before_the_audio_moved_lose_the_infant(tmp_path, cli):
    project = Project.init(tmp_path / "ward", "cry,not_cry")
    for name in (NAME, "other"):
        noise(tmp_path / "old" / name / "0.wav")
    noise(tmp_path / "old/loose/take-5.wav")
    rows = [(f"{name}/0.wav", name, "") for name in (NAME, "other")]
    write_manifest(tmp_path / "old/m.csv", [*rows, ("loose/take-5.wav", NAME, "")])
    project.ingest(tmp_path / "old/m.csv")
    table = project.folder / "units.csv"
    paths = sorted((tmp_path / "old").rglob("*.wav"))
    write_manifest(table, [(path, 0, 1) for path in paths], "path,start,end")
    project.note_export(table)
    project.ingest((tmp_path / "old").rename(tmp_path / "new") / "m.csv")

    assert project.forget(NAME)["cleaned"] == [str(table)]
    assert table.read_text().splitlines()[1:] == [f"{tmp_path}/old/other/0.wav,0,1"]


def test_a_table_with_a_path_that_nobody_owns_is_not_called_clean(project, tmp_path):
    add_infant(project, tmp_path)
    table = write_manifest(project.folder / "units.csv", [(tmp_path / "renamed.wav",)], "path")
    project.note_export(table)
    result = project.forget(NAME)
    assert result["cleaned"] == [] and result["backups_and_exports"] == [str(table)]


def test_the_predictions_of_a_study_in_the_project_lose_the_infant(project, tmp_path):
    files = add_infant(project, tmp_path)
    (study := project.folder / "study").mkdir()
    rows = [(files[0], NAME, "cry"), (project.corpus().recording(0).path, "other", "cry")]
    table = write_manifest(study / "predictions-default-infant.csv", rows)
    project.note_export(study)
    project.forget(NAME)
    assert files_holding(project.folder, [NAME.encode()]) == []
    assert len(table.read_text().splitlines()) == 2


@pytest.mark.parametrize("kept_in", ["ward", "."])
@pytest.mark.parametrize("place", ["ward", "elsewhere"])
@pytest.mark.parametrize("mishap", ["none", "damaged", "folder lost"])
def test_an_infant_who_had_the_forgotten_id_by_mistake_survives_in_a_backup(
    tmp_path, kept_in, place, mishap
):
    project = Project.init(tmp_path / "ward", "cry,not_cry")
    own, other = noise(tmp_path / "0.wav"), noise(tmp_path / "1.wav")
    manifest = tmp_path / "m.csv"
    project.ingest(write_manifest(manifest, [(own, "ben", "cry"), (other, NAME, "not_cry")]))
    backup = project.backup(tmp_path / kept_in / "swapped.zip")["backup"]
    project.ingest(write_manifest(manifest, [(own, NAME, "cry"), (other, "ben", "not_cry")]))
    traces = [NAME.encode(), file_hash(own).encode()]
    project.forget(NAME)
    if mishap == "folder lost":
        backup = shutil.copy(backup, tmp_path / "monday.zip")
        project.backup(tmp_path / "tuesday")
    project.store.close()
    if mishap == "folder lost":
        shutil.rmtree(project.folder)
    if mishap == "damaged":
        (project.folder / "cryloop.db").write_bytes(b"damaged" * 1000)

    restored = Project.restore(backup, tmp_path / place)
    assert files_holding(restored.folder, traces) == []
    assert [label.class_id for label in restored.store.labels.current().values()] == [1]
    restored.ingest(manifest)
    assert exported(restored) == [("1.wav", "ben", "not_cry", 0, 1)]


def test_a_misfiled_recording_is_named_by_forget_and_by_ingest(tmp_path, cli):
    project = Project.init(tmp_path / "ward", "cry,not_cry")
    noise(tmp_path / f"in/{NAME}/{NAME}_0.wav")
    misfiled = noise(tmp_path / f"in/elif/{NAME}_1.wav")
    project.ingest(tmp_path / "in", infant_from="folder")
    assert "Files of elif bear this id" in cli("forget", NAME, "-p", project.folder)
    misfiled.rename(tmp_path / "in" / NAME / misfiled.name)
    skipped = project.ingest(tmp_path / "in", infant_from="folder")["skipped"]
    assert sum("the project has it under elif" in row["reason"] for row in skipped) == 1
