"""`cryloop run` on real cries, with the real Label Studio, as an annotator meets it."""

import io
import json
import shutil
import signal
import wave
from pathlib import Path

import httpx
import pytest

from cryloop import Project
from cryloop_platform.ingest.sources import read_source
from tests.support.labelling import (
    log_in,
    new_page,
    open_queue,
    press,
    running,
    screenshot,
    wait_until_sent,
)
from tests.support.processes import free_port, wait_for, wandb_run


def test_from_raw_uploads_to_a_second_batch(data, browser, tmp_path):
    rows = [row for row in read_source(data / "cries" / "manifest.csv")[0] if row.label][::9]
    truth = {row.path.name: row.label for row in rows}
    (tmp_path / "uploads").mkdir()
    for row in rows:
        shutil.copy(row.path, tmp_path / "uploads")
    folder, port = tmp_path / "ward", free_port()
    words = [
        tmp_path / "uploads",
        "--classes",
        "cry,not_cry",
        "--infant-from",
        "^(.{36})",
        "-p",
        folder,
    ]

    with running(*words, "--set", f"studio.port={port}", "--set", "selection.batch=12") as (
        process,
        ready,
    ):
        project = Project(folder)
        assert ready["url"] == f"http://127.0.0.1:{port}"
        assert (
            Path(ready["login_file"]).stat().st_mode & 0o077 == folder.stat().st_mode & 0o077 == 0
        )
        page, asked, responses = new_page(browser), [], []
        page.on("response", lambda response: responses.append(response))
        page.on("request", lambda request: asked.append(request.url))
        key = open_queue(log_in(page, ready["url"], ready["login_file"]), ready["queue"])

        sound = next(response.url for response in responses if "/sound/" in response.url)
        with wave.open(io.BytesIO(page.request.get(sound).body())) as excerpt:
            assert excerpt.getparams()[:3] == (1, 2, 16_000)
        assert httpx.get(sound).status_code == 401
        served = next(response.text() for response in responses if response.url.endswith("/next"))
        assert not any(name[:36] in served + page.content() for name in truth)
        assert all(task["proposal"] == [] for task in json.loads(served)["tasks"])
        screenshot(page, "queue")

        given = {}
        for _ in range(10):
            (subject,) = (task.subject for task in project.store.tasks.all() if task.key == key)
            given[subject] = truth[project.store.recordings.get(subject.recording).path.name]
            key = press(page, "1" if given[subject] == "cry" else "2")
            assert key, "the queue ran dry"
        wait_until_sent(page)
        wait_for(lambda: any(record["has_model"] for record in project.store.rounds.all()))
        wait_for(
            lambda: page.request.get(f"{ready['url']}/api/projects/1/").json()["task_number"] >= 24
        )
        assert all(url.startswith((ready["url"], "blob:", "data:")) for url in asked)

        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 0
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{ready['url']}/health")

    subjects = {task.key: task.subject for task in project.store.tasks.all()}
    rounds = project.store.rounds.all()
    assert {
        subjects[answer.task]: project.classes[answer.class_id]
        for answer in project.store.answers.all()
    } == given
    assert sum(project.status()["labels"].values()) == 10
    assert rounds[1]["queued"]["train"] + rounds[1]["queued"]["test"] == 12
    assert sum(rounds[-1]["pseudo"]["accepted"].values()) > 0
    logged = json.loads(
        wandb_run(folder, "history", "--keys", "labels,round,expert_minutes,pseudo/accepted/cry")
    )
    assert [row["labels"] for row in logged["rows"]] == [record["labels"] for record in rounds]
    assert logged["rows"][-1]["pseudo/accepted/cry"] == rounds[-1]["pseudo"]["accepted"]["cry"]
    assert logged["rows"][-1]["expert_minutes"] > 0 and logged["axes"]["expert_minutes"] == "labels"

    shutil.rmtree(folder / "wandb")
    (folder / "studio/data/.env").write_text(
        "SECRET_KEY=$a key that Label Studio may draw, and cannot read back"
    )
    with running("-p", folder) as (_, again):
        assert again["invitation"] == ready["invitation"]
        still_logged_in = page.request.get(f"{ready['url']}/api/projects/1/")
        assert still_logged_in.ok, still_logged_in.text()
        assert still_logged_in.json()["task_number"] == len(project.store.tasks.all())
        assert open_queue(page, again["queue"])
    assert len(json.loads(wandb_run(folder, "history", "--keys", "round"))["rows"]) == len(
        project.store.rounds.all()
    )
