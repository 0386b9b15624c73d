"""FFmpeg's names for microphones, cameras and speakers, and opening what is live."""

import ctypes
import os
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer, OutputContainer

from cryloop_platform.errors import UserError

STALLED_S = 15.0  # a stream that sends nothing for this long is opened again; bursts are shorter
# Little probing, or the first seconds of a live stream would be spent on it.
_LIVE_OPTIONS = {"probesize": "8192", "analyzeduration": "200000"}
_IGNORE = ctypes.CFUNCTYPE(None)(lambda: None)  # a C function, which must outlive its use


class Driver(NamedTuple):
    """How FFmpeg reaches one kind of device."""

    format: str
    default: str  # the device that is used when none is named
    prefix: str = ""  # what FFmpeg wants before a device's name


# By the word that names the kind, and by platform.
DRIVERS = {
    "mic": {
        "linux": Driver("alsa", "default"),
        "darwin": Driver("avfoundation", ":default"),
        "win32": Driver("dshow", "", "audio="),
    },
    "cam": {
        "linux": Driver("v4l2", "/dev/video0"),
        "darwin": Driver("avfoundation", "default"),
        "win32": Driver("dshow", "", "video="),
    },
    "speaker": {"linux": Driver("alsa", "default"), "darwin": Driver("audiotoolbox", "default")},
}


def is_address(name: str) -> bool:
    """Returns whether a name is a stream's address."""
    return "://" in name


def is_device(name: str, kind: str) -> bool:
    """Returns whether a name is `kind` or `kind:DEVICE`."""
    return name.partition(":")[0] == kind and not is_address(name)


def locate(name: str) -> tuple[str, str]:
    """Returns FFmpeg's format and name for a device given as KIND or KIND:DEVICE."""
    kind, _, device = name.partition(":")
    if not (driver := DRIVERS[kind].get(sys.platform)):
        raise UserError(f"cryloop has no driver for a {kind} on this system.")
    if driver.format == "alsa":
        _use_system_alsa()
        _quieten_alsa()
    return driver.format, driver.prefix + (device or driver.default).removeprefix(driver.prefix)


def open_live(name: str) -> InputContainer:
    """Opens a stream's address, or a device given as KIND or KIND:DEVICE."""
    format, address = (None, name) if is_address(name) else locate(name)
    return av.open(address, format=format, options=_LIVE_OPTIONS, timeout=STALLED_S)


def open_speaker(device: str) -> OutputContainer:
    """Opens a sound card for playing."""
    format, address = locate(f"speaker:{device}")
    return av.open(address, "w", format=format)


def cause_of(error: Exception) -> str:
    """Returns why a source failed. The error's own text may hold an address with a password."""
    if isinstance(error, UserError):
        return str(error).rstrip(".")
    if isinstance(error, av.ExitError):
        return "it stopped sending"
    return getattr(error, "strerror", None) or type(error).__name__


def _use_system_alsa() -> None:
    """Points PyAV's own ALSA at the system's settings and plugins.

    It would look for them where it was built, and so find no device.
    """
    os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa")
    libraries = (f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}", "/usr/lib64", "/usr/lib")
    plugins = [Path(folder, "alsa-lib") for folder in libraries]
    os.environ.setdefault("ALSA_PLUGIN_DIR", str(next(filter(Path.is_dir, plugins), plugins[-1])))


def _quieten_alsa() -> None:
    """Stops ALSA from printing eight lines at each attempt to open a device that is missing."""
    linked = ctypes.CDLL(av._core.__file__)  # its symbols include those of the libraries it uses
    for name in ("snd_lib_log_set_handler", "snd_lib_error_set_handler"):  # the newer first
        if set_handler := getattr(linked, name, None):
            set_handler(_IGNORE)
            return
