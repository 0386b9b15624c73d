"""`pip install ./device`, for real, into an environment that has nothing else."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from cryloop import Project
from cryloop_platform.io.audio import write_wav
from tests.support.monitor import (
    Microphone,
    hum,
    loudness_detector,
    monitoring,
    socket_address,
    states_until,
    wail,
)
from tests.support.processes import wait_for

ROOT = Path(__file__).parents[2]


def test_the_small_install_asks_for_the_products_own_versions():
    whole, small = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "device")
    )
    of_monitor = set(whole["optional-dependencies"]["monitor"])
    assert of_monitor <= set(small["dependencies"]) <= of_monitor | set(whole["dependencies"])
    assert small["version"] == f"{whole['version']}+device"
    assert small["requires-python"] == whole["requires-python"]


def test_the_small_install_is_small_and_raises_the_alarm(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", ROOT / "device"], check=True)
    files = [path for path in environment.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sum(path.stat().st_blocks * 512 for path in files) < 400e6
    assert not list(environment.glob("lib/*/site-packages/torch*"))

    cryloop = [environment / "bin/cryloop"]
    model = loudness_detector(tmp_path / "model")
    project = Project.init(tmp_path / "p", ["cry", "not_cry"])
    microphone = Microphone(6.5 * hum(2))  # at which the model is unsure
    flags = ["--source", microphone.address, "--port", 0, "--state", tmp_path / "state"]
    flags += ["--collect", "--infant", "Ada", "-p", project.folder]
    with monitoring(model, *flags, command=cryloop) as (url, token):
        wait_for(lambda: project.status()["pool"], 60)
        microphone.sound = wail(2)
        states_until(socket_address(url, token), "crying")

    def run(*words):
        return subprocess.run([*cryloop, *words], capture_output=True, text=True, cwd=tmp_path)

    write_wav(str(tmp_path / "night.wav"), np.concatenate([hum(20), wail(3)]))
    found = run("predict", model, "night.wav", "--events")
    assert found.returncode == 0 and "23.000" in found.stdout, found.stderr
    refused = run("demo").stderr
    assert "small install" in refused and "Traceback" not in refused


@pytest.mark.skipif(not Path("/usr/bin/systemd-analyze").exists(), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "cryloop-monitor.service"
    text = (ROOT / "device" / unit.name).read_text()
    unit.write_text(text.replace("%h/cryloop-device/bin/cryloop", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr
