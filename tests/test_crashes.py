import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from conftest import simulated_team
from cryloop import Project, synthetic
from cryloop.rounds import stored
from test_rounds import Silent


def test_killed_anywhere_the_same_commands_give_the_same_picks(tmp_path, quick):
    """CRYLOOP_KILL_STRIDE=1 tries every point."""
    manifest, stride = (
        synthetic.write_corpus(tmp_path / "corpus", infants=12, clips_each=4),
        os.environ.get("CRYLOOP_KILL_STRIDE", "5"),
    )
    command = [
        sys.executable,
        Path(__file__).parent / "crashing.py",
        tmp_path,
        manifest,
        stride,
        *quick,
        "selection.batch=8",
    ]
    result = json.loads(subprocess.check_output(command))
    print(result)
    assert result["queued"] == 24 and result["kills"] >= result["points"] // int(stride) >= 8


def test_a_full_disk_gets_a_message_and_loses_nothing(project, manifest, monkeypatch, cli):
    team = simulated_team(project, manifest)
    for _ in range(2):
        project.round(team)

    def no_room(path, arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with monkeypatch.context() as full:
        full.setattr(stored, "write_arrays", no_room)
        assert "No space left on device" in cli("train", "-p", project.folder, fails=True)
    project.store.rows(f"PRAGMA max_page_count = {project.store.value('PRAGMA page_count')}")
    with pytest.raises(Exception, match="disk is full"):
        for _ in range(5):
            project.round(team)
    again = Project(project.folder)
    again.round(team)
    assert len(again.store.answers()) == len(again.store.tasks()) - 10 >= 20


def test_two_rounds_at_once_queue_one_batch(project):
    with ThreadPoolExecutor(2) as pool:
        records = list(pool.map(lambda _: project.twin().round(Silent()), "ab"))
    assert records.count(None) == 1 and len(project.store.tasks()) == 10
