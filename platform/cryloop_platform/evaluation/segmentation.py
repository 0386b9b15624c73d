"""A frame classifier's score on test infants, beside the rules that need no labels."""

from typing import Any

import numpy as np

from cryloop_platform.evaluation import frames as framing
from cryloop_platform.evaluation.classification import MIN_INFANTS, Scored, score

PerClip = list[np.ndarray]


def score_frames(
    targets: PerClip, proba: PerClip, levels: PerClip, infants: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    """Over reviewed frames, for classes that five test infants have. `segments` holds frame and event F1."""
    unmarked = len(classes)
    common = [
        class_id
        for class_id in range(unmarked + 1)
        if len(
            {infant for infant, frames in zip(infants, targets, strict=True) if class_id in frames}
        )
        >= MIN_INFANTS
    ]
    if len(common) < 2:
        withheld = f"under {MIN_INFANTS} test infants have been reviewed"
        return {"balanced_accuracy": None, "scored": len(targets), "withheld": withheld}
    truth = np.concatenate(targets)
    kept = np.isin(truth, common)
    y, guessed = np.searchsorted(common, truth[kept]), np.vstack(proba)[kept]
    # A guess outside those classes is a miss, so it goes to whichever of them is wrong and likeliest.
    shown, is_outside = guessed[:, common], ~np.isin(guessed.argmax(1), common)
    shown[is_outside, y[is_outside]] = 0
    names = [[*classes, "unmarked"][class_id] for class_id in common]
    result = score(Scored(y, shown, np.repeat(infants, list(map(len, targets)))[kept]), names)

    main = int(np.bincount(truth[truth >= 0], minlength=unmarked)[:unmarked].argmax())
    markings = {
        "model": list(map(framing.smoothed_classes, proba)),
        "energy_rule": [np.where(framing.energy_rule(clip), main, unmarked) for clip in levels],
        "no_labels": [np.where(framing.loud_units(clip), main, unmarked) for clip in levels],
    }
    result["segments"] = {}
    for name, marking in markings.items():
        counts = [
            framing.agreement(true, found, unmarked)
            for true, found in zip(targets, marking, strict=True)
        ]
        result["segments"][name] = framing.f1_scores(np.array(counts), infants)
    return result
