"""How many more labels a target takes."""

from cryloop.rounds.forecast import forecast


def curve(ceiling, halfway, width=0.06, labels=range(10, 70, 10)):
    scores = {count: 0.5 + (ceiling - 0.5) * count / (count + halfway) for count in labels}
    return {
        count: {
            "balanced_accuracy": score,
            "interval": [score - width / 2, score + width / 2],
            "majority_baseline": {"balanced_accuracy": 0.5},
        }
        for count, score in scores.items()
    }


def test_the_range_holds_the_labels_that_a_rising_curve_needs():
    low, high = forecast(curve(0.98, 30), 0.9).more_labels
    assert 0 < low < 150 - 60 < high


def test_a_curve_that_has_flattened_below_the_target_is_out_of_reach():
    assert forecast(curve(0.75, 3), 0.9).more_labels is None


def test_fewer_test_labels_give_a_wider_range():
    sure, unsure = (forecast(curve(0.98, 30, width), 0.87).more_labels for width in (0.03, 0.3))
    assert unsure[0] < sure[0] and sure[1] < unsure[1]
