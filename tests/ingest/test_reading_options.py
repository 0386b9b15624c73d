"""`--column` and `--tier`, and what ingest says about the parts that it does not read."""

import pytest
from typer.main import get_command

from cryloop import Project, UserError
from cryloop.cli import app
from tests.support.audio import noise
from tests.support.projects import exported

GRID = '"ooTextFile" "TextGrid" 0 6 <exists> 2\n'
GRID += '"IntervalTier" "CHI" 0 6 1 1 2 "cry"\n"IntervalTier" "sibling" 0 6 1 3 4 "cry"\n'


@pytest.fixture
def project(tmp_path):
    noise(tmp_path / "in/anna/take.wav", 6)
    return Project.init(tmp_path / "p", ["cry", "not_cry"])


def test_a_siblings_cry_is_never_taken_for_the_infants(project, tmp_path):
    (tmp_path / "in/anna/take.TextGrid").write_text(GRID)
    (skipped,) = project.ingest(tmp_path / "in", infant_from="folder")["skipped"]
    assert "--tier" in skipped["reason"] and not exported(project)
    project.ingest(tmp_path / "in", infant_from="folder", tiers=["CHI"])
    assert exported(project) == [("take.wav", "anna", "cry", 1, 2)]


def test_a_selection_table_is_found_under_ravens_name_and_the_rest_is_named(project, tmp_path):
    (tmp_path / "in/anna/take.Table.1.selections.txt").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t1\t2\tcry\n2\t3\t4\t\n"
    )
    (tmp_path / "in/anna/tkae.lab").write_text("1.0 2.0 cry\n")
    (tmp_path / "in/anna/readme.txt").write_text("Recorded after a feed.")
    remarks = project.ingest(tmp_path / "in", infant_from="folder")["remarks"]
    assert exported(project) == [("take.wav", "anna", "cry", 1, 2)]
    assert [row["reason"] for row in remarks] == [
        "annotates no recording of this source",
        "spans without a label were not read (1)",
    ]


def test_each_header_goes_to_the_table_that_has_it(tmp_path):
    noise(tmp_path / "a.wav")
    (tmp_path / "m.csv").write_text("Ton,Kind\na.wav,anna\n")
    (tmp_path / "t.csv").write_text("Kind,diagnosis,Befund\nanna,unclear,sepsis\n")
    project = Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant")
    columns = {"path": "Ton", "infant": "Kind", "diagnosis": "Befund"}
    with pytest.raises(UserError, match="no column 'Teil'"):
        project.ingest(
            tmp_path / "m.csv", infants=tmp_path / "t.csv", columns=columns | {"split": "Teil"}
        )
    project.ingest(tmp_path / "m.csv", infants=tmp_path / "t.csv", columns=columns)
    assert exported(project) == [("a.wav", "anna", "sepsis", 0, 1)]


def test_every_command_that_reads_a_manifest_takes_the_options():
    commands = get_command(app).commands

    def options(command):
        return {name for parameter in command.params for name in parameter.opts}

    for name in ("ingest", "run", "simulate", "evaluate", "tune"):
        assert {"--column", "--tier"} <= options(commands[name])
    for command in (commands["predict"], commands["segment"], commands["team"].commands["gold"]):
        assert "--column" in options(command)
