import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from cryloop import Project, UserError
from tests.support.annotators import Silent, simulated_team
from tests.support.processes import killed
from tests.support.sql import sql


def test_killed_anywhere_the_same_commands_give_the_same_picks(tmp_path, quick):
    result = killed(tmp_path, "writes", 7, *quick, "selection.batch=8")
    assert result["queued"] == 24 and result["kills"] >= 8


def test_killed_while_a_network_trains_it_ends_with_the_same_weights(tmp_path, quick):
    network = ["model.kind=network", "model.input_s=1", "training.epochs=3", "training.batch=8"]
    assert killed(tmp_path, "training", 6, *quick, *network)["kills"] >= 2


def test_damaged_models_stop_no_round(project, manifest):
    team = simulated_team(project, manifest)
    for _ in range(3):
        project.round(team)
    shutil.rmtree(project.cache)
    for path in project.folder.glob("rounds/*/*"):
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match="no cryloop model"):
        project.export_model(project.folder / "model")
    assert (
        project.round(team)["has_model"]
        and project.report()
        and project.export_model(project.folder / "model")
    )


def test_a_full_disk_gets_a_message_and_loses_nothing(project, manifest, cli):
    team = simulated_team(project, manifest)
    for _ in range(2):
        project.round(team)

    for words in (["train"], ["export", "model", "--out", project.folder / "model"]):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(
            resource.RLIMIT_FSIZE, (150_000, limits[1])
        )  # the system refuses, as on a full disk
        try:
            said = cli(*words, "-p", project.folder, fails=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert "File too large" in said and not list(project.folder.rglob(".partial-*"))
    sql(project).rows(f"PRAGMA max_page_count = {sql(project).value('PRAGMA page_count')}")
    with pytest.raises(Exception, match="disk is full"):
        for _ in range(5):
            project.round(team)
    again = Project(project.folder)
    again.round(team)
    assert len(again.store.answers.all()) == len(again.store.tasks.all()) - 10 >= 20


def test_two_rounds_at_once_queue_one_batch(project):
    with ThreadPoolExecutor(2) as pool:
        records = list(pool.map(lambda _: project.reopen().round(Silent()), "ab"))
    assert records.count(None) == 1 and len(project.store.tasks.all()) == 10
