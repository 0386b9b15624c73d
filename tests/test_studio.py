"""The real Label Studio as a team's own server: its traps, its faults, and people in browsers."""

import functools
import json
import socket
import ssl
import subprocess
import threading
import time

import httpx
import pytest

from conftest import as_flags, free_port, wait_for
from cryloop import Project, UserError, feeding, live, teamwork
from cryloop.caching import unembedded
from cryloop_labeling.consensus import settle
from cryloop_labeling.studio.client import Client, StudioDown
from cryloop_labeling.studio.queue import Studio
from cryloop_labeling.studio.server import TOKEN_VARIABLE, reach
from cryloop_platform.corpus import Corpus
from cryloop_platform.settings import StudioSettings
from labelling import annotate, log_in, new_page, open_queue, running, screenshot, sign_up, submit
from test_ingest import exported, noise


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with reach(tmp_path_factory.mktemp("studio"), StudioSettings(port=free_port())) as (_, started):
        yield started


@pytest.fixture
def connect(server, monkeypatch):
    server.ensure_running()
    monkeypatch.setenv(TOKEN_VARIABLE, server.access.token)

    def connected(project, *overrides):
        project = Project(project.folder, overrides=[f"studio.url={server.access.url}", *overrides])
        return project, Studio(Client(server.access), project.store, project.settings, "test")

    return connected


def queued(studio, queue="main"):
    return studio.client.tasks(studio.projects()[queue]["id"])


def address(studio, queue="main"):
    return f"{studio.client.access.url}/projects/{studio.projects()[queue]['id']}/data?labeling=1"


def is_queued_once(project, studio):
    keys = [task["data"]["task"] for task in queued(studio)]
    return len(keys) == len(set(keys)) and {task.key for task in settle(project.store).lacking()} <= set(keys)


def test_pulls_see_edits_skips_and_deletions(project, connect):
    project, studio = connect(project)
    project.round()
    tasks, sdk = queued(studio), studio.client.sdk
    edited, deleted, _ = (
        annotate(studio.client, task, choice)
        for task, choice in zip(tasks, ["cry", "babble", "no such class"], strict=False)
    )
    annotate(studio.client, tasks[3], None, was_cancelled=True)
    assert project.store.record_answers(studio.pull()) == 4 and project.store.record_answers(studio.pull()) == 0
    sdk.annotations.update(edited.id, result=[edited.result[0] | {"value": {"choices": ["background"]}}])
    sdk.annotations.delete(deleted.id)
    assert project.store.record_answers(studio.pull()) == 1
    assert [(answer.verdict, answer.class_id) for answer in project.store.answers()] == [
        ("class", 0),
        ("class", 1),
        ("invalid", None),
        ("skip", None),
        ("class", 2),
    ]
    status = project.status()
    assert status["labels"] == {"cry": 0, "babble": 1, "background": 1}
    assert (status["deleted_in_label_studio"], status["invalid_answers"], status["queued"]) == (1, 1, 6)


def test_a_lost_reply_a_deleted_task_and_a_deleted_project(project, connect, monkeypatch):
    project, studio = connect(project)
    project.round = functools.partial(project.round, studio)  # one annotator throughout, as in `run`
    send = httpx.Client.send

    def lose_reply(self, request, **options):
        reply = send(self, request, **options)
        return httpx.Response(502, request=request) if "return_task_ids" in str(request.url) else reply

    with monkeypatch.context() as faulty, pytest.raises(StudioDown, match="502"):
        faulty.setattr(httpx.Client, "send", lose_reply)
        project.round()
    assert project.round() is None and len(queued(studio)) == 10

    annotate(studio.client, queued(studio)[0], "cry")
    studio.client.delete_task(queued(studio)[-1]["id"])
    project.round()
    assert len(queued(studio)) == 20 and is_queued_once(project, studio)

    studio.client.sdk.projects.delete(studio.projects()["main"]["id"])
    project.round()
    assert len(queued(studio)) == 19 and is_queued_once(project, studio)
    assert project.status()["labels"]["cry"] == 1


def test_a_wrong_token_a_personal_token_and_a_server_that_is_down(project, connect, server, monkeypatch):
    project, studio = connect(project)
    login = json.loads(server.access.login_file.read_text())
    with httpx.Client(base_url=server.access.url) as session:
        session.get("/user/login/")
        session.post(
            "/user/login/",
            data={
                "email": login["username"],
                "password": login["password"],
                "csrfmiddlewaretoken": session.cookies["csrftoken"],
            },
        )
        monkeypatch.setenv(TOKEN_VARIABLE, session.post("/api/token/").json()["token"])
    assert project.round()["round"] == 1 and len(queued(studio)) == 10
    monkeypatch.setenv(TOKEN_VARIABLE, "0" * 40)
    with pytest.raises(UserError, match=f"rejects cryloop's token.*{TOKEN_VARIABLE}"):
        project.round()
    server.stop()
    with pytest.raises(StudioDown, match="does not answer"):
        project.round()


def test_the_loop_waits_out_a_restart_takes_up_new_files_and_backs_up(project, connect, server, tmp_path, monkeypatch):
    project, studio = connect(project)
    monkeypatch.setattr(feeding, "NEW_FILES_S", 1)
    monkeypatch.setattr(live, "POLL_S", 0.2)
    noise(tmp_path / "new/anna/a.wav")
    stop, ready = threading.Event(), threading.Event()
    loop = threading.Thread(
        target=lambda: project.twin().run(
            tmp_path / "new", infant_from="folder", on_ready=lambda _: ready.set(), stop=stop
        )
    )
    loop.start()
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
        loop.join()
    assert project.status()["recordings"] == 162 and len(list(project.folder.glob("backups/daily-*.zip"))) == 1


def test_a_busy_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(UserError, match=r"studio\.port"):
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


def test_classes_change_while_running_and_users_text_stays_text(project, connect, browser, server):
    project, studio = connect(project, "studio.context_s=3", 'descriptions.cry="<b>loud</b> & costs $audio"')
    project.round()
    annotate(studio.client, queued(studio)[0], "babble")
    teamwork.rename_class(project, "babble", '<i>"coo"</i> & $5')
    teamwork.add_class(project, "cough")
    project.round()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, address(studio))
    assert page.get_by_text("<b>loud</b> & costs").is_visible() and page.get_by_text('<i>"coo"</i> &').is_visible()
    submit(page, "2")
    submit(page, "4")
    project.store.record_answers(studio.pull())
    assert project.status()["labels"] == {"cry": 0, '<i>"coo"</i> & $5': 2, "background": 0, "cough": 1}


def test_two_annotators_disagree_and_an_adjudicator_settles_it(tmp_path, quick, connect, browser, cli):
    noise(tmp_path / "in/anna/a.wav", 8).with_suffix(".lab").write_text("3.0 3.6 EXP\n")
    described = ["descriptions.voiced=the vocal folds vibrate", "descriptions.unvoiced=breath alone"]
    project, studio = connect(Project.init(tmp_path / "p", ["voiced", "unvoiced"], overrides=[*quick, *described]))
    project.ingest(tmp_path / "in", infant_from="folder", only=["EXP"])
    project.round()
    project.store.save_tasks([type(task := project.store.tasks()[0])(**vars(task) | {"wanted": 2})])
    project.round()
    flags = ["-p", project.folder, "--set", f"studio.url={studio.client.access.url}"]
    invitation = cli("team", "invite", *flags, "--json")["invitation"]
    pages = {
        name: sign_up(new_page(browser), invitation, f"{name}@example.org") for name in ("first", "second", "judge")
    }
    cli("team", "adjudicator", "judge@example.org", "-p", project.folder)

    for name, key in (("first", "1"), ("second", "2")):
        task = open_queue(pages[name], address(studio))
        assert task["annotations"] == [] and task["data"]["context"] != task["data"]["audio"]
        clocks = pages[name].locator("[data-testid=timebox-current-time] input")
        pages[name].keyboard.press("c" if name == "first" else "Space")
        pages[name].wait_for_timeout(450)
        assert [clock.input_value() > "00:00:00:000" for clock in clocks.all()] == [name == "second", name == "first"]
        screenshot(pages[name], "short-clip")
        assert "data" not in submit(pages[name], key)
    project.round()
    assert project.status()["disputed"] == 1 and exported(project) == []
    open_queue(pages["judge"], address(studio, "adjudication"))
    submit(pages["judge"], "2")
    project.round()
    assert project.status()["disputed"] == 0 and exported(project) == [("a.wav", "anna", "unvoiced", 3, 3.6)]

    edited = next(
        a for a in studio.client.sdk.annotations.list(task["id"]) if a.result[0]["value"]["choices"] == ["unvoiced"]
    )
    studio.client.sdk.annotations.update(edited.id, result=[edited.result[0] | {"value": {"choices": ["voiced"]}}])
    cli("team", "remove", "first@example.org", *flags)
    said = {person: answer.class_id for person, answer in settle(project.store).answers[task["data"]["task"]].items()}
    assert said == {"first@example.org": 0, "second@example.org": 1, "lead@cryloop.invalid": 0}
    assert not pages["first"].request.get(studio.client.access.url + task["data"]["audio"]).ok
    assert cli("team", "invite", *flags, "--json")["invitation"] != invitation


def test_a_region_drawn_with_the_mouse_comes_back_at_its_time(tmp_path, quick, connect, browser, server):
    noise(tmp_path / "in/anna/a.wav", 60)
    project, studio = connect(
        Project.init(tmp_path / "p", preset="cry-units", overrides=[*quick, "selection.batch=1", "seed=1"])
    )
    project.ingest(tmp_path / "in", infant_from="folder")
    project.round()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, address(studio))
    box = page.locator("canvas").first.bounding_box()
    page.keyboard.press("3")
    page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 80, steps=8)
    page.mouse.up()
    screenshot(page, "region")
    submit(page)
    project.round()
    first, second = project.store.tasks()
    ((_, _, label, start, end),) = exported(project)
    assert first.subject.start > 0 and label == "INS" and not project.store.answers()[0].was_proposed
    assert (start, end) == pytest.approx((first.subject.start / 16_000 + 1, first.subject.start / 16_000 + 3), abs=0.03)

    assert second.proposal, "the model should now propose regions"
    open_queue(page, address(studio))
    screenshot(page, "proposal")
    submit(page)
    project.store.record_answers(studio.pull())
    assert project.store.answers()[1].was_proposed and project.store.answers()[1].regions == second.proposal


def test_an_infant_task_shows_the_study_id(tmp_path, quick, connect, browser, server):
    noise(tmp_path / "in/ST-007/a.wav")
    project, studio = connect(Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=quick))
    project.ingest(tmp_path / "in", infant_from="folder")
    project.round()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, address(studio))
    assert page.get_by_text("ST-007").last.is_visible()
    screenshot(page, "infant")
    submit(page, "2")
    assert project.round()["labels_by_class"] == {"healthy": 0, "sepsis": 1}


def test_forgetting_reaches_label_studio(project, connect, server):
    project, studio = connect(project)
    project.round()
    task, excerpt = project.store.tasks()[0], server.access.url + queued(studio)[0]["data"]["audio"]
    as_lead = {"Authorization": f"Token {server.access.token}"}
    assert task.key in excerpt and httpx.get(excerpt, headers=as_lead).is_success
    result = project.forget(project.store.value("SELECT name FROM infants WHERE id = ?", task.subject.infant))
    assert result["tasks_left_in_label_studio"] == 0 and task.key in result["files_on_your_server"][0]
    assert {found["data"]["task"] for found in queued(studio)} == {kept.key for kept in project.store.tasks()}
    assert not httpx.get(excerpt, headers=as_lead).is_success


def test_sharing_over_https_and_a_kill_leaves_no_server(project, browser, tmp_path):
    certificate, key, port = tmp_path / "lab.pem", tmp_path / "lab.key", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with pytest.raises(UserError, match=r"studio\.certificate"):
        project.run(share="localhost")
    flags = as_flags([f"studio.certificate={certificate}", f"studio.private_key={key}"])
    with running("-p", project.folder, "--share", f"localhost:{port}", *flags) as (process, ready):
        trusted = ssl.create_default_context(cafile=certificate)
        assert ready["invitation"].startswith(f"https://localhost:{port}/")
        assert "Cheroot" in httpx.get(f"{ready['url']}/health", verify=trusted).headers["server"]
        page = sign_up(new_page(browser), ready["invitation"], "annotator@example.org")
        open_queue(page, ready["queue"])
        submit(page, "1")
        wait_for(project.store.answers)
        last = project.store.tasks()[-1]
        assert list(project.folder.rglob(f"*{last.key}*"))
        answer = project.store.answers()[0]
        project.forget(project.store.value("SELECT name FROM infants WHERE id = ?", last.subject.infant))
        assert not list(project.folder.rglob(f"*{last.key}*"))
        process.kill()

    def is_gone():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    assert wait_for(is_gone, 10) and answer.annotator == "annotator@example.org"


def test_a_large_archive_gets_a_first_batch_while_the_rest_is_embedded(tmp_path, quick, connect, monkeypatch, capsys):
    for infant in range(8):
        noise(tmp_path / f"in/{infant}/night.wav", 300)
    project, studio = connect(Project.init(tmp_path / "p", ["a", "b"], overrides=quick))
    stop, queued_early, fill = threading.Event(), threading.Event(), Corpus.fill_cache

    def slow_after_the_sample(corpus, *args, **options):
        assert corpus.clips["start"].max() < 60 * 16_000 or queued_early.wait(60)
        return fill(corpus, *args, **options)

    monkeypatch.setattr(Corpus, "fill_cache", slow_after_the_sample)
    monkeypatch.setattr(live, "FIRST_BATCH_WITHIN_S", 0)
    monkeypatch.setattr(feeding, "FORECAST_AFTER_S", 0)
    loop = threading.Thread(
        target=lambda: project.twin().run(
            tmp_path / "in", infant_from="folder", on_ready=lambda _: queued_early.set(), stop=stop
        )
    )
    loop.start()
    try:
        assert queued_early.wait(60) and len(queued(studio)) == 20
        wait_for(lambda: unembedded(project)[1] == 8 * 60)
    finally:
        stop.set()
        loop.join()
    tasks = project.store.tasks()
    assert len({task.subject.infant for task in tasks}) == 6 and {task.purpose for task in tasks} == {"train"}
    assert "About 0.7 hours of audio" in capsys.readouterr().err
