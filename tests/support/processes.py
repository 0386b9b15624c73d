"""Running cryloop and other programs, and waiting for them."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from cryloop.demo import synthetic


def killed(folder, kind, stride, *overrides):
    """CRYLOOP_KILL_STRIDE=1 tries every point."""
    manifest = synthetic.write_corpus(folder / "corpus", infants=12, clips_each=4)
    stride = os.environ.get("CRYLOOP_KILL_STRIDE", str(stride))
    command = [
        sys.executable,
        "-m",
        "tests.support.crashing",
        folder,
        manifest,
        kind,
        stride,
        *overrides,
    ]
    print(result := json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2])))
    assert result["kills"] >= result["points"] // int(stride)
    return result


CRYLOOP = [sys.executable, "-m", "cryloop"]


def as_flags(overrides):
    return [word for override in overrides for word in ("--set", override)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result


def wandb_run(folder, command, *options):
    """The offline run, as W&B's own reader sees it."""
    (run,) = (folder / "wandb").glob("offline-run-*")
    words = [sys.executable, "-m", "wandb", "leet", command, str(run), *options]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout
