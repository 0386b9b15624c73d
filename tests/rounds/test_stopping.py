"""The advice on when to stop labelling."""

import numpy as np

from cryloop.rounds import stopping


def test_advice_on_stopping():
    def rounds(movement, rare=10):
        return [
            {
                "labels": 10 * n,
                "labels_by_class": {"a": 40, "b": rare},
                "movement": movement if n > 1 else None,
            }
            for n in range(1, 6)
        ]

    assert stopping.advice(rounds(0.005))["stop"]
    assert not stopping.advice(rounds(0.08))["stop"]
    assert not stopping.advice(rounds(0.005)[:3])["stop"]
    assert not stopping.advice(rounds(0.005, rare=1))["stop"]
    assert not stopping.advice([])["stop"]
    assert (
        stopping.movement(np.array([0] * 98 + [1, 1]), np.zeros(100, int)) > 0.5
    )  # a rare class that vanishes
