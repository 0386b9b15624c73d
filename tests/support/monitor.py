"""Monitors for tests: the real program, or its parts under a clock that the test moves."""

import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from cryloop.models.serialization import write_arrays, write_description
from cryloop.monitor.audio_source import AudioSource
from cryloop.monitor.listener import Listener
from cryloop.monitor.state_folder import claim
from cryloop.serving import abstention
from cryloop.serving.predictor import Predictor
from cryloop_platform.io.audio import RATE
from tests.support.processes import CRYLOOP

PHONE = {"viewport": {"width": 390, "height": 760}, "locale": "en-GB"}
COUNT_SOUNDS = """
window.tones = []; window.pieces = [];
const tone = OscillatorNode.prototype.start, play = AudioBufferSourceNode.prototype.start;
OscillatorNode.prototype.start = function (...at) {
  tones.push(this.frequency.value);
  return tone.apply(this, at);
};
AudioBufferSourceNode.prototype.start = function (at) {
  pieces.push([at, this.buffer.duration / this.playbackRate.value]);
  return play.call(this, at);
};
"""


def hum(seconds):
    """A quiet room."""
    return np.random.default_rng(0).normal(0, 0.003, round(seconds * RATE)).astype(np.float32)


def wail(seconds):
    """What the loudness detector takes for crying: a voice that wavers about 450 Hz."""
    at = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * 450 * at + 8 * np.sin(2 * np.pi * 3 * at)
    voice = (0.3 * np.sin(phase) + 0.1 * np.sin(2 * phase)) * (0.6 + 0.4 * np.sin(9 * at))
    return voice.astype(np.float32)


def loudness_detector(folder):
    """Writes an exported ONNX model that calls any loud second a cry. It tests mechanics only."""
    import onnx.parser

    graph = """<ir_version: 9, opset_import: ["" : 13]>
    loudness (float[N, 16000] windows) => (float[N, 2] logits)
    <float[1, 2] gain = {10000.0, 0.0}, float[2] offset = {-4.0, 0.0}> {
        squares = Mul(windows, windows)
        power = ReduceMean<axes = [1]>(squares)
        scaled = MatMul(power, gain)
        logits = Add(scaled, offset)
    }"""
    folder.mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(graph), folder / "model.onnx")
    profiles = abstention.profile(hum(1))[np.newaxis]
    write_arrays(folder / "familiar.safetensors", {"profiles": profiles, "limit": np.array(1e6)})
    clips = {"window_s": 1, "hop_s": 0.5}
    description = {"format": 1, "classes": ["cry", "not_cry"], "detection": None}
    write_description(folder, description | {"settings": {"level": "clip", "clips": clips}})
    return folder


class Room:
    """A listener that is given its sound by hand, and whose time passes only when told."""

    def __init__(self, model, identity, source="tcp://127.0.0.1:1", overrides=(), on_window=None):
        self.now = 0.0
        self.identity = identity
        predictor = Predictor(model, overrides=overrides)
        source = AudioSource(source)  # is never opened
        self.listener = Listener(
            predictor, source, identity.history, None, on_window, lambda: self.now
        )

    @property
    def state(self):
        return self.listener.state()["state"]

    def wait(self, seconds):
        """Lets time pass with no sound, and returns the states meanwhile."""
        states = []
        for _ in range(round(seconds * 20)):
            self.now += 0.05
            states.append(self.state)
        return states

    def play(self, sound, pace=1.0, is_scored=True):
        """Delivers sound at a multiple of real time, and returns the states meanwhile."""
        states = []
        for block in sound.reshape(-1, RATE // 10):
            self.now += 0.1 / pace
            states.append(self.state)
            self.listener.receive(block)
            while is_scored and self.listener.score_next():
                pass
            states.append(self.state)
        return states

    def burst(self, sound):
        return self.play(sound, pace=np.inf)


@contextmanager
def room_in(folder, model, name=None, **options):
    with claim(folder, name, "source", 0) as identity:
        yield Room(model, identity, **options)


@contextmanager
def page_of(room, port=0, **devices):
    """Serves a room's page, and yields its address with the token."""
    from cryloop.monitor.server import application
    from cryloop.web.listening import open_port, quiet_server, url_of

    server = quiet_server(application(room.listener, room.identity, **devices))
    with open_port("127.0.0.1", port) as listening:
        address = f"{url_of('127.0.0.1', listening)}?token={room.identity.token}"
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def monitoring(model, *flags, command=CRYLOOP, **options):
    """Runs the real program, and yields its address and its token."""
    words = [*command, "monitor", model, "--json", *map(str, flags)]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options)
    try:
        ready = json.loads(process.stdout.readline())
        yield ready["url"], Path(ready["token_file"]).read_text()
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=30)
    assert process.returncode == 0


def states_until(address, last, seconds=60, **options):
    """Returns a monitor's messages, up to the first in the state `last`."""
    from websockets.sync.client import connect

    deadline = time.monotonic() + seconds
    with connect(address, proxy=None, **options) as client:
        messages = [json.loads(client.recv(seconds))]
        while messages[-1]["state"] != last:
            assert time.monotonic() < deadline, [message["state"] for message in messages]
            messages.append(json.loads(client.recv(seconds)))
    return messages


def socket_address(url, token, path="ws"):
    return f"{url.replace('http', 'ws', 1)}{path}?token={token}"


class Microphone(threading.Thread):
    """A live stream on loopback that plays `sound` round and round, at `pace` times real speed.

    Setting `sound` to None drops the line.
    """

    def __init__(self, sound, pace=4):
        super().__init__(daemon=True)
        self.sound = sound
        self.pace = pace
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self.server.getsockname()[1]}"
        self.start()

    def run(self):
        # A Sun audio header for endless 16-bit mono.
        header = b".snd" + np.array([24, 0xFFFFFFFF, 3, RATE, 1], ">u4").tobytes()
        while True:
            with self.server.accept()[0] as line, suppress(OSError):
                line.sendall(header)
                at = 0
                while (sound := self.sound) is not None:
                    block = sound[np.arange(at, at + RATE // 5) % len(sound)]
                    at += len(block)
                    line.sendall((block.clip(-1, 1) * 32767).astype(">i2").tobytes())
                    time.sleep(0.2 / self.pace)
