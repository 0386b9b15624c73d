import math

import pytest

from cryloop.models.student import may_self_train, try_student


class Toy:
    def __init__(self, held_out_loss):
        self.held_out_loss = held_out_loss
        self.weights = "teacher"

    def snapshot(self):
        weights = self.weights
        return lambda: setattr(self, "weights", weights)

    def train(self, loss):
        self.weights, self.held_out_loss = "student", loss


@pytest.mark.parametrize(
    ("method", "loss", "is_kept"),
    [
        ("default", 0.4, True),
        ("default", 0.5, False),
        ("default", 0.6, False),
        ("default", math.nan, False),
        ("threshold", 0.6, True),
    ],
)
def test_only_the_default_rejects_a_student_that_is_no_better(method, loss, is_kept):
    model = Toy(0.5)
    evidence = {"source": "labels", "count": 40, "infants": 9}
    verdict = try_student(model, method, lambda: model.train(loss), evidence)
    assert verdict["is_kept"] == is_kept
    assert verdict["evidence"] == (evidence if method == "default" else None)
    expected = ("student", loss) if is_kept else ("teacher", 0.5)
    assert (model.weights, model.held_out_loss) == expected


def test_the_default_trains_no_student_that_it_cannot_judge():
    assert may_self_train(Toy(0.5), "default") and may_self_train(Toy(math.inf), "adaptive")
    assert not may_self_train(Toy(math.inf), "default") and not may_self_train(Toy(0.5), "none")
