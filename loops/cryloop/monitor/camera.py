"""A look through the camera. It is decoded only while someone watches, and never stored."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from cryloop.monitor import devices
from cryloop.monitor.audio_source import AudioSource
from cryloop_platform.errors import UserError
from cryloop_platform.io import audio
from cryloop_platform.system.progress import warn

_PICTURES_A_SECOND = 10  # at most
_LONGEST_SIDE = 960  # pixels: enough for a phone
_JPEG_QUANTISER = 6  # from 2, the finest, to 31
_RETRY_S = 2.0  # between attempts to open a camera that failed
_IDLE_S = 0.03  # between looks for a stream's next packet
_LIVE_PACE = 1.1  # bursts are shown a little fast, so that a delay does not build up
_HELD_PACKETS = 900  # half a minute, which reaches back to a stream's last key frame
_TOO_OLD_S = 10.0  # a viewer who is this far behind the stream jumps ahead

# Yields frames at their own pace, and None now and then while it waits for one.
Frames = Callable[[], Iterator[av.VideoFrame | None]]


class Camera:
    """Turns frames into JPEG pictures, for as long as it has a viewer."""

    def __init__(self, frames: Frames) -> None:
        self.picture: bytes | None = None  # the latest
        self.trouble = ""  # why there is none
        self._frames = frames
        self._viewers = 0
        self._is_running = False
        self._lock = threading.Lock()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Keeps `picture` up to date during the block."""
        with self._lock:
            self._viewers += 1
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="camera", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._viewers -= 1

    def _run(self) -> None:
        while self._is_wanted():
            try:
                self._film()
            except Exception as error:  # whatever it is, the viewer is told
                if (cause := devices.cause_of(error)) != self.trouble:
                    warn(f"The camera gives no picture: {cause}.")
                self.picture, self.trouble = None, cause
                time.sleep(_RETRY_S)

    def _is_wanted(self) -> bool:
        with self._lock:
            if not self._viewers:
                self.picture, self.trouble, self._is_running = None, "", False
            return self._is_running

    def _film(self) -> None:
        shown_at = None
        for frame in self._frames():
            if not self._viewers:
                return
            now = time.monotonic()
            if frame and (shown_at is None or now - shown_at >= 0.9 / _PICTURES_A_SECOND):
                self.picture, self.trouble, shown_at = _jpeg(frame), "", now
        if shown_at is None:
            raise UserError("it sends no picture")


def open_camera(name: str, source: AudioSource) -> Camera:
    """Returns the camera that --camera names. Nothing is switched on until someone watches.

    Args:
        name: source, cam, cam:DEVICE, a stream's address, or a video file, which is repeated.
        source: What the monitor listens to.
    """
    if name == "source" and source.is_stream:
        held = _HeldPackets()
        source.on_video = held.add
        return Camera(held.frames)
    if name == "source":
        if not source.is_file or not _has_picture(source.name):
            raise UserError(
                "--camera source needs a stream or a file with a picture. "
                "For this machine's camera, use --camera cam."
            )
        return Camera(lambda: _file_frames(source.name, source.position_s, source.speed))
    if Path(name).is_char_device():
        name = f"cam:{name}"
    if devices.is_device(name, "cam"):
        format, device = devices.locate(name)
        if format == "v4l2" and not Path(device).exists():
            raise UserError(f"There is no camera {device}. Name another with --camera cam:DEVICE.")
    elif not devices.is_address(name):
        if not _has_picture(name):
            raise UserError(
                f"There is no video file {name}. "
                "A camera is source, cam, cam:DEVICE, a stream's address or a file."
            )
        return Camera(lambda: _file_frames(name, 0, 1))
    return Camera(lambda: _live_frames(name))


def _open_file(name: str) -> av.container.InputContainer:
    return av.open(f"file:{Path(name).absolute()}", options=audio.LOCAL_ONLY)


def _has_picture(name: str) -> bool:
    with suppress(av.FFmpegError), _open_file(name) as container:
        return bool(container.streams.video)
    return False


def _file_frames(name: str, start_s: float, speed: float) -> Iterator[av.VideoFrame]:
    with _open_file(name) as container:
        start_s += (container.start_time or 0) / av.time_base
        container.seek(round(start_s * av.time_base))
        pace = _Pace(speed)
        for frame in container.decode(video=0):
            if (frame.time or 0) >= start_s:
                pace.wait(frame.time)
                yield frame


def _live_frames(name: str) -> Iterator[av.VideoFrame]:
    with devices.open_live(name) as container:
        if not container.streams.video:
            raise UserError("it sends no picture")
        pace = _Pace(_LIVE_PACE)
        for packet in container.demux(container.streams.video[0]):
            with suppress(av.InvalidDataError):  # as before the first key frame
                for frame in packet.decode():
                    pace.wait(frame.time)
                    yield frame
    raise UserError("its stream ended")


class _Pace:
    """Spreads frames that arrive together over the time that they cover."""

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self.last_s: float | None = None
        self.due = 0.0

    def wait(self, time_s: float | None) -> None:
        """Sleeps until the frame with this timestamp is due."""
        step_s = 0 if time_s is None or self.last_s is None else time_s - self.last_s
        self.last_s = time_s
        now = time.monotonic()
        self.due = max(self.due + min(max(step_s, 0), 1) / self.speed, now)
        time.sleep(self.due - now)


class _Packet(NamedTuple):
    """A copy of a video packet, which outlives its connection."""

    number: int
    arrived_at: float
    time_s: float | None
    is_key: bool
    data: bytes
    codec: str
    setup: dict[str, Any]  # what a decoder must be told


class _HeldPackets:
    """The picture in the stream that is listened to. Many cameras allow no second connection."""

    def __init__(self) -> None:
        self._packets: deque[_Packet] = deque(maxlen=_HELD_PACKETS)

    def add(self, packet: av.Packet) -> None:
        """Holds a packet in memory, without decoding it."""
        context: Any = packet.stream and packet.stream.codec_context
        if not packet.size or context is None:
            return
        setup = {key: getattr(context, key) for key in ("extradata", "width", "height", "pix_fmt")}
        number = self._packets[-1].number + 1 if self._packets else 0
        time_s = None if packet.dts is None else float(packet.dts * (packet.time_base or 0))
        data = bytes(packet)
        self._packets.append(
            _Packet(number, time.monotonic(), time_s, packet.is_keyframe, data, context.name, setup)
        )

    def frames(self) -> Iterator[av.VideoFrame | None]:
        """Yields the present frame and those after it, until it has fallen too far behind."""
        held = list(self._packets.copy())
        keys = [packet for packet in held if packet.is_key]
        if not keys or time.monotonic() - held[-1].arrived_at > _TOO_OLD_S:
            raise UserError("the source sends none")
        first, present = keys[-1], held[-1]
        decoder: Any = av.CodecContext.create(first.codec, "r")
        for key, value in first.setup.items():
            if value:
                setattr(decoder, key, value)
        pace = _Pace(_LIVE_PACE)
        for packet in self._packets_from(first):
            if packet is None:
                yield None
                continue
            is_old = time.monotonic() - packet.arrived_at > _TOO_OLD_S
            if packet.codec != first.codec or (is_old and packet.number > present.number):
                return
            with suppress(av.InvalidDataError):
                frames = decoder.decode(av.Packet(packet.data))
                if packet.number >= present.number:
                    pace.wait(packet.time_s)
                    yield from frames

    def _packets_from(self, first: _Packet) -> Iterator[_Packet | None]:
        """Yields `first` and each packet after it, and None while it waits for the next."""
        last = first
        yield first
        while time.monotonic() - self._packets[-1].arrived_at <= _TOO_OLD_S:
            if fresh := [one for one in self._packets.copy() if one.number > last.number]:
                yield from fresh
                last = fresh[-1]
            else:
                time.sleep(_IDLE_S)
                yield None


def _jpeg(frame: av.VideoFrame) -> bytes:
    scale = min(_LONGEST_SIDE / max(frame.width, frame.height), 1)
    width, height = (max(round(side * scale / 2) * 2, 2) for side in (frame.width, frame.height))
    encoder: Any = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuvj420p"
    encoder.time_base = Fraction(1, _PICTURES_A_SECOND)
    encoder.qmin = encoder.qmax = _JPEG_QUANTISER
    encoder.thread_count = 1
    small = frame.reformat(width, height, "yuvj420p", dst_color_range="JPEG")
    return b"".join(map(bytes, encoder.encode(small) + encoder.encode(None)))
