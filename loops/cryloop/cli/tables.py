"""The results of `simulate` and `evaluate`, as tables for the terminal."""

from pathlib import Path
from typing import Any

from cryloop.cli.options import table


def simulated(result: dict[str, Any]) -> str:
    """Returns the text for a result of `simulate`: one row for each arm."""
    rows = [
        (
            arm["strategy"],
            arm["pseudo"],
            arm["mean"][-1],
            arm["area"],
            f"{arm['labels_to_target']:.0f}" if arm["labels_to_target"] else "not reached",
            _saving(arm),
        )
        for arm in result["arms"]
    ]
    header = (
        "strategy",
        "pseudo",
        f"at {result['labels'][-1]} labels",
        "area",
        f"labels to {result['target']:.3f}",
        "saving (95% over seeds)",
    )
    footer = (
        f"Balanced accuracy on unseen infants; {result['all_labels']:.3f} with all labels, "
        f"{result['chance']:.3f} by chance. See {Path(result['out'], 'report.html')}."
    )
    return f"{table(header, rows)}\n{footer}"


def _saving(arm: dict[str, Any]) -> str | None:
    if not arm["saving"]:
        return None
    bound = "over " if arm["saving_is_bound"] else ""
    low, high = arm["saving_interval"]
    return f"{bound}{arm['saving']:.1f}x ({low:.1f} to {high:.1f})"


def _score_row(names: tuple[str, ...], score: dict[str, Any]) -> tuple[Any, ...]:
    infants = "/".join(map(str, score["infants"].values()))
    if score["balanced_accuracy"] is None:
        return (*names, "too few infants", *[None] * 5, infants)
    means = [sum(score[name].values()) / len(score[name]) for name in ("precision", "f1")]
    baseline = score["majority_baseline"]["accuracy"]
    return (
        *names,
        score["balanced_accuracy"],
        "{:.3f} to {:.3f}".format(*score["interval"]),
        score["accuracy"],
        baseline,
        *means,
        infants,
    )


def evaluated(result: dict[str, Any]) -> str:
    """Returns the text for a result of `evaluate`: a table of scores, and notes below it."""
    rows, notes = [], []
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            split = "segment (inflated)" if score["inflated"] else result["hold_out"] or protocol
            rows += [
                _score_row((preset, split, unit), score[f"by_{unit[:-1]}"])
                for unit in ("clips", "infants")
            ]
            for column, groups in score["subgroups"].items():
                rows += [
                    _score_row((preset, split, f"{column}={value}"), group)
                    for value, group in groups.items()
                ]
            if "inflation" in score:
                notes.append(
                    f"{preset}: splitting by segment changes balanced accuracy by "
                    f"{score['inflation']:+.3f}, "
                    "since the model has then heard its test infants."
                )
            if top := sorted(score.get("importances", {}).items(), key=lambda item: -item[1])[:5]:
                notes.append(
                    f"{preset}: most important features: "
                    + ", ".join(f"{name} {share:.0%}" for name, share in top)
                )
    for row in result["comparisons"]:
        low, high = row["interval"]
        notes.append(
            f"{row['preset']} minus {row['against']}: {row['difference']:+.3f} "
            f"(95% interval {low:+.3f} to {high:+.3f})"
        )
    notes += [
        "Beware: "
        f"{column} alone predicts the label (balanced accuracy {score['balanced_accuracy']:.3f}), "
        "so a model may be learning it."
        for column, score in result["metadata_alone"].items()
        if score["predicts_label"]
    ]
    header = (
        "preset",
        "split by",
        "scored on",
        "balanced accuracy",
        "95% interval",
        "accuracy",
        "majority",
        "precision",
        "F1",
        "infants",
    )
    chance = 1 / len(result["classes"])
    classes = (
        f"Classes: {'/'.join(result['classes'])}. "
        f"Balanced accuracy is mean recall; chance is {chance:.3f}."
    )
    return "\n".join(
        [
            table(header, rows),
            classes,
            *notes,
            f"Pictures, folds and predictions are in {result['out']}.",
        ]
    )
