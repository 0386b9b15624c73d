"""Rows reach a W&B server once each, through outages, restores, deletions and `wandb sync`."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from cryloop_platform.tracking import delivery
from cryloop_platform.tracking.run import ORDER, Run
from tests.support.tracking import settle, wandb_sync

pytestmark = pytest.mark.slow


def rounds(*times, mode="online"):
    """A project's run, with a round at each of these times."""
    run = Run("ward", "ward", "project", "ward", mode, None, "cryloop", {})
    run.may_exist = len(times) > 1
    for at in times:
        run.add({ORDER: at, "at": at})
    return run


def publish(folder, run):
    started = delivery.publish(folder / "wandb", run)
    settle()
    return started.failure


def test_each_row_arrives_once_through_outages_a_restore_and_a_deletion(
    wandb, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "4")  # W&B tries again after 503 and 409 until then
    assert not publish(tmp_path, rounds(10, 20))
    wandb.status = 503
    assert "did not answer" in publish(tmp_path, rounds(10, 20, 30))
    wandb.status = 403
    assert "403" in publish(tmp_path, rounds(10, 20, 30))
    wandb.status, wandb.stream_status = 200, 403
    assert "refused" in publish(tmp_path, rounds(10, 20, 30))
    assert capsys.readouterr().err.count("W&B was not updated") == 3
    wandb.stream_status = 200
    assert not publish(tmp_path, rounds(10, 20, 30, 40))
    assert wandb.runs["ward"].column("at") == [10, 20, 30, 40]

    # A backup of two rounds is restored to another folder, and goes on from there.
    restored = tmp_path / "restored"
    assert not publish(restored, rounds(10, 20, 50))
    assert wandb.runs["ward"].column("at") == [10, 20, 30, 40, 50]

    wandb.runs["ward"].summary[ORDER] = 20  # a real server's summary can lag
    assert not publish(restored, rounds(10, 20, 50, 60))
    assert wandb.runs["ward"].column("at") == [10, 20, 30, 40, 50, 60]

    wandb.delete("ward")
    assert not publish(restored, rounds(10, 20, 50, 60, 70))
    assert not publish(restored, rounds(10, 20, 50, 60, 70, 80))
    (run,) = wandb.runs.values()
    assert (run.column("at"), run.facts["groupName"]) == ([10, 20, 50, 60, 70, 80], "ward")


def test_wandb_sync_sends_each_row_once_and_no_path(wandb, tmp_path, monkeypatch):
    folder = tmp_path / "ward"
    publish(folder, rounds(10, mode="offline"))
    publish(folder, rounds(10, 20, mode="offline"))
    assert not wandb.received
    wandb_sync(wandb, folder)
    publish(folder, rounds(10, 20, 30, mode="offline"))
    wandb_sync(wandb, folder)
    assert wandb.runs["ward"].column("at") == [10, 20, 30]

    # The two ways of sending can be mixed.
    publish(folder, rounds(10, 20, 30, 40, mode="offline"))
    assert not delivery.upload(folder / "wandb", None)
    publish(folder, rounds(10, 20, 30, 40, 50, mode="offline"))
    wandb_sync(wandb, folder)
    assert wandb.runs["ward"].column("at") == [10, 20, 30, 40, 50]

    # With the folder goes all knowledge of what was synced, so a new run takes everything.
    shutil.rmtree(folder / "wandb")
    publish(folder, rounds(10, 20, 60, mode="offline"))
    monkeypatch.setenv("WANDB_PROGRAM", "cryloop")  # as the manual says, for any other folder
    wandb_sync(wandb, tmp_path, "ward/wandb")
    assert [run.column("at") for run in wandb.runs.values()] == [[10, 20, 30, 40, 50], [10, 20, 60]]
    assert {run.facts["program"] for run in wandb.runs.values()} == {"cryloop"}
    for path in (tmp_path, sys.prefix):
        assert str(path).encode() not in b"".join(wandb.received)


_INTERRUPTED = """
import signal, sys, time
from pathlib import Path
from cryloop_platform.tracking import delivery, run

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
one = run.Run("ward", "ward", "project", None, "online", None, "cryloop", {})
one.add({"labels": 1})
delivery.WAIT_AT_EXIT_S = 600
print(delivery.publish(Path(sys.argv[1]), one)._process.pid, flush=True)
time.sleep(600)
"""


def test_ctrl_c_does_not_wait_for_a_server_that_never_answers(wandb, tmp_path):
    wandb.is_silent = True
    words = [sys.executable, "-c", _INTERRUPTED, tmp_path / "wandb"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        worker = int(command.stdout.readline())
        assert wandb.was_called.wait(60)
        command.send_signal(signal.SIGINT)
        command.communicate(timeout=15)
        os.kill(worker, signal.SIGKILL)  # which fails unless the command ended first
    assert command.returncode == -signal.SIGINT
