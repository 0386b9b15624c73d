import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from cryloop import Project
from cryloop_platform.config.loading import preset_names
from cryloop_platform.system.precision import machine
from tests.support.processes import CRYLOOP, as_flags

ROOT = Path(__file__).parents[2]


def test_training_on_cached_vectors_needs_no_torch(labelled_project):
    labelled_project.embed()
    words = [
        sys.executable,
        "-X",
        "importtime",
        *CRYLOOP[1:],
        "train",
        "-p",
        labelled_project.folder,
    ]
    imported = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert re.search(r"\| +faiss$", imported, re.MULTILINE)
    assert machine().has_gpu or not re.search(r"\| +torch$", imported, re.MULTILINE)


def test_status_and_help_load_nothing_heavy(project):
    for words in (["status", "-p", project.folder, "--json"], ["--help"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *CRYLOOP[1:], *words],
            capture_output=True,
            text=True,
            check=True,
        )
        assert not re.search(
            r"\| +(torch|pandas|sklearn|scipy|av|matplotlib|label_studio_sdk)$",
            done.stderr,
            re.MULTILINE,
        )
    assert "simulate" in done.stdout
    failed = subprocess.run(
        [*CRYLOOP, "status", "-p", project.folder / "nowhere"], capture_output=True, text=True
    )
    assert (failed.returncode, failed.stdout, len(failed.stderr.splitlines())) == (1, "", 1)


def test_the_demo_runs_again_in_the_same_folder(tmp_path, quick, cli):
    words = cli("demo", tmp_path / "demo", *as_flags(quick))
    assert "synthetic" in words and "cryloop run" in words
    result = cli("demo", tmp_path / "demo", *as_flags(quick), "--json")
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
    assert Project(tmp_path / "demo").status()["rounds"] == 10


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_cryloop_runs_the_demo_outside_the_checkout(tmp_path, route):
    """The new environment borrows only the dependencies, which are gigabytes, from this one."""
    source = tmp_path / "source"
    for name in subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    ).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    if route == "wheel":
        subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
        wanted = next(source.glob("dist/*.whl"))
    else:
        for words in (
            "init -q",
            "add -A",
            "-c user.name=test -c user.email=test@example.org commit -qm test",
        ):
            subprocess.run(["git", *words.split()], cwd=source, check=True)
        wanted = f"git+{source.as_uri()}"
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", environment := tmp_path / "environment"],
        check=True,
    )
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            environment,
            "install",
            "-q",
            "--no-deps",
            wanted,
        ],
        check=True,
    )
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    shutil.rmtree(source)

    def run(*words):
        return subprocess.check_output(
            [environment / "bin" / words[0], *words[1:]], cwd=tmp_path, text=True
        )

    assert run("python", "-c", "import cryloop; print(cryloop.__file__)").startswith(
        str(environment)
    )
    assert json.loads(run("cryloop", "presets", "--json")).keys() == set(preset_names())
    result = json.loads(run("cryloop", "demo", "--json"))
    assert result["score"]["balanced_accuracy"] > 0.7 and (tmp_path / result["picture"]).exists()
