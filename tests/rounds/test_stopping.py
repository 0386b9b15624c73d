"""The advice on when to stop labelling, and the batches that follow from it."""

import numpy as np
import pytest

from cryloop import Project
from cryloop.rounds import runner, stopping
from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.config.settings import SelectionSettings
from cryloop_platform.evaluation.chance import agreement_z, likeness_z
from cryloop_platform.evaluation.classification import Scored
from tests.support.annotators import simulated_team


def rounds(movement, rare=10, z=6.0):
    return [
        {
            "labels": 10 * n,
            "labels_by_class": {"a": 40, "b": rare},
            "movement": movement if n > 1 else None,
            "above_chance": z,
        }
        for n in range(1, 6)
    ]


@pytest.mark.parametrize(
    ("past", "state"),
    [
        (rounds(0.005), "settled"),
        (rounds(0.08), "learning"),
        (rounds(0.005)[:3], "too_early"),
        (rounds(0.005, rare=1), "too_early"),
        ([], "too_early"),
        (rounds(0.005, z=0.3), "nothing_learnt"),
        (rounds(0.08, z=0.3)[-1:], "nothing_learnt"),
        (rounds(0.005, z=0.3)[:2], "too_early"),
        (rounds(0.005)[:4] + rounds(0.005, z=1)[4:], "learning"),
        (rounds(0.005)[:4] + rounds(0.5, z=1)[4:], "nothing_learnt"),
        (rounds(0.005, z=2.8), "learning"),
        (rounds(0.005, z=None), "unchecked"),
    ],
)
def test_only_a_settled_model_that_has_learnt_may_stop(past, state):
    advice = stopping.advice(past)
    assert advice["state"] == state
    assert advice["stop"] == ("could stop" in advice["text"]) == (state == "settled")


def test_a_rare_class_that_vanishes_is_a_large_movement():
    assert stopping.movement(np.array([0] * 98 + [1, 1]), np.zeros(100, int)) > 0.5


def held_out(y, chance_of_1, infants):
    return Scored(y, np.column_stack([1 - chance_of_1, chance_of_1]), infants)


def test_hard_picks_do_not_hide_what_was_learnt():
    y = np.arange(200) % 2
    guesses = 0.5 + np.random.default_rng(0).normal(0, 0.03, 200)
    guesses[:24] = 0.05 + 0.9 * y[:24]
    scored = held_out(y, guesses, np.arange(200))
    assert scored.is_right.mean() < 0.6 and agreement_z(scored) > stopping.LEARNT_FROM


def test_many_clips_of_few_infants_are_little_evidence():
    infants = np.repeat(np.arange(4), 50)
    by_infant, by_clip = infants % 2, np.arange(200) % 2
    assert agreement_z(held_out(by_infant, 0.1 + 0.8 * by_infant, infants)) == pytest.approx(2)
    assert agreement_z(held_out(by_clip, 0.1 + 0.8 * by_clip, infants)) > 10
    assert agreement_z(held_out(by_clip, np.full(200, 0.5), infants)) == 0


def test_only_a_likeness_between_infants_counts():
    rng = np.random.default_rng(0)
    infants = rng.permutation(np.repeat(np.arange(40), 5))
    voices, y = rng.normal(size=(40, 16))[infants], infants % 2
    assert abs(likeness_z(voices, y, infants)) < 2
    assert likeness_z(voices + y[:, None], y, infants) > 5


def test_measuring_ends_with_an_interval_that_is_narrow_enough():
    def is_measuring(past, interval, **settings):
        score = {"balanced_accuracy": interval and 0.8, "interval": interval}
        return stopping.is_measuring(past, score, SelectionSettings(**settings))

    assert is_measuring(rounds(0.005), None) and is_measuring(rounds(0.005), [0.7, 0.9])
    assert not is_measuring(rounds(0.005), [0.7, 0.9], interval_width=0.25)
    assert not is_measuring(rounds(0.005), [0.7, 0.9], test_share=0)
    assert not is_measuring(rounds(0.08), [0.7, 0.9])
    assert not is_measuring(rounds(0.005, z=0), [0.7, 0.9])


def test_a_settled_project_spends_its_batches_on_test_clips_in_their_fixed_order(
    project, manifest, monkeypatch
):
    # The tiny random encoder neither settles nor learns much.
    monkeypatch.setattr(stopping, "SETTLED_BELOW", 1)
    monkeypatch.setattr(runner, "above_chance", lambda *_, **__: 9.0)
    team = simulated_team(project, manifest)
    while project.status()["advice"]["state"] != "measuring":
        assert project.round(team)["queued"]["test"] == 2
    assert not project.status()["advice"]["stop"]
    queued = project.round(team)["queued"]
    assert (queued["test"], queued["train"]) == (8, 2)
    asked = {task.subject for task in project.store.tasks.all() if task.purpose == "test"}
    test = project.corpus()[project.corpus().is_test]
    assert asked == {test.subject(row) for row in range(len(asked))}

    content = Project(project.folder, overrides=["selection.interval_width=1"])
    assert content.round(team)["queued"]["test"] == 0
    assert content.status()["advice"]["stop"]


def test_labels_that_the_audio_does_not_predict_are_called_unlearnt(project, cli, monkeypatch):
    monkeypatch.setattr(stopping, "SETTLED_BELOW", 1)
    project = Project(project.folder, overrides=["selection.batch=30"])
    team = SimulatedTeam(project.store, lambda subject: int(subject.recording, 16) % 3)
    for _ in range(5):
        project.round(team)
        assert not project.status()["advice"]["stop"]
    said = cli("status", "--target", "0.9", "-p", project.folder)
    assert "Nothing has been learnt" in said and "out of reach" in said
