"""An evaluation's figures. Each names its unit, and can be told apart in black and white."""

import itertools
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from cryloop.report import charts
from cryloop.report.messages import many
from cryloop.studies.publication.tables import named_scores
from cryloop.studies.results import Evaluation, ProtocolScore
from cryloop_platform.store.results import Score

_LINES = ("-", "--", "-.")
_NAME_WIDTH = 24  # characters in a line of a row's name


class Figure(NamedTuple):
    """A figure that is ready to be drawn in any format."""

    draw: Callable[[Axes], None]
    caption: str


def figures(result: Evaluation) -> dict[str, Figure]:
    """Returns every figure for which there is a score, by the name of its file."""
    scores = [row for row in named_scores(result) if row[2]["balanced_accuracy"] is not None]
    if not scores:
        return {}
    positive, repeats = result["positive"], result["repeats"]
    pooled = f" The {repeats} repeats are pooled." if repeats > 1 else ""
    averaged = f" Counts are means of {repeats} repeats." if repeats > 1 else ""
    found = {
        "scores": Figure(
            partial(_forest, scores={name: score for name, _, score in scores}),
            "Each model's balanced accuracy.",
        )
    }
    for name, file, score in scores:
        found[f"roc-{file}"] = Figure(
            partial(_roc, score=score, positive=positive), f"ROC of {name}.{pooled}"
        )
        found[f"confusion-{file}"] = Figure(
            partial(charts.draw_confusion, score=score), f"Predictions of {name}.{averaged}"
        )
        draw = partial(_calibration, positive=positive) if positive else charts.draw_calibration
        found[f"calibration-{file}"] = Figure(
            partial(draw, score=score), f"Calibration of {name}.{pooled}"
        )
        subgroups: dict[str, Score] = {
            f"{column} {value}": group
            for column, groups in score["subgroups"].items()
            for value, group in groups.items()
            if group["balanced_accuracy"] is not None
        }
        if subgroups:
            found[f"subgroups-{file}"] = Figure(
                partial(_forest, scores={"all": score, **subgroups}), f"Subgroups of {name}."
            )
    return found


def _forest(axes: Axes, scores: Mapping[str, Score]) -> None:
    """Draws each named score as a point with its interval."""
    names = []
    for row, (name, score) in enumerate(scores.items()):
        low, high = score["interval"]
        axes.hlines(row, low, high, color=charts.BLUE)
        face = "white" if score.get("inflated") else charts.BLUE
        axes.plot(score["balanced_accuracy"] or 0, row, "o", color=charts.BLUE, mfc=face)
        names.append(f"{textwrap.fill(name, _NAME_WIDTH)}\n{many(score['scored'], score['unit'])}")
    lines = max(name.count("\n") + 1 for name in names)
    axes.get_figure(root=True).set_figheight(1.5 + len(names) * (0.1 + 0.17 * lines))  # type: ignore[union-attr]
    chances = {score["majority_baseline"]["balanced_accuracy"] for score in scores.values()}
    axes.vlines(list(chances), -0.5, len(names) - 0.5, charts.GREY, ":", label="chance")
    axes.set_yticks(range(len(names)), names)
    axes.set(
        title="Balanced accuracy, with 95% intervals", ylim=(len(names) - 0.5, -0.5), xlim=(0, 1.01)
    )


def _roc(axes: Axes, score: ProtocolScore, positive: str | None) -> None:
    """Draws the ROC curve of the positive class, or else of each, with the points in use."""
    curves = {name: curve for name, curve in score["roc"].items() if positive in (None, name)}
    for (name, curve), line in zip(curves.items(), itertools.cycle(_LINES)):
        label = f"{name} (AUC {curve['auc']:.3f})".lstrip("_")  # matplotlib hides such a label
        axes.plot(curve["false_positive"], curve["true_positive"], line, label=label)
    if positive:
        point = 1 - score["specificity"], score["sensitivity"]
        axes.plot(*point, "o", color="black", label="most probable class")
    if fixed := score.get("at_specificity"):
        point = 1 - fixed["specificity"], fixed["sensitivity"]
        label = f"set for {100 * fixed['target']:g}% specificity"
        axes.plot(*point, "s", color="black", mfc="white", label=label)
    axes.plot([0, 1], [0, 1], ":", color=charts.GREY, label="chance")
    axes.set(
        title=f"ROC, {many(score['scored'], score['unit'])}",
        xlabel="1 \N{MINUS SIGN} specificity",
        ylabel="sensitivity",
        aspect="equal",
    )


def _calibration(axes: Axes, score: ProtocolScore, positive: str) -> None:
    """Draws the share of the positive class against the probability that it was given."""
    bins = score["positive_calibration"]
    areas = 15 + 300 * np.array(bins["count"]) / sum(bins["count"])
    axes.plot([0, 1], [0, 1], ":", color=charts.GREY, label="perfect")
    label = f"area shows the {score['unit']}s"
    axes.scatter(bins["confidence"], bins["accuracy"], areas, charts.BLUE, label=label)
    axes.set(
        title=f"Calibration for {positive}, {many(score['scored'], score['unit'])}",
        xlabel="predicted probability",
        ylabel="observed share",
        aspect="equal",
    )
