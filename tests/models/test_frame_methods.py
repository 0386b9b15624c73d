"""The region level self-trains by the method that was named, or refuses it."""

import numpy as np
import pytest

from cryloop import UserError
from cryloop.models.registry import make_model
from cryloop_platform.config.loading import load_settings


def frame_model(method):
    return make_model(load_settings(overrides=["level=region", f"pseudo.method={method}"]), 1)


@pytest.mark.parametrize(
    ("method", "expected"),
    [("threshold", [[0, 0], [-1, -1]]), ("adaptive", [[0, -1], [1, -1]])],
)
def test_frames_are_accepted_by_the_named_rule(method, expected, monkeypatch):
    model = frame_model(method)
    proba = [np.array([[0.99, 0.01], [0.9, 0.1]]), np.array([[0.3, 0.7], [0.4, 0.6]])]
    monkeypatch.setattr(model, "frame_proba", lambda clips: proba)
    assert [frames.tolist() for frames in model._confident_frames(None)] == expected


def test_a_rule_for_whole_clips_is_refused():
    with pytest.raises(UserError, match="Choose from: default, none, threshold, adaptive"):
        frame_model("propagation").fit(None)
