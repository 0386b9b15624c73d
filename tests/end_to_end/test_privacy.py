import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from cryloop import Project, embed, simulate
from cryloop.demo import synthetic
from cryloop.workspace.classes import rename_class
from tests.support.annotators import simulated_team
from tests.support.labelling import new_page, screenshot
from tests.support.processes import wandb_run

WATCHED = """
import sys
asked = []
events = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
sys.addaudithook(lambda event, values: event in events and asked.append(values))
from cryloop import Project
project = Project.init(sys.argv[1], ["cry", "babble", "background"])
project.ingest(sys.argv[2], split="train")
project.round()
project.report()
hosts = {
    first if isinstance(first, str) else to[0]
    for first, to, *_ in asked
    if not isinstance(to, str)
}
assert hosts == {"127.0.0.1"}, hosts
"""


def test_the_default_loop_opens_no_connection_beyond_loopback(tmp_path):
    manifest = synthetic.write_corpus(tmp_path, infants=4)
    embed(tmp_path / "audio/infant000/0.wav")  # so that the weights are cached
    assert subprocess.run([sys.executable, "-c", WATCHED, tmp_path / "p", manifest]).returncode == 0


def test_onnx_runtime_keeps_no_telemetry(tmp_path, manifest, tiny_encoders):
    """Its uploader is no Python code, so it shows by the files that it would put in the home."""
    embedding = (
        "import sys, cryloop; cryloop.embed(*sys.argv[1:], 1, precision='int8'); "
        "sys.modules['onnxruntime']"
    )
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ORT_", "XDG_", "CI"))
    }
    words = [
        sys.executable,
        "-c",
        embedding,
        manifest.parent / "audio/infant000/0.wav",
        tiny_encoders["whisper"],
    ]
    subprocess.run(words, env=environment | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_wandb_holds_no_path_file_name_infant_annotator_or_token(
    labelled_project, manifest, monkeypatch
):
    monkeypatch.setenv("WANDB_API_KEY", "5ec2e7" * 6 + "abcd")
    monkeypatch.setenv("WANDB_NOTES", "from the environment")
    project = Project(labelled_project.folder, overrides=["wandb.mode=offline"])
    team = simulated_team(project, manifest, {"nurse.anna@example.org": 0.1})
    for _ in range(2):
        project.round(team)
    secrets = [
        str(project.folder.parent),
        str(Path.home()) + "/",
        "/tmp/",
        ".wav",
        "infant0",
        "nurse",
        "5ec2e7",
        "pytest",
        project.store.facts.salt,
    ]
    secrets += [socket.gethostname()] * (len(socket.gethostname()) > 5)
    contents = [
        path.read_bytes() for path in (project.folder / "wandb").rglob("*") if path.is_file()
    ]
    contents.append(wandb_run(project.folder, "inspect", "--json").encode())
    assert b"test/balanced_accuracy" in contents[-1]
    assert [
        secret for secret in secrets for content in contents if secret.encode() in content
    ] == []


def test_the_report_is_whole_offline_and_keeps_text_as_text(
    labelled_project, manifest, browser, quick, tmp_path
):
    team = simulated_team(labelled_project, manifest, {"<img src=x onerror=alert(1)>": 0.0})
    rename_class(labelled_project, "babble", "<script>$x_$</script>")
    for _ in range(3):
        labelled_project.round(team)
    simulate(manifest, seeds=2, budget=30, out=tmp_path / "simulated", overrides=quick)
    result = labelled_project.report(simulation=tmp_path / "simulated")
    page, asked = new_page(browser), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path(result["report"]).as_uri())
    screenshot(page, "report")
    text = page.inner_text("body")
    assert all(
        words in text
        for words in (
            "<script>$x_$</script>",
            "<img src=x",
            "no medical device",
            "claims no saving",
            "Simulation against random",
        )
    )
    assert f"{result['score']['balanced_accuracy']:.3f}" in text and result["test_share"] == 40 / 90
    shown = page.evaluate(
        "[...document.images].filter((image) => image.naturalWidth).map((image) => image.alt)"
    )
    assert shown == [
        "learning curve",
        "recall",
        "confusion",
        "calibration",
        "pseudo labels",
        "confidence",
        "pool map",
        "paired learning curves",
    ]
    assert [url for url in asked if not url.startswith("data:")] == [page.url] and json.dumps(
        result
    )
