"""The real monitor process. The first test plays it real cries and sounds that it never heard."""

import json
import os
import socket
import sqlite3
import subprocess
import sys

import httpx
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cryloop import Project
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from tests.support.labelling import screenshot
from tests.support.monitor import COUNT_SOUNDS, PHONE, Microphone, hum, monitoring, wail
from tests.support.processes import free_port, wait_for
from tests.support.projects import write_manifest


@pytest.fixture(scope="module")
def nursery(data, tmp_path_factory):
    """A detector, and audio of unseen groups: other sounds, and cries."""
    cries = [row for row in read_source(data / "cries/manifest.csv")[0] if row.label][::7]
    sounds = [
        row for row in read_source(data / "sounds/manifest.csv")[0] if row.label != "baby_cry"
    ][::5]
    folder = tmp_path_factory.mktemp("nursery")
    project = Project.init(
        folder / "p", ["cry", "not_cry"], overrides=["wandb.mode=disabled", "clips.hop_s=1"]
    )
    project.ingest(
        write_manifest(
            folder / "m.csv",
            [(r.path, r.infant, "cry" if r.label == "cry" else "not_cry") for r in cries + sounds],
        )
    )
    project.train()
    project.export_model(folder / "model")
    test = project.labelled()[project.corpus().is_test]
    is_sound = np.array(
        [test.corpus.recording(row).path.suffix == ".ogg" for row in range(len(test))]
    )
    other, crying = (
        [wave for _, wave in test.corpus[rows].waves() if (wave != 0).mean() > 0.9]
        for rows in (is_sound, test.y == 0)
    )
    return folder, np.concatenate(other[:4]), np.concatenate(crying[:3])


def test_a_parent_sees_and_hears_every_state(nursery, detector, browser, tmp_path):
    folder, other, crying = nursery
    microphone, port = Microphone(other), free_port()
    page = browser.new_context(**PHONE).new_page()
    page.add_init_script(COUNT_SOUNDS)

    def shows(state, tone=None):
        page.locator(f"#panel[data-state={state}]").wait_for(timeout=60_000)
        page.evaluate("tones.length = 0")
        if tone:
            page.wait_for_function(f"tones.includes({tone})")
        screenshot(page, f"monitor-real-{state}")

    # Few windows, so that the encoder keeps up with the fast source even on a busy machine.
    flags = ["--source", microphone.address, "--port", port, "--set", "clips.hop_s=5"]
    home = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with monitoring(folder / "model", *flags, env=home, cwd=folder) as (url, token):
        assert url.startswith("http://127.0.0.1:") and page.goto(url).status == 401
        page.fill("[name=token]", token)
        page.click("button")
        shows("calm")
        assert token not in page.url
        page.click("#arm")
        page.click("#listen")
        page.wait_for_function("pieces.length > 120")
        assert page.inner_text("#history") == "None yet."
        page.click("#listen")
        microphone.sound = crying
        shows("crying", 880)
        assert "going on" in page.inner_text("#history")
        assert page.inner_text("#probability").endswith("%")
        microphone.sound = np.zeros(10)
        shows("silent", 330)
        microphone.sound = None
        shows("lost", 330)
        assert page.inner_text("#probability") == "unknown"
        microphone.sound = other
        shows("calm")
    shows("offline", 330)
    microphone.sound = hum(2)
    with monitoring(detector, *flags, env=home, cwd=tmp_path):  # from another folder
        shows("calm")
        assert page.inner_text("#history").endswith(" s")
    state = tmp_path / "cryloop/monitor"
    ((started, ended, peak),) = sqlite3.connect(state / "events.db").execute(
        "SELECT started, ended, peak FROM events"
    )
    assert started < ended and peak > 0.5
    kept = {path.name for path in state.iterdir() if path.stat().st_size}
    assert kept == {"events.db", "token", "link-1.txt"}  # and no audio


@pytest.mark.slow
def test_a_wrong_token_a_slow_client_and_a_source_that_ends(detector, tmp_path):
    audio.write_wav(str(tmp_path / "night.wav"), np.concatenate([hum(60), wail(20)]))
    with monitoring(
        detector,
        "--state",
        tmp_path / "state",
        "--source",
        tmp_path / "night.wav",
        "--speed",
        12,
        "--port",
        0,
    ) as (url, token):
        address = f"{url.replace('http', 'ws')}ws"
        assert [
            httpx.get(url + query).status_code
            for query in ("", "?token=wrong", "?token=é", f"?token={token}")
        ] == [401, 401, 401, 303]
        for refused, origin in (
            (address, None),
            (f"{address}?token=wrong", None),
            (f"{address}?token={token}", "http://elsewhere.example"),
        ):
            with pytest.raises(InvalidStatus):
                connect(refused, origin=origin)
        slow = socket.socket()
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        slow.connect(("127.0.0.1", httpx.URL(url).port))
        with (
            connect(f"{address}?token={token}&listen", sock=slow, max_queue=1, close_timeout=0.1),
            connect(f"{address}?token={token}") as quick,
        ):
            states = []
            while states[-1:] != ["ended"]:
                states.append(json.loads(quick.recv(timeout=3))["state"])
    assert [state for state in dict.fromkeys(states) if state != "starting"] == [
        "calm",
        "crying",
        "ended",
    ]


@pytest.mark.slow
def test_collecting_from_the_command_line(detector, tmp_path):
    project = Project.init(tmp_path / "p", ["cry", "not_cry"])
    audio.write_wav(str(tmp_path / "unsure.wav"), 6.5 * hum(10))
    flags = ["--source", tmp_path / "unsure.wav", "--speed", 20, "--port", 0]
    flags += ["--collect", "--infant", "room 4", "-p", project.folder]
    with monitoring(detector, "--state", tmp_path / "state", *flags):
        assert wait_for(lambda: project.status()["pool"], 30) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the device is made with ALSA")
def test_the_microphone_is_the_systems_default_device(tmp_path):
    tone = (8000 * np.sin(2 * np.pi * 440 / 48_000 * np.arange(480_000))).astype("<i2")
    (tmp_path / "room.raw").write_bytes(np.repeat(tone, 2).tobytes())
    device = f'type file slave.pcm null file "/dev/null" infile "{tmp_path / "room.raw"}"'
    (tmp_path / ".asoundrc").write_text(f"pcm.room {{ {device} }}\npcm.!default room\n")
    listen = (
        "from cryloop.monitor.audio_source import AudioSource; "
        "print(next(AudioSource('mic').blocks()).std())"
    )
    heard = subprocess.check_output(
        [sys.executable, "-c", listen], env=os.environ | {"HOME": str(tmp_path)}
    )
    assert float(heard) == pytest.approx(8000 / 2**15.5, rel=0.05)
