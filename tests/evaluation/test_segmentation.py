"""The score of a frame classifier."""

import numpy as np

from cryloop_platform.evaluation.segmentation import score_frames


def test_a_guess_of_an_unscored_class_is_booked_to_no_other_class():
    classes = ["EXP", "INS", "cough"]
    truth, guessed = np.array([0, 0, 0, 1, 1, 3]), np.array([0, 0, 2, 1, 2, 3])
    proba = 0.05 + 0.8 * np.eye(4)[guessed]
    result = score_frames([truth] * 5, [proba] * 5, [np.zeros(6)] * 5, np.arange(5), classes)
    assert result["confusion"] == [[10, 0, 0, 5], [0, 5, 0, 5], [0, 0, 5, 0]]
    assert result["precision"] == {"EXP": 1, "INS": 1, "unmarked": 1}
    assert result["recall"] == {"EXP": 2 / 3, "INS": 1 / 2, "unmarked": 1}
    assert (result["unit"], result["left_out"]) == ("frame", ["cough"])
