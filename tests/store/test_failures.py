"""A failing disk is named as the cause, and only a damaged store is told to restore."""

import resource
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cryloop import Project
from cryloop_platform.store import database
from tests.support import first_release
from tests.support.projects import everything
from tests.support.sql import sql


@contextmanager
def no_room():
    """The system refuses every byte written to a file, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def make_read_only(folder, monkeypatch):
    """SQLite opens files there as on a read-only mount. Permissions would not stop root."""
    connect = sqlite3.connect

    def connect_read_only(path, *options, **named):
        if isinstance(path, Path) and path.parent == folder:
            return connect(f"{path.as_uri()}?mode=ro", *options, uri=True, **named)
        return connect(path, *options, **named)

    monkeypatch.setattr(sqlite3, "connect", connect_read_only)


@pytest.fixture(params=["present format", "first format"])
def ward(request, tmp_path):
    folder = first_release.unpack(tmp_path) / "ward"
    if request.param == "present format":
        Project(folder).store.close()
    return folder


def test_with_no_room_a_project_can_be_read_and_a_write_blames_the_disk(ward, cli):
    with no_room():
        status = cli("status", "-p", ward, "--json")
        said = cli("team", "set-aside", "anna", "-p", ward, fails=True)
    assert (status["recordings"], status["rounds"]) == (92, 5)
    assert "room" in said and "restore" not in said and "damaged" not in said
    assert cli("status", "-p", ward, "--json") == status


def test_a_read_only_project_can_be_read_exported_and_backed_up(ward, cli, tmp_path, monkeypatch):
    before = (ward / "cryloop.db").read_bytes()
    make_read_only(ward, monkeypatch)
    assert cli("status", "-p", ward, "--json")["recordings"] == 92
    assert Project(ward).export_labels(tmp_path / "labels.csv")["labels"] == 55
    backup = Project(ward).backup(tmp_path / "backup.zip")["backup"]
    assert everything(Project.restore(backup, tmp_path / "elsewhere")) == everything(Project(ward))
    said = cli("team", "set-aside", "anna", "-p", ward, fails=True)
    assert "read-only" in said and "restore" not in said
    assert (ward / "cryloop.db").read_bytes() == before


def test_the_store_needs_no_shared_memory_so_it_is_safe_on_a_network_share(ward):
    project = Project(ward)
    project.store.facts.note = "written"
    assert sql(project).value("PRAGMA journal_mode") == "delete"
    assert [path.name for path in ward.glob("cryloop.db*")] == ["cryloop.db"]


def test_a_store_that_another_program_holds_is_not_called_damaged(project, cli, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_TIMEOUT_S", 0)
    with closing(sqlite3.connect(project.folder / "cryloop.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        said = cli("status", "-p", project.folder, fails=True)
    assert "Another program is holding" in said and "restore" not in said


@pytest.mark.parametrize("kept_bytes", [0, 50, 20_000])
def test_a_damaged_store_is_told_to_restore(project, cli, kept_bytes):
    path = project.folder / "cryloop.db"
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert "cryloop restore" in cli("status", "-p", project.folder, fails=True)


def test_a_disk_that_fills_during_ingest_stops_it_and_blames_no_file(tmp_path, manifest):
    project = Project.init(tmp_path / "ward", ["cry", "babble", "background"])
    pages = sql(project).value("PRAGMA page_count")
    sql(project).run(f"PRAGMA max_page_count = {pages + 3}")
    with pytest.raises(sqlite3.DatabaseError, match="the disk is full"):
        project.ingest(manifest)
    project = Project(project.folder)
    assert project.ingest(manifest)["skipped"] == [] and project.status()["recordings"] == 160
