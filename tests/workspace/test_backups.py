import shutil
import subprocess
import sys
import zipfile

import pytest

from cryloop import Project, UserError
from cryloop_platform.store.records import Task
from tests.support.annotators import simulated_team
from tests.support.audio import noise
from tests.support.projects import everything, write_manifest


def splits(project):
    return {infant.name: infant.split for infant in project.store.infants.all()}


def test_a_backup_restores_elsewhere_and_over_a_damaged_store(project, manifest, tmp_path, cli):
    team = simulated_team(project, manifest)
    for _ in range(3):
        project.round(team)
    before = everything(project)
    backup = cli("backup", "-p", project.folder, "--json")["backup"]
    cli("restore", backup, "-p", tmp_path / "elsewhere")
    restored = Project(tmp_path / "elsewhere")
    assert everything(restored) == before
    restored.round(team)
    assert restored.status()["rounds"] == 4 and restored.report()

    (project.folder / "cryloop.db").write_bytes(b"damaged" * 1000)
    assert "cryloop restore" in cli("status", "-p", project.folder, fails=True)
    assert "no whole cryloop backup" in cli("restore", manifest, "-p", project.folder, fails=True)
    assert everything(Project.restore(backup, project.folder)) == before
    (replaced,) = project.folder.glob("backups/replaced-*/cryloop.db")
    assert replaced.read_bytes().startswith(b"damaged")


def test_out_names_a_file_unless_it_is_a_folder_or_ends_with_a_slash(tmp_path, cli):
    here = ["-p", Project.init(tmp_path / "ward", "a,b").folder]
    for _ in range(2):
        written = cli("backup", "--out", tmp_path / "monday", "--json", *here)["backup"]
        assert written == str(tmp_path / "monday")
    assert "is a file" in cli("backup", "--out", f"{written}/", *here, fails=True)
    cli("backup", "--out", f"{tmp_path}/safe/", *here)
    assert len(list(tmp_path.glob("safe/cryloop-*.zip"))) == 1


def test_a_backup_with_a_damaged_store_is_refused_and_replaces_nothing(project, tmp_path):
    before = everything(project)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("cryloop.db", "damaged" * 1000)
        archive.write(project.folder / "cryloop.yaml", "cryloop.yaml")
    with pytest.raises(UserError, match="no whole cryloop backup: its store is damaged"):
        Project.restore(tmp_path / "bad.zip", project.folder)
    assert everything(Project(project.folder)) == before


def test_restore_refuses_while_another_process_has_the_project_open(project, cli):
    backup = project.backup()["backup"]
    program = (
        "import sys; from cryloop import Project; project = Project(sys.argv[1]); "
        "print(flush=True); project.store.facts.note = input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, project.folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as other:
        other.stdout.readline()
        said = cli("restore", backup, "-p", project.folder, fails=True)
        other.communicate(b"written afterwards\n")
    assert "Another program has the project" in said
    assert Project(project.folder).store.facts.note == "written afterwards"
    assert Project.restore(backup, project.folder).store.facts.note is None


def test_a_project_that_is_open_in_the_restoring_program_writes_to_the_restored_store(project):
    task = Task(project.corpus().subject(0), "train", 1)
    restored = Project.restore(project.backup()["backup"], project.folder)
    project.store.tasks.save([task])
    assert restored.store.tasks.all() == [task]


@pytest.mark.parametrize("mishap", ["none", "damaged", "restored elsewhere", "folder lost"])
def test_infants_ingested_since_the_backup_get_the_same_splits_again(tmp_path, mishap):
    project = Project.init(tmp_path / "ward", ["cry", "not_cry"])
    safe = tmp_path / "safe"
    backup = project.backup(safe / "monday.zip")["backup"]
    rows = [(noise(tmp_path / f"{number}.wav", 0.5), f"baby{number:02}") for number in range(24)]
    for first in (0, 5, 12):
        project.ingest(write_manifest(tmp_path / f"{first}.csv", rows[: first + 12], "path,infant"))
    before = splits(project)
    assert len(before) == 24

    if mishap == "damaged":
        (project.folder / "cryloop.db").write_bytes(b"damaged" * 1000)
    if mishap == "folder lost":
        project.backup(safe / "tuesday.zip")
        shutil.rmtree(project.folder)
    place = tmp_path / "elsewhere" if mishap == "restored elsewhere" else project.folder
    restored = Project.restore(backup, place)
    assert splits(restored) == {}
    restored.ingest(write_manifest(tmp_path / "all.csv", rows[::-1], "path,infant"))
    assert splits(restored) == before
