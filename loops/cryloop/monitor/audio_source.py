"""What the monitor listens to: a microphone, a stream, or a file played at its own pace."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import av
import numpy as np
from av.container import InputContainer

from cryloop.monitor import devices
from cryloop_platform.errors import UserError
from cryloop_platform.io import audio
from cryloop_platform.io.audio.findings import Findings
from cryloop_platform.io.audio.resampling import mono_blocks

BLOCK_S = 0.1  # audio is passed on in pieces this long


@dataclass
class AudioSource:
    """A place to listen to."""

    name: str  # mic, mic:DEVICE, an address, or a file
    speed: float = 1  # of a file, as a multiple of real time
    on_video: Callable[[av.Packet], None] | None = None  # is given a stream's picture, undecoded
    position_s: float = 0  # how much of a file has been played

    def __post_init__(self) -> None:
        if self.is_file and not Path(self.name).is_file():
            raise UserError(
                f"There is no file {self.name}. "
                "A source is a file, a stream's address, mic or mic:DEVICE."
            )
        if self.is_file:
            next(audio.blocks(Path(self.name)), None)  # refuses a file that holds no sound
        if self.speed != 1 and not self.is_file:
            raise UserError("--speed is for a file. A microphone or a stream has its own pace.")

    @property
    def is_stream(self) -> bool:
        """Whether the sound comes over a network."""
        return devices.is_address(self.name)

    @property
    def is_file(self) -> bool:
        """Whether the name is neither an address nor a microphone."""
        return not self.is_stream and not devices.is_device(self.name, "mic")

    @property
    def key(self) -> str:
        """What tells this source from others, from any folder and without its password."""
        name = str(Path(self.name).resolve()) if self.is_file else self.name
        if self.is_stream:
            with suppress(ValueError):
                address = urlsplit(name)
                name = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]

    def blocks(self) -> Iterator[np.ndarray]:
        """Yields mono audio at the working rate, in short blocks, as it arrives."""
        return self._played() if self.is_file else self._received()

    def _played(self) -> Iterator[np.ndarray]:
        began = time.monotonic()
        self.position_s = 0
        for block in audio.blocks(Path(self.name), BLOCK_S):
            self.position_s += len(block) / audio.RATE
            time.sleep(max(began + self.position_s / self.speed - time.monotonic(), 0))
            yield block

    def _received(self) -> Iterator[np.ndarray]:
        """Yields what arrives. Nothing stands in for sound that is lost, so that it is missed."""
        with self._open() as container:
            if not container.streams.audio:
                raise UserError("it holds no audio")
            codec = container.streams.audio[0].codec_context.name
            yield from mono_blocks(self._frames(container), codec, BLOCK_S, Findings())

    def _open(self) -> InputContainer:
        try:
            return devices.open_live(self.name)
        except av.FFmpegError as error:
            if self.is_stream:
                raise
            raise UserError(
                f"{self.name} is missing or in use. Name another with --source mic:DEVICE; "
                "on Linux, `arecord -L` lists them"
            ) from error

    def _frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        sound = container.streams.audio[0]
        decoded_at = time.monotonic()
        for packet in container.demux([sound, *container.streams.video[:1]]):
            if packet.stream_index == sound.index:
                with suppress(av.InvalidDataError):  # one bad packet is no reason to hang up
                    for frame in sound.codec_context.decode(packet if packet.size else None):
                        yield frame
                        decoded_at = time.monotonic()
            elif self.on_video:
                self.on_video(packet)
            if time.monotonic() - decoded_at > devices.STALLED_S:
                raise UserError("it sends no sound that can be decoded")
