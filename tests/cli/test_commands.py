"""What all commands share: options, error messages and output files."""

import subprocess
import sys

import pytest
import typer

from cryloop.cli import app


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


@pytest.mark.slow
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


def test_the_commands_are_listed_without_numpy_or_pydantic():
    program = "import sys, cryloop.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "typer" in loaded and not {"numpy", "pydantic"} & set(loaded)
