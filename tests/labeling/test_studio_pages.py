"""A team in browsers on the real Label Studio: a dispute, and a server that is shared."""

import socket
import ssl
import subprocess
from dataclasses import replace

import httpx
import pytest
from playwright.sync_api import expect

from cryloop import Project, UserError
from cryloop_labeling.consensus import settle
from tests.support.audio import noise
from tests.support.labelling import (
    new_page,
    open_queue,
    press,
    queue_address,
    queued,
    running,
    sign_up,
)
from tests.support.processes import as_flags, free_port, wait_for
from tests.support.projects import exported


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
    project.store.tasks.save([replace(project.store.tasks.all()[0], wanted=2)])
    project.round()
    flags = ["-p", project.folder, "--set", f"studio.url={studio.client.access.url}"]
    invitation = cli("team", "invite", *flags, "--json")["invitation"]
    pages = {
        name: sign_up(new_page(browser), invitation, f"{name}@example.org")
        for name in ("first", "second", "judge")
    }
    cli("team", "adjudicator", "judge@example.org", *flags)

    (task,) = queued(studio)
    for name, key in (("first", "1"), ("second", "2")):
        assert open_queue(pages[name], queue_address(studio)) == task["data"]["task"]
        expect(pages[name].locator(".option[aria-pressed=true]")).to_have_count(0)
        assert press(pages[name], key) is None
    project.round()
    assert project.status()["disputed"] == 1 and exported(project) == []
    open_queue(pages["judge"], queue_address(studio, "adjudication"))
    assert press(pages["judge"], "2") is None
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
    pages["first"].get_by_role("link", name="Log in again").wait_for()
    assert cli("team", "invite", *flags, "--json")["invitation"] != invitation


def test_sharing_over_https_and_a_kill_leaves_no_server(project, browser, tmp_path):
    certificate = tmp_path / "lab.pem"
    key = tmp_path / "lab.key"
    port = free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    request += " -addext subjectAltName=DNS:localhost"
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
        press(page, "1")
        wait_for(project.store.answers.all)
        last = project.store.tasks.all()[-1]
        assert list(project.folder.rglob(f"*{last.key}*"))
        answer = project.store.answers.all()[0]
        project.forget(project.store.infants.get(last.subject.infant).name)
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
