"""A frame classifier's score on test infants, beside the rules that need no labels."""

import numpy as np

from cryloop_platform.evaluation import frames as framing
from cryloop_platform.evaluation.classification import MIN_INFANTS, Scored, score
from cryloop_platform.store.results import Score

PerClip = list[np.ndarray]


def _common_classes(targets: PerClip, infants: np.ndarray, unmarked: int) -> list[int]:
    common = []
    for class_id in range(unmarked + 1):
        has_class = [class_id in frames for frames in targets]
        if len(np.unique(infants[np.array(has_class, bool)])) >= MIN_INFANTS:
            common.append(class_id)
    return common


def scored_frames(
    targets: PerClip, proba: PerClip, infants: np.ndarray, unmarked: int
) -> Scored | None:
    """Returns the reviewed frames of the classes that enough infants have, if two such exist.

    The arguments are those of `score_frames`, and `unmarked` is the number of classes.
    """
    common = _common_classes(targets, infants, unmarked)
    if len(common) < 2:
        return None
    truth = np.concatenate(targets)
    kept = np.isin(truth, common)
    y, guessed = np.searchsorted(common, truth[kept]), np.vstack(proba)[kept]
    shown = guessed[:, common]
    rare = [class_id for class_id in range(unmarked + 1) if class_id not in common]
    if rare:  # guesses of those are misses, and share a last column
        shown = np.column_stack([shown, guessed[:, rare].max(1)])
    infant_of_frame = np.repeat(infants, list(map(len, targets)))
    return Scored(y, shown, infant_of_frame[kept], "frame")


def score_frames(
    targets: PerClip, proba: PerClip, levels: PerClip, infants: np.ndarray, classes: list[str]
) -> Score:
    """Returns the score over reviewed frames, for the classes that enough test infants have.

    Args:
        targets: For each clip, the class of each frame (frames,).
        proba: For each clip, (frames, classes + 1). The last column is "unmarked".
        levels: For each clip, the level of each frame in dB, for the rules that need no labels.
        infants: (clips,), who made each.
        classes: The names of the classes.
    """
    unmarked = len(classes)
    scored = scored_frames(targets, proba, infants, unmarked)
    if not scored:
        withheld = f"under {MIN_INFANTS} test infants have been reviewed"
        return Score(unit="frame", scored=len(targets), balanced_accuracy=None, withheld=withheld)
    common = _common_classes(targets, infants, unmarked)
    result = score(scored, [[*classes, "unmarked"][class_id] for class_id in common])
    result["left_out"] = [name for class_id, name in enumerate(classes) if class_id not in common]
    truth = np.concatenate(targets)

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
