"""Regions as frames, and their scores."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from cryloop_platform.evaluation import frames
from cryloop_platform.store.records import Label, Region, Subject


def test_frames_outside_a_review_are_unknown_and_times_come_back():
    review = Label(Subject(1, "a", 3200, 6400), None, (Region(3840, 5120, 1),))
    painted = frames.painted([review], 2560, 14, classes=2)
    assert painted.tolist() == [-1, -1, 2, 2, 1, 1, 1, 1, 2, 2, 2, 2, -1, -1]
    assert frames.regions_of(painted, 2560, 2) == review.regions


def test_frame_and_event_f1():
    truth = np.array([0, 0, 0, 0, 1, 0, 0, 0, 1, 1, -1])
    found = np.array([0, 0, 0, 1, 1, 1, 1, 0, 0, 1, 0])
    scores = frames.f1_scores(np.array([frames.agreement(truth, found, unmarked=1)]), np.array([7]))
    assert (scores["frame_f1"], scores["event_f1"]) == (pytest.approx(2 * 4 / (7 + 5)), 0.5)


def test_frame_f1_is_scikit_learns_over_the_reviewed_frames():
    rng = np.random.default_rng(0)
    truth, found = rng.integers(-1, 3, (4, 50)), rng.integers(3, size=(4, 50))
    counts = [frames.agreement(*clip, unmarked=2) for clip in zip(truth, found, strict=True)]
    expected = f1_score(truth[truth >= 0], found[truth >= 0], labels=[0, 1], average="micro")
    assert frames.f1_scores(np.array(counts), np.arange(4))["frame_f1"] == pytest.approx(expected)
