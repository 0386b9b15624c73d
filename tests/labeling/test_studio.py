"""The real Label Studio as a team's own server: its traps and its faults."""

import functools
import socket
import threading
import time

import httpx
import pytest

from cryloop import Project, UserError
from cryloop.live import background_ingest, eta, loop
from cryloop.workspace.embed import unembedded
from cryloop_labeling.consensus import settle
from cryloop_labeling.studio.client import StudioDown
from cryloop_labeling.studio.server import TOKEN_VARIABLE
from cryloop_platform.data.corpus import Corpus
from tests.support.audio import noise
from tests.support.labelling import annotate, queued
from tests.support.people import personal_token
from tests.support.processes import killed, wait_for
from tests.support.projects import exported, write_manifest
from tests.support.sql import sql


def is_queued_once(project, studio):
    keys = [task["data"]["task"] for task in queued(studio)]
    return len(keys) == len(set(keys)) and {
        task.key for task in settle(project.store).lacking()
    } <= set(keys)


def test_pulls_see_edits_skips_and_deletions(project, connect):
    project, studio = connect(project)
    project.round()
    tasks, sdk = queued(studio), studio.client.sdk
    edited, deleted, _ = (
        annotate(studio.client, task, choice)
        for task, choice in zip(tasks, ["cry", "babble", "no such class"], strict=False)
    )
    annotate(studio.client, tasks[3], None, was_cancelled=True)
    assert (
        project.store.answers.record(studio.pull()) == 4
        and project.store.answers.record(studio.pull()) == 0
    )
    sdk.annotations.update(
        edited.id, result=[edited.result[0] | {"value": {"choices": ["background"]}}]
    )
    sdk.annotations.delete(deleted.id)
    assert project.store.answers.record(studio.pull()) == 1
    assert [(answer.verdict, answer.class_id) for answer in project.store.answers.all()] == [
        ("class", 0),
        ("class", 1),
        ("invalid", None),
        ("skip", None),
        ("class", 2),
    ]
    status = project.status()
    assert status["labels"] == {"cry": 0, "babble": 1, "background": 1}
    assert (status["deleted_in_label_studio"], status["invalid_answers"], status["queued"]) == (
        1,
        1,
        6,
    )


def test_a_lost_reply_a_deleted_task_and_a_deleted_project(project, connect, monkeypatch):
    project, studio = connect(project)
    project.round = functools.partial(
        project.round, studio
    )  # one annotator throughout, as in `run`
    send = httpx.Client.send

    def lose_reply(self, request, **options):
        reply = send(self, request, **options)
        return (
            httpx.Response(502, request=request) if "return_task_ids" in str(request.url) else reply
        )

    with monkeypatch.context() as faulty, pytest.raises(StudioDown, match="502"):
        faulty.setattr(httpx.Client, "send", lose_reply)
        project.round()
    assert project.round() is None and len(queued(studio)) == 10

    studio.client.import_tasks(
        studio.projects()["main"]["id"], [{"data": queued(studio)[3]["data"]}]
    )  # a late import
    assert project.round() is None and len(queued(studio)) == 10 and is_queued_once(project, studio)

    annotate(studio.client, queued(studio)[0], "cry")
    studio.client.delete_task(queued(studio)[-1]["id"])
    project.round()
    assert len(queued(studio)) == 20 and is_queued_once(project, studio)

    studio.client.sdk.projects.delete(studio.projects()["main"]["id"])
    project.round()
    assert len(queued(studio)) == 19 and is_queued_once(project, studio)
    assert project.status()["labels"]["cry"] == 1


def test_a_wrong_token_a_personal_token_and_a_server_that_is_down(
    project, connect, server, monkeypatch
):
    project, studio = connect(project)
    with personal_token(server) as token:
        monkeypatch.setenv(TOKEN_VARIABLE, token)
        assert project.round()["round"] == 1 and len(queued(studio)) == 10
    monkeypatch.setenv(TOKEN_VARIABLE, "0" * 40)
    with pytest.raises(UserError, match=f"rejects cryloop's token.*{TOKEN_VARIABLE}"):
        project.round()
    server.stop()
    with pytest.raises(StudioDown, match="does not answer"):
        project.round()


def test_the_loop_waits_out_a_restart_takes_up_new_files_and_backs_up(
    project, connect, server, tmp_path, monkeypatch
):
    project, studio = connect(project)
    monkeypatch.setattr(background_ingest, "NEW_FILES_S", 1)
    monkeypatch.setattr(loop, "POLL_S", 0.2)
    noise(tmp_path / "new/anna/a.wav")
    stop, ready = threading.Event(), threading.Event()
    running = threading.Thread(
        target=lambda: project.reopen().run(
            tmp_path / "new", infant_from="folder", on_ready=lambda _: ready.set(), stop=stop
        )
    )
    running.start()
    try:
        assert ready.wait(90)
        with pytest.raises(UserError, match="already going"):
            project.run()
        server.stop()
        noise(tmp_path / "new/ben/b.wav")
        time.sleep(1)
        server.ensure_running()
        for task, choice in zip(queued(studio), ["cry", "babble"] * 3, strict=False):
            annotate(studio.client, task, choice)
        wait_for(lambda: len(queued(studio)) == 20)
    finally:
        stop.set()
        running.join()
    assert (
        project.status()["recordings"] == 162
        and len(list(project.folder.glob("backups/daily-*.zip"))) == 1
    )


def test_killed_at_any_request_the_same_commands_finish_the_job(tmp_path, quick, connect, server):
    result = killed(
        tmp_path, "requests", 16, *quick, "selection.batch=4", f"studio.url={server.access.url}"
    )
    assert result["queued"] == 12 and result["kills"] >= 3


def test_tasks_that_records_answer_leave_the_queue(project, connect, tmp_path):
    project, studio = connect(project)
    project.round()
    answered, unanswered = (task["data"]["task"] for task in queued(studio)[:2])
    annotate(studio.client, queued(studio)[0], "cry")
    files = [
        project.store.recordings.get(task.subject.recording).path
        for task in project.store.tasks.all()
    ]
    rows = [(path, path.parent.name, "cry") for path in files[:2]]
    project.ingest(write_manifest(tmp_path / "records.csv", rows))
    project.round()
    served = {task["data"]["task"] for task in queued(studio) if not task["is_labeled"]}
    assert not served & {answered, unanswered}
    assert project.status()["queued"] == len(served) == 18
    assert [answer.task for answer in project.store.answers.all()] == [answered]


def test_answers_given_since_a_backup_come_back_after_a_restore(project, connect):
    project, studio = connect(project)
    backup = project.backup()["backup"]
    for _ in range(2):
        project.round()
        unanswered = [task for task in queued(studio) if not task["annotations"]]
        for task, choice in zip(unanswered, ["cry", "babble"] * 3, strict=False):
            annotate(studio.client, task, choice)
    project.store.answers.record(studio.pull())
    labels, tasks = (
        exported(project),
        {(task.key, task.subject, task.purpose) for task in project.store.tasks.all()},
    )
    project.store.close()

    restored, studio = connect(Project.restore(backup, project.folder))
    assert restored.store.tasks.all() == [] and not list(project.folder.glob("rounds/*"))
    restored.store.answers.record(studio.pull())
    assert exported(restored) == labels and len(labels) == 12
    assert {(task.key, task.subject, task.purpose) for task in restored.store.tasks.all()} == tasks

    picked = next(subject.infant for _, subject, purpose in tasks if purpose == "train")
    restored.store.close()
    redrawn, studio = connect(Project.restore(backup, project.folder))
    redrawn.store.infants.set_split(picked, "test")  # as if the infant had been ingested again
    redrawn.store.answers.record(studio.pull())
    assert {task.key for task in redrawn.store.tasks.all()} == {
        key for key, about, _ in tasks if about.infant != picked
    }


def test_a_busy_port_is_named(project):
    with (
        socket.create_server(("127.0.0.1", 0)) as other,
        pytest.raises(UserError, match=r"studio\.port"),
    ):
        Project(project.folder, overrides=[f"studio.port={other.getsockname()[1]}"]).round()


def test_it_is_closed_to_strangers_and_fetches_no_tips(server):
    server.ensure_running()
    with httpx.Client(base_url=server.access.url) as stranger:
        stranger.get("/user/signup/")
        form = {
            "email": "stranger@example.org",
            "password": "a long test password",
            "csrfmiddlewaretoken": stranger.cookies["csrftoken"],
        }
        assert stranger.post("/user/signup/", data=form).status_code == 403
        assert stranger.get("/api/projects/").status_code == 401
        assert (tips := stranger.get("/heidi-tips/")).status_code == 404 and not tips.content


def test_forgetting_reaches_label_studio(project, connect, server):
    project, studio = connect(project)
    project.round()
    task = project.store.tasks.all()[0]
    excerpt = server.access.url + queued(studio)[0]["data"]["audio"]
    as_lead = {"Authorization": f"Token {server.access.token}"}
    assert task.key in excerpt and httpx.get(excerpt, headers=as_lead).is_success
    result = project.forget(
        sql(project).value("SELECT name FROM infants WHERE id = ?", task.subject.infant)
    )
    assert (
        result["tasks_left_in_label_studio"] == 0 and task.key in result["files_on_your_server"][0]
    )
    assert {found["data"]["task"] for found in queued(studio)} == {
        kept.key for kept in project.store.tasks.all()
    }
    assert not httpx.get(excerpt, headers=as_lead).is_success


def test_a_large_archive_gets_a_first_batch_while_the_rest_is_embedded(
    tmp_path, quick, connect, monkeypatch, capsys
):
    for infant in range(8):
        noise(tmp_path / f"in/{infant}/night.wav", 300)
    project, studio = connect(Project.init(tmp_path / "p", ["a", "b"], overrides=quick))
    stop = threading.Event()
    queued_early = threading.Event()
    fill = Corpus.fill_cache

    def slow_after_the_sample(corpus, *args, **options):
        assert corpus.clips["start"].max() < 60 * 16_000 or queued_early.wait(60)
        return fill(corpus, *args, **options)

    monkeypatch.setattr(Corpus, "fill_cache", slow_after_the_sample)
    monkeypatch.setattr(loop, "FIRST_BATCH_WITHIN_S", 0)
    monkeypatch.setattr(eta, "FORECAST_AFTER_S", 0)
    monkeypatch.setattr(eta, "TIMED_SAVES", 1)
    running = threading.Thread(
        target=lambda: project.reopen().run(
            tmp_path / "in", infant_from="folder", on_ready=lambda _: queued_early.set(), stop=stop
        )
    )
    running.start()
    try:
        assert queued_early.wait(60) and len(queued(studio)) == 20
        wait_for(lambda: unembedded(project)[1] == 8 * 60)
    finally:
        stop.set()
        running.join()
    tasks = project.store.tasks.all()
    assert len({task.subject.infant for task in tasks}) == 6 and {
        task.purpose for task in tasks
    } == {"train"}
    assert "About 0.7 hours of audio" in capsys.readouterr().err
