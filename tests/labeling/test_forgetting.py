import sqlite3
from contextlib import closing

import httpx

from cryloop import Project
from tests.support.audio import noise
from tests.support.labelling import annotate, queued
from tests.support.traces import files_holding


def change_uploader(server, task, change):
    """Hands a task's uploads to another account, or back."""
    with closing(sqlite3.connect(server.folder / "data/label_studio.sqlite3")) as db, db:
        db.execute(
            "UPDATE data_import_fileupload SET user_id = user_id + ? WHERE instr(file, ?)",
            (change, task.key),
        )


def test_sound_that_another_account_uploaded_is_listed_until_it_is_gone(
    project, connect, server, cli
):
    project, studio = connect(project)
    project.round()
    task = project.store.tasks.all()[0]
    name = project.store.infants.get(task.subject.infant).name
    address = next(t["data"]["audio"] for t in queued(studio) if t["data"]["task"] == task.key)

    def is_served():
        as_lead = {"Authorization": f"Token {server.access.token}"}
        return httpx.get(server.access.url + address, headers=as_lead).is_success

    change_uploader(server, task, 1000)
    assert project.forget(name)["excerpts_still_served"] == [address] and is_served()
    on_that_server = ["-p", project.folder, "--set", f"studio.url={server.access.url}"]
    assert address in cli("forget", name, *on_that_server)
    change_uploader(server, task, -1000)
    assert project.forget(name)["excerpts_still_served"] == [] and not is_served()


def test_no_file_of_label_studio_keeps_a_forgotten_study_id(tmp_path, quick, connect, server):
    for number in range(12):
        noise(tmp_path / f"audio/Study-id-{number:02}/cry.wav")
    project = Project.init(tmp_path / "ward", ["healthy", "sepsis"], "infant", overrides=quick)
    project.ingest(tmp_path / "audio", infant_from="folder")
    project, studio = connect(project)
    project.round()
    task = queued(studio)[0]
    annotate(studio.client, task, "sepsis")
    name = task["data"]["study_id"]
    assert files_holding(server.folder, [name.encode()])
    project.forget(name)
    assert files_holding(server.folder, [name.encode()]) == []
    assert files_holding(project.folder, [name.encode()]) == []
