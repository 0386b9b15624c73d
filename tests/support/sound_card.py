"""A PulseAudio of the tests' own, with one card whose microphone hears its speaker."""

import os
import subprocess
from contextlib import contextmanager

from tests.support.processes import wait_for


@contextmanager
def virtual_sound_card(folder):
    """Yields the environment in which ALSA's and PulseAudio's default devices are that card."""
    folder.mkdir()
    line = folder / "native"
    (folder / ".asoundrc").write_text("pcm.!default { type pulse }\n")
    environment = os.environ | {
        "HOME": str(folder),
        "XDG_RUNTIME_DIR": str(folder),
        "PULSE_SERVER": f"unix:{line}",
    }
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--log-level=0"]
    command += ["-L", "module-null-sink sink_name=room rate=48000 norewinds=1"]
    command += ["-L", f"module-native-protocol-unix socket={line} auth-anonymous=1"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(line.exists, 30)
            yield environment
        finally:
            server.terminate()
