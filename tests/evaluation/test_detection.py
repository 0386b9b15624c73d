"""Episodes, false alarms and thresholds, from made-up probabilities."""

import numpy as np
import pytest

from cryloop_platform.evaluation.detection import (
    ScoredRecording,
    Window,
    detection,
    episodes,
    poisson_bound,
    threshold_for,
)


def windows(*probabilities, hop=5):
    return [Window(hop * n, hop * n + 5, p) for n, p in enumerate(probabilities)]


def test_episodes_do_not_flap():
    found = episodes(windows(0.4, 0.6, 0.1, 0.45, 0.9, 0.2, 0.1, 0.45, 0.7), 0.5)
    assert [(e.start_s, e.alert_s, e.end_s, e.peak) for e in found] == [
        (5, 10, 25, 0.9),
        (40, 45, 45, 0.7),
    ]
    assert len(episodes(windows(*[0.51, 0.3] * 30, hop=1), 0.5)) == 1


def test_false_alarms_are_counted_by_the_hour_without_the_target():
    night = [
        ScoredRecording(windows(*[0.0] * 357, 0.8, 0, 0), np.zeros(360)),
        ScoredRecording(windows(0.9, 0.2, 0, 0, 0, 0.6), np.array([1, 1, 0, 0, 0, 1.0])),
    ]
    found = detection(night, 0.7)
    assert (
        found["episodes"],
        found["episodes_caught"],
        found["false_alarms"],
        found["precision"],
        found["recall"],
    ) == (2, 1, 1, 0.5, pytest.approx(1 / 3))
    assert found["hours"] == pytest.approx(363 * 5 / 3600)
    assert 0.8 < threshold_for(night, 1) < 0.81 and threshold_for(night, 2) < 0.01
    assert poisson_bound(0, 1) == pytest.approx(2.996, abs=1e-3)


def test_an_alarm_that_never_ends_is_not_a_rare_one():
    unsure = windows(*np.random.default_rng(0).uniform(0.45, 0.55, 720))
    quiet_hour, after_a_cry = (
        ScoredRecording(unsure, np.zeros(720)),
        ScoredRecording(unsure, np.arange(720) < 12),
    )
    assert [detection([hour], 0.4)["false_alarms"] for hour in (quiet_hour, after_a_cry)] == [
        60,
        59,
    ]
    assert detection([ScoredRecording(unsure, np.arange(720) % 2)], 0.4)["false_alarms"] == 0
    assert not episodes(unsure, threshold_for([quiet_hour], 2))
