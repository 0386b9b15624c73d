"""What the monitor listens to: a microphone, a stream, or a file played at its own pace."""

import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from cryloop_platform.errors import UserError
from cryloop_platform.io import audio

_BLOCK_S = 0.2  # audio is passed on in pieces this long
_STALLED_S = 5.0  # a stream that sends nothing for this long has failed
# FFmpeg's driver and its default device, by platform.
_MICROPHONES = {
    "linux": ("alsa", "default"),
    "darwin": ("avfoundation", ":default"),
    "win32": ("dshow", ""),
}


def _use_system_alsa() -> None:
    """Points PyAV's own ALSA at the system's settings and plugins.

    It would look for them where it was built, and so find no device.
    """
    os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa")
    libraries = (f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib")
    plugins = [Path(folder, "alsa-lib") for folder in libraries]
    os.environ.setdefault("ALSA_PLUGIN_DIR", str(next(filter(Path.is_dir, plugins), plugins[-1])))


@dataclass(frozen=True)
class AudioSource:
    """A place to listen to."""

    name: str  # mic, mic:DEVICE, an address, or a file
    speed: float = 1  # of a file, as a multiple of real time

    def __post_init__(self) -> None:
        if self.is_file and not Path(self.name).is_file():
            raise UserError(
                f"There is no file {self.name}. "
                "A source is a file, a stream's address, mic or mic:DEVICE."
            )

    @property
    def is_file(self) -> bool:
        """Whether the name is neither an address nor a microphone."""
        return "://" not in self.name and self.name.partition(":")[0] != "mic"

    def blocks(self) -> Iterator[np.ndarray]:
        """Yields mono audio at the working rate, in short blocks, as it arrives."""
        if self.is_file:
            due = time.monotonic()
            for block in audio.blocks(Path(self.name), _BLOCK_S):
                due += len(block) / audio.RATE / self.speed
                time.sleep(max(due - time.monotonic(), 0))
                yield block
            return
        driver = None
        address = self.name
        if "://" not in self.name:
            driver, default_device = _MICROPHONES[sys.platform]
            address = self.name.partition(":")[2] or default_device
        if driver == "alsa":
            _use_system_alsa()
        # Little probing, or the first seconds of a live stream would be spent on it.
        options = {"probesize": "8192", "analyzeduration": "200000"}
        with av.open(address, format=driver, options=options, timeout=_STALLED_S) as container:
            yield from audio.decode_blocks(container, _BLOCK_S)
