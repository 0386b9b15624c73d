"""Streams, the camera, the speaker and HTTPS, through the real server."""

import io
import json
import queue
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import av
import httpx
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

import cryloop
from cryloop.monitor import devices, network, server
from cryloop.monitor.audio_source import AudioSource
from cryloop.monitor.camera import open_camera
from cryloop.monitor.invitation import invitation
from cryloop_platform.io import audio
from tests.support.labelling import screenshot
from tests.support.monitor import (
    COUNT_SOUNDS,
    PHONE,
    Microphone,
    hum,
    monitoring,
    page_of,
    socket_address,
    states_until,
    wail,
)
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow
ORANGE = (230, 120, 20)


@contextmanager
def listening(model, **options):
    """Runs `cryloop.listen` in a thread, and yields what it announces, with the token."""
    ready, stop = queue.Queue(), threading.Event()
    options |= {"port": 0, "on_ready": ready.put, "stop": stop}
    thread = threading.Thread(target=cryloop.listen, args=(model,), kwargs=options, daemon=True)
    thread.start()
    try:
        announced = ready.get(timeout=60)
        yield announced, Path(announced["token_file"]).read_text()
    finally:
        stop.set()
        thread.join()


def film(path, format, seconds, **options):
    """Writes an orange picture in H.264, with a quiet room in AAC."""
    with av.open(str(path), "w", format, options) as file:
        video = file.add_stream("h264", 10, width=320, height=240, gop_size=10)
        sound = file.add_stream("aac", audio.RATE, layout="mono")
        picture = np.full((240, 320, 3), ORANGE, np.uint8)
        for tenth, block in enumerate(hum(seconds).reshape(-1, 1, audio.RATE // 10)):
            frame = av.AudioFrame.from_ndarray(block, "fltp", "mono")
            frame.sample_rate, frame.pts = audio.RATE, tenth * block.size
            file.mux(video.encode(av.VideoFrame.from_ndarray(picture)) + sound.encode(frame))
        file.mux(video.encode(None) + sound.encode(None))


def colour_seen(url, token):
    with connect(socket_address(url, token, "camera"), proxy=None) as client:
        for _ in range(60):
            client.send("next")
            if isinstance(answer := client.recv(30), bytes):
                with av.open(io.BytesIO(answer)) as jpeg:
                    return next(jpeg.decode()).to_ndarray(format="rgb24").mean((0, 1))
    raise AssertionError(answer)


def test_live_hls_is_heard_whole_and_shows_its_own_picture(detector, tmp_path):
    film(tmp_path / "all.m3u8", "hls", 8, hls_time="2", hls_list_size="0")
    head, *segments = (tmp_path / "all.m3u8").read_text().split("#EXT-X-END")[0].split("#EXTINF")

    def publish(count):
        (tmp_path / "next").write_text("#EXTINF".join([head, *segments[:count]]))
        (tmp_path / "next").replace(tmp_path / "live.m3u8")

    publish(1)
    source = f"file://{tmp_path}/live.m3u8"
    with listening(detector, source=source, camera="source", state=tmp_path) as (ready, token):
        address = socket_address(ready["url"], token)
        states_until(address, "calm")
        states, heard_s = set(), 0
        with connect(f"{address}&listen", proxy=None) as client:
            client.recv(30)
            for count in (2, 3, 4):
                publish(count)
                while heard_s < 2 * (count - 1) - 0.25:  # less what the decoders hold back
                    message = client.recv(30)
                    if isinstance(message, bytes):
                        heard_s += len(message) / 2 / audio.RATE
                    else:
                        states.add(json.loads(message)["state"])
                        assert states == {"calm"}
        assert colour_seen(ready["url"], token) == pytest.approx(ORANGE, abs=6)


def test_a_file_shows_its_own_picture(detector, tmp_path):
    film(path := tmp_path / "night.mp4", "mp4", 10)
    with listening(detector, source=path, camera="source", state=tmp_path) as (ready, token):
        assert colour_seen(ready["url"], token) == pytest.approx(ORANGE, abs=6)


def test_a_camera_is_open_only_while_someone_looks(room, monkeypatch):
    # FFmpeg's drawn device stands in for a camera's driver.
    monkeypatch.setattr(devices, "locate", lambda _: ("lavfi", "testsrc=size=1920x1080:rate=5"))
    opened = []
    open_live = devices.open_live
    monkeypatch.setattr(devices, "open_live", lambda name: opened.append(name) or open_live(name))
    camera = open_camera("cam", AudioSource("mic"))
    with page_of(room, camera=camera) as address:
        url, token = address.split("?token=")
        states_until(socket_address(url, token), "starting")
        assert not opened
        assert colour_seen(url, token).any() and opened == ["cam"]
        wait_for(lambda: "camera" not in {thread.name for thread in threading.enumerate()}, 10)
        assert camera.picture is None


def test_the_camera_and_the_speaker_are_off_unless_asked_for(room):
    with page_of(room) as address:
        for path in ("camera", "talk", "other"):
            with pytest.raises(InvalidStatus, match="403"):
                connect(socket_address(*address.split("?token="), path) + "&rate=16000", proxy=None)


def test_one_person_talks_at_a_time_and_not_for_ever(room, monkeypatch):
    tape = []
    speaker = SimpleNamespace(play=lambda pieces, rate: tape.extend(pieces))
    monkeypatch.setattr(server, "LONGEST_TALK_S", 10)
    room.play(hum(2))
    with page_of(room, speaker=speaker) as address:
        talk = socket_address(*address.split("?token="), "talk") + "&rate=8000"
        with pytest.raises(InvalidStatus):
            connect(talk.replace("token=", "token=x"), proxy=None)
        with connect(talk, proxy=None) as first:
            wait_for(lambda: room.state == "talking", 10)
            with connect(talk, proxy=None) as second, pytest.raises(ConnectionClosed, match="else"):
                second.recv(10)
            first.send(bytes(2 * 8000 * 11))
            with pytest.raises(ConnectionClosed, match="so that the monitor can listen"):
                first.recv(10)
    assert len(b"".join(tape)) == 2 * 8000 * 10 and room.play(hum(5))[-1] == "calm"


def test_beyond_loopback_it_serves_https_at_an_address_that_a_phone_can_use(detector, tmp_path):
    import cv2

    options = {"source": Microphone(hum(1)).address, "host": "0.0.0.0", "state": tmp_path}
    with listening(detector, **options) as (ready, token):
        url = httpx.URL(ready["url"])
        assert url.scheme == "https" and url.host not in ("0.0.0.0", "127.0.0.1")
        loose = {"params": {"token": token}, "verify": False, "trust_env": False}
        authority = httpx.get(url.join("certificate.crt"), **loose).text
        assert "PRIVATE" not in authority
        trusted = ssl.create_default_context(cadata=authority)
        trusted.verify_flags |= ssl.VERIFY_X509_STRICT
        answer = httpx.get(url, **loose | {"verify": trusted})
        assert answer.status_code == 303 and "Secure" in answer.headers["set-cookie"]
        states_until(socket_address(ready["url"], token), "calm", ssl=trusted)
    for shows_token, link in ((True, f"{url}?token={token}"), (False, str(url))):
        words = invitation(ready, shows_token)
        assert (token in words) == shows_token
        rows = [line for line in words.splitlines() if "█" in line]
        lit = [[sign in half for sign in row] for row in rows for half in ("█▀", "█▄")]
        screen = np.kron(np.pad(lit, 4), np.full((8, 8), 255)).astype(np.uint8)
        assert cv2.QRCodeDetectorAruco().detectAndDecode(screen)[0] == link
    (pem,) = tmp_path.glob("https/*")
    assert pem.stat().st_mode & 0o077 == 0
    kept = network.own_certificate(tmp_path, [url.host])
    assert network.fingerprint(kept) == ready["fingerprint"]
    options |= {"host": "127.0.0.1", "certificate": pem, "private_key": pem}
    with listening(detector, **options) as (ready, _):
        assert httpx.get(ready["url"], verify=trusted, trust_env=False).status_code == 401
    pem.write_text("damaged")
    assert network.own_certificate(tmp_path, [url.host]).authority != kept.authority


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--infant Ada", "add --collect"),
        ("--collect", "add --infant"),
        ("--source {detector}/model.json", "Cannot read"),
        ("--speed 2", "is for a file"),
        ("--camera source", "--camera cam"),
        ("--camera missing.mp4", "no video file"),
        ("--camera cam:/dev/missing", "no camera"),
        ("--speaker missing", "aplay -L"),
        ("--certificate lab.pem", "go together"),
        ("--certificate lab.pem --private-key lab.key", "PEM files"),
        ("--target dog", "Unknown class"),
    ],
)
def test_an_option_that_cannot_work_is_refused_at_the_start(cli, detector, tmp_path, flags, advice):
    words = [word.format(detector=detector) for word in flags.split()]
    assert advice in cli("monitor", detector, "--state", tmp_path, *words, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_missing_microphone_is_named_once_and_without_alsas_own_lines(detector, tmp_path, capfd):
    with listening(detector, source="mic:missing", state=tmp_path) as (ready, token):
        states_until(socket_address(ready["url"], token), "lost")
    (line,) = capfd.readouterr().err.splitlines()
    assert "mic:missing is missing" in line


FILM_AND_SEND = """async (address) => {
  const line = new WebSocket(address);
  await new Promise((opened) => (line.onopen = opened));
  const camera = await navigator.mediaDevices.getUserMedia({video: {width: 320, frameRate: 10}});
  const recorder = new MediaRecorder(camera, { mimeType: "video/webm;codecs=vp8" });
  recorder.ondataavailable = ({ data }) => line.send(data);
  window.recorder = recorder;
  line.onmessage = () => recorder.start(100);
}"""


@contextmanager
def network_camera(page):
    """Yields the address of a stream that carries what the page's own camera sees."""
    with socket.create_server(("127.0.0.1", 0)) as outlet:

        def relay(browser):
            with suppress(OSError, ConnectionClosed), outlet.accept()[0] as viewer:
                browser.send("start")
                for piece in browser:
                    viewer.sendall(piece)

        with serve(relay, "127.0.0.1", 0) as inlet:
            threading.Thread(target=inlet.serve_forever, daemon=True).start()
            address = f"127.0.0.1:{inlet.socket.getsockname()[1]}"
            page.goto(f"http://{address}")  # any page on loopback may use a camera
            page.evaluate(FILM_AND_SEND, f"ws://{address}")
            try:
                yield f"tcp://127.0.0.1:{outlet.getsockname()[1]}"
            finally:
                page.close()
                with suppress(OSError):
                    outlet.shutdown(socket.SHUT_RDWR)


def test_a_picture_and_a_voice_go_through_the_real_server(
    detector, launch_browser, sound_card, tmp_path
):
    """The microphone hears the speaker, and the voice is one that the detector takes for a cry."""
    audio.write_wav(str(voice := tmp_path / "voice.wav"), wail(3))
    audio.write_wav(str(quiet := tmp_path / "quiet.wav"), hum(200))
    browser = launch_browser(
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={voice}",
        "--no-proxy-server",
    )
    context = browser.new_context(ignore_https_errors=True, **PHONE)
    filming, page = context.new_page(), context.new_page()
    page.add_init_script(COUNT_SOUNDS)
    state = tmp_path / "state"

    @contextmanager
    def beside(*command):
        with subprocess.Popen([*command, "--latency-msec=50"], env=sound_card) as program:
            try:
                yield
            finally:
                program.terminate()

    def shows(name):
        page.locator(f"#panel[data-state={name}]").wait_for(timeout=60_000)

    flags = ["--speaker", "default", "--host", "0.0.0.0", "--port", 0, "--state", state]
    with (
        beside("paplay", quiet),
        network_camera(filming) as camera,
        monitoring(detector, "--camera", camera, *flags, env=sound_card) as (url, token),
    ):
        page.goto(f"{url}?token={token}")
        assert url.startswith("https://") and page.evaluate("Boolean(navigator.wakeLock)")
        page.click("#arm")
        shows("calm")

        page.click("#look")
        page.locator("#view.live").wait_for()
        pixel = "canvas => [...canvas.getContext('2d').getImageData(5, 200, 1, 1).data]"
        red, green, blue, _ = page.locator("#picture").evaluate(pixel)
        assert green > 100 and max(red, blue) < 30  # the fake camera's background

        tape = tmp_path / "room.raw"
        with beside("parecord", "--raw", "--format=s16le", "--rate=16000", "--channels=1", tape):
            page.hover("#talk")
            page.mouse.down()
            page.locator("#talk", has_text="Speak now").wait_for()
            shows("talking")
            screenshot(page, "monitor-talking")
            time.sleep(2.5)
            page.mouse.up()
            filming.evaluate("recorder.pause()")
            shows("calm")
        heard = np.fromfile(tape, "<i2") / 32768
        pitch = np.fft.rfftfreq(len(heard), 1 / audio.RATE)[np.abs(np.fft.rfft(heard)).argmax()]
        assert pitch == pytest.approx(450, abs=30)
        assert 880 not in page.evaluate("tones") and page.inner_text("#history") == "None yet."
        page.get_by_text("The picture has stopped").wait_for()
        screenshot(page, "monitor-frozen")

        # The very same sound raises the alarm when it does not come from cryloop.
        audio.write_wav(str(again := tmp_path / "again.wav"), heard)
        with beside("paplay", again):
            shows("crying")
    assert sum(path.stat().st_size for path in state.rglob("*") if path.is_file()) < 50_000
