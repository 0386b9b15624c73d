"""`--collect`: each window ends up under its infant, or is gone."""

import numpy as np
import pytest

from cryloop import Project, UserError
from cryloop.monitor import collector
from cryloop.monitor.collector import Collector
from tests.support.sql import sql


def window(seed):
    return np.random.default_rng(seed).normal(0, 0.1, 16_000)


@pytest.fixture
def empty(tmp_path):
    return Project.init(tmp_path / "p", ["cry", "not_cry"])


def owners(project):
    """Returns the infant of each file in the folder, or None for a file that has none."""
    rows = sql(project).rows("SELECT path, name FROM recordings JOIN infants i ON i.id = infant")
    stored = {path.rpartition("/")[2]: name for path, name in rows}
    return sorted((stored.get(path.name) for path in project.folder.glob("collected/*")), key=str)


def test_uncertain_windows_join_the_pool_under_a_training_infant(project):
    tested = sql(project).value("SELECT name FROM infants WHERE split = 'test'")
    with pytest.raises(UserError, match="test infant"):
        Collector(project, tested)
    collect = Collector(project, "room 4")
    # Only the first uncertain one is kept: the next comes too soon after it.
    for seed, probability in enumerate((0.01, 0.99, 0.5, 0.5)):
        collect(window(seed), probability)
    collect.close()
    assert project.status()["pool"] == 121 and owners(project) == ["room 4"]
    assert sql(project).value("SELECT split FROM infants WHERE name = 'room 4'") == "train"


@pytest.mark.slow
def test_two_monitors_collect_into_one_project_at_once(empty, monkeypatch):
    monkeypatch.setattr(collector, "AT_MOST_EVERY_S", 0)
    collectors = [Collector(empty, name) for name in ("Ada", "Ben")]
    for seed in range(12):
        collectors[seed % 2](window(seed), 0.5)
    for collect in collectors:
        collect.close()
    assert owners(empty) == ["Ada"] * 6 + ["Ben"] * 6


def test_an_infant_whom_the_project_does_not_know_is_pointed_out(empty, capsys):
    Collector(empty, "Ada")._keep(window(0))
    assert "Ada is new" in capsys.readouterr().err
    Collector(empty, "ada")
    assert "is new" not in capsys.readouterr().err


def test_a_failure_a_crash_or_a_repeat_leaves_no_window_that_is_nobodys(empty, monkeypatch):
    collect = Collector(empty, "Ada")

    def fail(*_):
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(collector, "ingest", fail)
        with pytest.raises(OSError):
            collect._keep(window(0))
        assert owners(empty) == []
        patch.setattr(collector, "_settle", lambda *_: None)  # as if it had been killed
        with pytest.raises(OSError):
            collect._keep(window(1))
    for _ in range(2):
        collect._keep(window(2))
    assert owners(empty) == ["Ada"]
