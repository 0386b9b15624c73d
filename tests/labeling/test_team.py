from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as draw

from cryloop import Project, UserError
from cryloop.workspace.members import hand_over
from cryloop.workspace.team import name_gold
from cryloop_labeling.consensus import settle
from cryloop_labeling.dawid_skene import weigh_votes
from cryloop_labeling.quality import expert_minutes, krippendorff_alpha
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.store.records import Answer, Region, Task
from tests.support.annotators import simulated_team
from tests.support.projects import write_manifest
from tests.support.sql import sql


def test_alpha_on_krippendorffs_own_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability"."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    assert krippendorff_alpha(
        [value for value in unit if value != "."] for unit in zip(*observers, strict=True)
    ) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha([[1, 1], [2]]) is None


def answered(project, row, purpose="train", **said):
    """A task on the given clip, with each person's verdict or class id."""
    project.store.tasks.save(
        [task := Task(project.corpus().subject(row), purpose, 1, wanted=len(said))]
    )
    answers = [
        Answer(
            task.key,
            name,
            name,
            what if isinstance(what, str) else "class" if isinstance(what, int) else "regions",
            what if isinstance(what, int) else None,
            what if isinstance(what, tuple) else None,
        )
        for name, what in said.items()
    ]
    project.store.answers.record([*project.store.answers.all(), *answers])
    return task.subject


def label(project, subject):
    settled = settle(project.store)
    return (
        "disputed"
        if subject in settled.disputed
        else settled.labels[subject].class_id
        if subject in settled.labels
        else None
    )


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"a": 1}, 1),
        ({"a": 1, "b": 2}, "disputed"),
        ({"a": 1, "b": 2, "c": 2}, 2),
        ({"a": "unsure"}, "disputed"),
        ({"a": "unsure", "b": 0, "c": 0}, 0),
        ({"a": "bad_audio"}, None),
        ({"a": "bad_audio", "b": 1}, "disputed"),
        ({"a": "skip", "b": "invalid"}, None),
    ],
)
def test_how_votes_settle(project, said, expected):
    assert label(project, answered(project, 0, **said)) == expected


def test_reliability_breaks_a_tie_and_the_adjudicator_overrules_all(project):
    for row in range(1, 16):
        answered(project, row, good=0, fair=0, poor=row % 3)
    subject = answered(project, 0, good=1, poor=2)
    assert label(project, subject) == 1
    hand_over(project.store, "judge@example.org")
    answered(project, 0, "adjudication", fair=0)
    assert len(settle(project.store).lacking()) == 1  # someone else's answer there is one more vote
    answered(project, 0, "adjudication", **{"judge@example.org": 2})
    assert label(project, subject) == 2


@pytest.mark.parametrize(
    ("rulings", "errors", "expected"), [(6, 6, "disputed"), (20, 2, "disputed"), (20, 12, 1)]
)
def test_a_tie_is_settled_only_by_a_known_difference_in_accuracy(
    project, rulings, errors, expected
):
    for row in range(1, 30):  # agreeing tells nothing about who is right in a dispute
        answered(project, 30 + row, good=0, poor=0)
    for row in range(1, rulings + 1):
        answered(project, row, good=0, poor=int(row <= errors))
        answered(project, row, "adjudication", judge=0)
    assert label(project, answered(project, 0, good=1, poor=2)) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([("a", 0), ("b", 1), ("b", 0), ("judge", 2)], 0),
        ([("a", 0), ("b", 1), ("b", 0), ("judge", "unsure")], 0),
        ([("a", 0), ("b", 1), ("c", "unsure"), ("c", 0), ("judge", 2)], 0),
        ([("a", 0), ("b", 1), ("b", "unsure"), ("judge", 2)], 2),
        ([("a", 0), ("b", 1), ("judge", 2), ("b", 0)], 2),
        ([("a", 0), ("b", 1), ("judge", 2), ("b", 0), ("judge", 1)], 1),
    ],
)
def test_a_ruling_is_final_unless_a_correction_had_ended_the_dispute(project, said, expected):
    for person, what in said:
        purpose = "adjudication" if person == "judge" else "train"
        subject = answered(project, 0, purpose, **{person: what})
    assert label(project, subject) == expected
    assert not settle(project.store).unresolved


def test_naming_someone_who_voted_on_a_ruled_task_flips_nothing(project):
    hand_over(project.store, "first")
    subject = answered(project, 0, "adjudication", first=1, second=2)
    unruled = answered(project, 1, "adjudication", second=0)
    hand_over(project.store, "second")
    assert (label(project, subject), label(project, unruled)) == (1, 0)
    assert not settle(project.store).lacking()


def test_setting_aside_reopens_tasks_and_loses_nothing(project, cli):
    subject = answered(project, 0, anna=1)
    cli("team", "set-aside", "Anna", "-p", project.folder)
    assert label(project, subject) is None and len(settle(project.store).lacking()) == 1
    assert "anna (set aside)" in cli("team", "-p", project.folder)
    cli("team", "-p", project.folder, "bring-back", "anna")
    assert label(project, subject) == 1


def test_drawings_that_agree_settle_and_others_go_to_adjudication(project):
    close = answered(project, 0, a=(Region(1000, 9000, 0),), b=(Region(1500, 9000, 0),))
    far = answered(project, 1, a=(Region(1000, 9000, 0),), b=(Region(1000, 9000, 1),))
    assert settle(project.store).labels[close].regions and settle(project.store).disputed == {far}


@settings(derandomize=True, deadline=None)
@given(
    draw.dictionaries(
        draw.tuples(draw.integers(0, 7), draw.integers(0, 3)), draw.integers(0, 2), min_size=1
    ),
    draw.randoms(),
)
def test_votes_in_any_order_give_the_same_and_unanimity_wins(said, random):
    votes = [(item, person, choice) for (item, person), choice in said.items()]
    proba, accuracy = weigh_votes(np.array(votes), np.full(8, -1), 3, 4)
    random.shuffle(votes)
    assert np.allclose(weigh_votes(np.array(votes), np.full(8, -1), 3, 4)[0], proba)
    assert (
        np.allclose(proba.sum(1), 1)
        and (np.isnan(accuracy) | (accuracy > 0) & (accuracy < 1)).all()
    )
    for item in range(8):
        if len(choices := {choice for on, _, choice in votes if on == item}) == 1:
            assert {proba[item].argmax()} == choices


def test_expert_minutes_count_an_edit_once_and_cap_idle_time():
    times = [("a", 8), ("a", 12), ("b", 5000), ("c", None)]
    assert (
        expert_minutes(
            Answer("t", origin, "anna", "skip", seconds=seconds) for origin, seconds in times
        )
        == (12 + 300) / 60
    )


def test_a_team_of_unequal_skill_is_ranked_and_doubted_labels_are_asked_again(
    project, manifest, tmp_path
):
    tested = {
        name for (name,) in sql(project).rows("SELECT name FROM infants WHERE split = 'test'")
    }
    rows = read_source(manifest)[0]
    with pytest.raises(UserError, match="test infant"):
        name_gold(project, manifest)
    name_gold(
        project,
        write_manifest(
            tmp_path / "gold.csv",
            [(r.path, r.label) for r in rows if r.infant not in tested][:8],
            "path,label",
        ),
    )
    busy = Project(
        project.folder,
        overrides=["team.overlap_share=0.6", "team.gold_share=0.5", "selection.batch=20"],
    )
    team = simulated_team(busy, manifest, {"careful": 0.0, "fair": 0.25, "careless": 0.6})
    for _ in range(10):
        busy.round(team)
    report = {row["annotator"]: row for row in busy.team()["annotators"]}
    assert [name for name in report if "adjudicator" not in name] == ["careful", "fair", "careless"]
    assert (report["careful"]["gold_answers"], report["careful"]["gold_accuracy"]) == (
        8,
        1,
    ) and report["careless"]["confusions"]
    assert 0 < busy.team()["alpha"] < 0.8
    doubted = [task for task in busy.store.tasks.all() if task.is_doubted]
    assert doubted and all(task.purpose == "train" for task in doubted)


def test_a_days_work_waits_behind_the_queue(project, manifest, monkeypatch):
    small = Project(project.folder, overrides=["selection.batch=4"])
    yesterday = (datetime.now(UTC) - timedelta(1)).isoformat()
    team = simulated_team(small, manifest)
    answer = team._answer
    monkeypatch.setattr(
        team, "_answer", lambda *args: Answer(**vars(answer(*args)) | {"answered_at": yesterday})
    )
    record = [small.round(team) for _ in range(3)][-1]
    assert (record["answers_a_day"], record["queued"]["reserve"], record["queue_depth"]) == (
        8,
        4,
        8,
    )


def test_an_annotator_whom_nothing_checks_gets_no_accuracy(project, manifest):
    team = simulated_team(project, manifest)
    for _ in range(2):
        project.round(team)
    assert [
        (row["answers"], row["estimated_accuracy"]) for row in project.team()["annotators"]
    ] == [(10, None)]
