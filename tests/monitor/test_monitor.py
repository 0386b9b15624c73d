"""The real monitor process, on real cries and sounds of groups that its model never heard."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cryloop import Project, UserError
from cryloop.monitor.collector import Collector
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from tests.support.labelling import screenshot
from tests.support.processes import CRYLOOP, free_port, wait_for
from tests.support.projects import write_manifest
from tests.support.sql import sql

COUNT_SOUNDS = """
window.tones = []; window.played = 0;
const tone = OscillatorNode.prototype.start, play = AudioBufferSourceNode.prototype.start;
OscillatorNode.prototype.start = function (...at) {
  tones.push(this.frequency.value);
  return tone.apply(this, at);
};
AudioBufferSourceNode.prototype.start = function (...when) {
  played += 1;
  return play.apply(this, when);
};
"""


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


@contextmanager
def monitoring(model, state, *flags):
    process = subprocess.Popen(
        [*CRYLOOP, "monitor", model, "--state", state, "--json", *map(str, flags)],
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        yield json.loads(process.stdout.readline())["url"], (state / "token").read_text()
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    assert process.returncode == 0


class Microphone(threading.Thread):
    """A live stream on loopback that plays `sound` round and round, at four times real speed.

    Setting `sound` to None drops the line.
    """

    def __init__(self, sound):
        super().__init__(daemon=True)
        self.sound = sound
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self.server.getsockname()[1]}"
        self.start()

    def run(self):
        # A Sun audio header for endless 16-bit mono.
        header = b".snd" + np.array([24, 0xFFFFFFFF, 3, 16_000, 1], ">u4").tobytes()
        while True:
            with self.server.accept()[0] as line, suppress(OSError):
                line.sendall(header)
                at = 0
                while (sound := self.sound) is not None:
                    block = sound.take(range(at, at + 3200), mode="wrap")
                    at += len(block)
                    line.sendall((block.clip(-1, 1) * 32767).astype(">i2").tobytes())
                    time.sleep(0.05)


def test_a_parent_sees_and_hears_every_state(nursery, browser, tmp_path):
    folder, other, crying = nursery
    microphone, port = Microphone(other), free_port()
    page = browser.new_context(viewport={"width": 390, "height": 760}).new_page()
    page.add_init_script(COUNT_SOUNDS)

    def shows(state, tone=None):
        page.locator(f"#panel[data-state={state}]").wait_for(timeout=60_000)
        page.evaluate("tones.length = 0")
        if tone:
            page.wait_for_function(f"tones.includes({tone})")
        screenshot(page, f"monitor-{state}")

    flags = ["--source", microphone.address, "--port", port]
    with monitoring(folder / "model", tmp_path, *flags) as (url, token):
        assert url.startswith("http://127.0.0.1:") and page.goto(url).status == 401
        page.fill("[name=token]", token)
        page.click("button")
        shows("calm")
        assert token not in page.url
        page.click("#arm")
        page.click("#listen")
        page.wait_for_function("played > 60")
        assert page.inner_text("#history") == "None yet."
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
    with monitoring(folder / "model", tmp_path, *flags):
        shows("calm")
        assert page.inner_text("#history").endswith(" s")
    ((started, ended, peak),) = sqlite3.connect(tmp_path / "events.db").execute(
        "SELECT started, ended, peak FROM events"
    )
    assert started < ended and peak > 0.5
    assert {path.name for path in tmp_path.iterdir()} == {"events.db", "token"}  # and no audio


def test_a_wrong_token_a_slow_client_and_a_source_that_ends(nursery, tmp_path):
    folder, other, crying = nursery
    audio.write_wav(str(tmp_path / "night.wav"), np.concatenate([other, other, other, crying]))
    with monitoring(
        folder / "model",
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


def test_uncertain_windows_join_the_pool_under_a_training_infant(project):
    tested = sql(project).value("SELECT name FROM infants WHERE split = 'test'")
    with pytest.raises(UserError, match="test infant"):
        Collector(project, tested)
    collect = Collector(project, "room 4")
    rng = np.random.default_rng(0)
    # Only the first uncertain one is kept: the next comes too soon after it.
    for probability in (0.01, 0.99, 0.5, 0.5):
        collect(rng.normal(0, 0.1, 80_000), probability)
    collect.worker.shutdown()
    assert project.status()["pool"] == 121 and len(list(project.folder.glob("collected/*"))) == 1
    assert sql(project).value("SELECT split FROM infants WHERE name = 'room 4'") == "train"


def test_collecting_from_the_command_line(nursery, tmp_path):
    folder, other, crying = nursery
    # From one to the other, so that some window is a toss-up.
    fading = np.linspace(0, 1, len(other)) ** 4
    audio.write_wav(
        str(tmp_path / "mix.wav"), other * (1 - fading) + np.resize(crying, len(other)) * fading
    )
    flags = [
        "--source",
        tmp_path / "mix.wav",
        "--speed",
        20,
        "--port",
        0,
        "--collect",
        "--infant",
        "room 4",
        "-p",
        folder / "p",
    ]
    with monitoring(folder / "model", tmp_path / "state", *flags):
        assert wait_for(lambda: Project(folder / "p").status()["pool"], 30) == 1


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
