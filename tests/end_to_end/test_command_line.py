import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import typer

from cryloop import Project, UserError
from cryloop.cli import app
from cryloop_platform.config.loading import commented_yaml, load_settings, preset_names
from cryloop_platform.config.settings import Settings
from cryloop_platform.system.precision import machine
from tests.support.processes import CRYLOOP, as_flags

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("status -p nowhere", "cryloop init"),
        ("init -p new", "--classes"),
        ("init --classes a,A -p new", "named twice"),
        ("init --classes a,unsure -p new", "cannot be a class"),
        ("init --classes a,b", "already holds a project"),
        ("init --classes a,b --level clips -p new", "'clip', 'infant' or 'region'"),
        ("status --set selection.bach=3", "Did you mean 'selection.batch'"),
        ("status --set selection.batch=0", "greater than or equal to 1"),
        ("status --set batch", "key=value"),
        ("status --set level=infant", "for good"),
        ("status --set classes=[cry,babble]", "classes rename"),
        ("status --preset light_cnn", "Did you mean 'light-cnn'"),
        ("status --preset missing.yaml", "no file"),
        ("ingest nowhere", "no file or folder"),
        ("train", "labels of two classes"),
        ("train --set pseudo.method=fixmatch", "needs a network"),
        ("run nowhere --classes a,b -p new", "no file or folder"),
        ("run --classes a,b", "cryloop classes"),
        ("export labels --out a --format prat", "Did you mean 'praat'"),
        ("export labels --out cryloop.yaml", "no earlier result"),
        ("segment --out cryloop.yaml", "no earlier result"),
        ("predict model . --out cryloop.yaml", "no earlier result"),
        ("report --out cryloop.yaml", "no earlier result"),
        ("backup --out cryloop.db", "no earlier result"),
        ("report --out .", "is a folder"),
        ("restore nothing.zip -p new", "no file"),
        ("forget nobody", "no infant"),
        ("demo .", "not empty"),
    ],
)
def test_a_mistake_gets_two_lines_at_most_that_name_it(project, cli, monkeypatch, words, message):
    monkeypatch.chdir(project.folder)
    said = cli(*words.split(), fails=True)
    assert message in said and len(said.splitlines()) <= 2 and not (project.folder / "new").exists()


def test_an_earlier_result_is_replaced(labelled_project, tmp_path, cli):
    labelled_project.train()
    labelled_project.export_model(model := tmp_path / "model")
    audio = labelled_project.corpus().recording(0).path
    commands = [
        ["export", "labels"],
        ["segment", audio],
        ["report"],
        ["backup"],
        ["predict", model, audio],
    ]
    for number, words in enumerate(commands):
        (out := tmp_path / str(number)).touch()
        for _ in range(2):
            before = out.stat().st_ino
            cli(*words, "--out", out, "-p", labelled_project.folder)
            assert out.stat().st_ino != before


def test_a_project_in_a_shared_folder_is_private_and_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o775)
    Project.init(tmp_path, ["a", "b"])
    assert (tmp_path.stat().st_mode & 0o777, (tmp_path / "cryloop.db").stat().st_mode & 0o777) == (
        0o775,
        0o600,
    )


def test_every_command_takes_the_common_options():
    commands, seen = [typer.main.get_command(app)], 0
    while commands:
        command = commands.pop()
        commands += getattr(command, "commands", {}).values()
        if not hasattr(command, "commands"):
            assert {"-p", "--preset", "--set", "--json"} <= {
                name for option in command.params for name in option.opts
            }
            seen += 1
    assert seen > 25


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
            r"\| +(torch|sklearn|scipy|av|matplotlib|label_studio_sdk)$", done.stderr, re.MULTILINE
        )
    assert "simulate" in done.stdout
    failed = subprocess.run(
        [*CRYLOOP, "status", "-p", project.folder / "nowhere"], capture_output=True, text=True
    )
    assert (failed.returncode, failed.stdout, len(failed.stderr.splitlines())) == (1, "", 1)


@pytest.mark.parametrize("preset", preset_names())
def test_the_commented_file_reads_back_the_same(tmp_path, preset):
    settings = load_settings(None, preset, ["classes=[no, 007, é: x]".replace("é: x", "'é: x'")])
    (path := tmp_path / "cryloop.yaml").write_text(commented_yaml(settings))
    assert load_settings(path) == settings and settings.classes == ["no", "007", "é: x"]
    path.write_text(re.sub(r"(?m)^( *)# ", r"\1", commented_yaml(Settings())))
    assert load_settings(path) == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 10_000, "nest 10 deep"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("#" * 2**21, "limit of 1 MiB"),
        ("a: b: c", "line 1"),
        ("extends: light-cn", "light-cnn"),
    ],
    ids=range(5),
)
def test_settings_past_a_limit_are_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path / "a.yaml")


def test_the_demo_runs_again_in_the_same_folder(tmp_path, quick, cli):
    assert (
        "synthetic" in (words := cli("demo", tmp_path / "demo", *as_flags(quick)))
        and "cryloop run" in words
    )
    result = cli("demo", tmp_path / "demo", *as_flags(quick), "--json")
    assert (
        Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
        and Project(tmp_path / "demo").status()["rounds"] == 10
    )


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_cryloop_runs_the_demo_outside_the_checkout(tmp_path, route):
    """In a new environment that borrows only the dependencies, which are gigabytes, from this one."""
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
