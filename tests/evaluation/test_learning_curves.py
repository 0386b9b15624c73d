"""Figures that sum up a learning curve."""

import numpy as np
import pytest

from cryloop_platform.evaluation import learning_curves


def test_labels_to_target_and_area():
    labels = np.array([10, 20, 30])
    curve = np.array([0.5, 0.9, 0.7])
    assert [
        learning_curves.labels_to_target(labels, curve, target) for target in (0.4, 0.8, 0.95)
    ] == [
        10,
        pytest.approx(17.5),
        None,
    ]
    assert learning_curves.area(labels, curve) == pytest.approx(0.75)
