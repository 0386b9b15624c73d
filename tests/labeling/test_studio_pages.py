"""People in browsers, on the real Label Studio."""

import socket
import ssl
import subprocess

import httpx
import pytest

from cryloop import Project, UserError
from cryloop.workspace import team
from cryloop_labeling.consensus import settle
from tests.support.audio import noise
from tests.support.labelling import (
    annotate,
    log_in,
    new_page,
    open_queue,
    play,
    queued,
    running,
    screenshot,
    sign_up,
    submit,
)
from tests.support.processes import as_flags, free_port, wait_for
from tests.support.projects import exported
from tests.support.sql import sql


def address(studio, queue="main"):
    return f"{studio.client.access.url}/projects/{studio.projects()[queue]['id']}/data?labeling=1"


def test_classes_change_while_running_and_users_text_stays_text(project, connect, browser, server):
    project, studio = connect(
        project, "studio.context_s=3", 'descriptions.cry="<b>loud</b> & costs $audio"'
    )
    project.round()
    annotate(studio.client, queued(studio)[0], "babble")
    team.rename_class(project, "babble", '<i>"coo"</i> & $5')
    team.add_class(project, "cough")
    project.round()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, address(studio))
    assert (
        page.get_by_text("<b>loud</b> & costs").is_visible()
        and page.get_by_text('<i>"coo"</i> &').is_visible()
    )
    submit(page, "2")
    submit(page, "4")
    project.store.answers.record(studio.pull())
    assert project.status()["labels"] == {
        "cry": 0,
        '<i>"coo"</i> & $5': 2,
        "background": 0,
        "cough": 1,
    }


def test_two_annotators_disagree_and_an_adjudicator_settles_it(
    tmp_path, quick, connect, browser, cli
):
    noise(tmp_path / "in/anna/a.wav", 8).with_suffix(".lab").write_text("3.0 3.6 EXP\n")
    described = [
        "descriptions.voiced=the vocal folds vibrate",
        "descriptions.unvoiced=breath alone",
    ]
    project, studio = connect(
        Project.init(tmp_path / "p", ["voiced", "unvoiced"], overrides=[*quick, *described])
    )
    project.ingest(tmp_path / "in", infant_from="folder", only=["EXP"])
    project.round()
    project.store.tasks.save(
        [type(task := project.store.tasks.all()[0])(**vars(task) | {"wanted": 2})]
    )
    project.round()
    flags = ["-p", project.folder, "--set", f"studio.url={studio.client.access.url}"]
    invitation = cli("team", "invite", *flags, "--json")["invitation"]
    pages = {
        name: sign_up(new_page(browser), invitation, f"{name}@example.org")
        for name in ("first", "second", "judge")
    }
    cli("team", "adjudicator", "judge@example.org", "-p", project.folder)

    for name, key in (("first", "1"), ("second", "2")):
        task = open_queue(pages[name], address(studio))
        assert task["annotations"] == [] and task["data"]["context"] != task["data"]["audio"]
        played = play(pages[name], "c", player=1) if name == "first" else play(pages[name], "Space")
        assert played == [name == "second", name == "first"]
        screenshot(pages[name], "short-clip")
        assert "data" not in submit(pages[name], key)
    project.round()
    assert project.status()["disputed"] == 1 and exported(project) == []
    open_queue(pages["judge"], address(studio, "adjudication"))
    submit(pages["judge"], "2")
    project.round()
    assert project.status()["disputed"] == 0 and exported(project) == [
        ("a.wav", "anna", "unvoiced", 3, 3.6)
    ]

    edited = next(
        a
        for a in studio.client.sdk.annotations.list(task["id"])
        if a.result[0]["value"]["choices"] == ["unvoiced"]
    )
    studio.client.sdk.annotations.update(
        edited.id, result=[edited.result[0] | {"value": {"choices": ["voiced"]}}]
    )
    cli("team", "remove", "first@example.org", *flags)
    said = {
        person: answer.class_id
        for person, answer in settle(project.store).answers[task["data"]["task"]].items()
    }
    assert said == {"first@example.org": 0, "second@example.org": 1, "lead@cryloop.invalid": 0}
    assert not pages["first"].request.get(studio.client.access.url + task["data"]["audio"]).ok
    assert cli("team", "invite", *flags, "--json")["invitation"] != invitation


def test_a_region_drawn_with_the_mouse_comes_back_at_its_time(
    tmp_path, quick, connect, browser, server
):
    noise(tmp_path / "in/anna/a.wav", 60)
    project, studio = connect(
        Project.init(
            tmp_path / "p", preset="cry-units", overrides=[*quick, "selection.batch=1", "seed=1"]
        )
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
    first, second = project.store.tasks.all()
    ((_, _, label, start, end),) = exported(project)
    assert (
        first.subject.start > 0
        and label == "INS"
        and not project.store.answers.all()[0].was_proposed
    )
    assert (start, end) == pytest.approx(
        (first.subject.start / 16_000 + 1, first.subject.start / 16_000 + 3), abs=0.03
    )

    assert second.proposal, "the model should now propose regions"
    open_queue(page, address(studio))
    screenshot(page, "proposal")
    submit(page)
    project.store.answers.record(studio.pull())
    assert (
        project.store.answers.all()[1].was_proposed
        and project.store.answers.all()[1].regions == second.proposal
    )


def test_an_infant_task_shows_the_study_id(tmp_path, quick, connect, browser, server):
    noise(tmp_path / "in/ST-007/a.wav")
    project, studio = connect(
        Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=quick)
    )
    project.ingest(tmp_path / "in", infant_from="folder")
    project.round()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, address(studio))
    assert page.get_by_text("ST-007").last.is_visible()
    screenshot(page, "infant")
    submit(page, "2")
    assert project.round()["labels_by_class"] == {"healthy": 0, "sepsis": 1}


def test_sharing_over_https_and_a_kill_leaves_no_server(project, browser, tmp_path):
    certificate = tmp_path / "lab.pem"
    key = tmp_path / "lab.key"
    port = free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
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
        wait_for(project.store.answers.all)
        last = project.store.tasks.all()[-1]
        assert list(project.folder.rglob(f"*{last.key}*"))
        answer = project.store.answers.all()[0]
        project.forget(
            sql(project).value("SELECT name FROM infants WHERE id = ?", last.subject.infant)
        )
        assert not list(project.folder.rglob(f"*{last.key}*"))
        assert (
            last.key.encode()
            not in (project.folder / "studio/data/label_studio.sqlite3").read_bytes()
        )
        process.kill()

    def is_gone():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    assert wait_for(is_gone, 10) and answer.annotator == "annotator@example.org"
