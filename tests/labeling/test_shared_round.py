"""A whole round of a team that reaches cryloop's server over HTTPS."""

import ssl
import subprocess

import pytest

from cryloop import Project
from tests.support.people import Person, looping
from tests.support.processes import free_port, wait_for


@pytest.mark.studio
def test_a_whole_round_over_https(project, tmp_path, cli):
    certificate, key = tmp_path / "lab.pem", tmp_path / "lab.key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    trusted = ssl.create_default_context(cafile=certificate)
    shared = Project(
        project.folder, overrides=[f"studio.certificate={certificate}", f"studio.private_key={key}"]
    )

    with looping(shared, share=f"localhost:{free_port()}") as ready:
        assert ready["queue"].startswith("https://localhost:")
        anna, judge = (Person(ready["url"], verify=trusted) for _ in range(2))
        for person in (anna, judge):
            assert person.sign_up(ready["invitation"]).is_redirect
        cli("team", "adjudicator", judge.email, "-p", project.folder)
        assert anna.http.get(ready["queue"]).is_success
        assert anna.http.get("/api/invite").status_code == 403
        assert "loop is running" in project.status()["next"]

        queue = int(ready["queue"].rstrip("/").rpartition("/")[2])
        for choice in ["unsure", *["cry", "babble"] * 4, "cry"]:
            ticket = anna.answer(queue, choice)
        assert anna.http.get(f"/cryloop/api/{queue}/sound/{ticket}").content.startswith(b"RIFF")
        wait_for(lambda: project.store.rounds.all()[-1]["has_model"] and anna.tickets(queue))

        disputes = queue + 1
        wait_for(lambda: judge.http.get(f"/cryloop/{disputes}/").is_success)
        assert anna.http.get(f"/cryloop/{disputes}/").status_code == 403
        judge.answer(disputes, "background", wait_for(lambda: judge.tickets(disputes))[0])
        wait_for(lambda: project.status()["labels"] == {"cry": 5, "babble": 4, "background": 1})

    assert "loop is running" not in project.status()["next"]
