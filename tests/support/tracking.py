"""Runs W&B against the stand-in server, and nothing else."""

import os
import subprocess
import sys
from contextlib import contextmanager

from cryloop_platform.tracking import delivery
from tests.support.wandb_server import wandb_server


@contextmanager
def only_server(monkeypatch, home):
    """Yields a stand-in server, to which this process and its children send all W&B traffic."""
    with wandb_server() as server:
        for name, value in server.environment(home).items():
            monkeypatch.setenv(name, value)
        try:
            yield server
        finally:
            for going in list(delivery._awaited_at_exit):
                going.stop()


def settle():
    """Waits for every delivery that is going."""
    for going in list(delivery._awaited_at_exit):
        going.wait()


def wandb_sync(server, folder, *runs):
    """Runs W&B's own `wandb sync` in a folder: on `runs`, or else on that project's."""
    assert os.environ["WANDB_BASE_URL"] == server.url
    words = [sys.executable, "-m", "wandb", "sync", "--yes", *runs]
    subprocess.run(words, cwd=folder, check=True, capture_output=True, timeout=120)
