"""Each picture, from aggregates to PNG. None shows a single clip, so all may go to W&B."""

import functools
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cryloop_platform.data.levels import LEVELS
from cryloop_platform.store.results import Score

Record = Mapping[str, Any]
P = ParamSpec("P")
BLUE = "#0b62a4"
_ORANGE = "#d95f02"
GREY = "#777777"
_SIZE = (5, 3.9)  # inches; small, so that the text can be read on a phone
_DPI = 160
_TITLE_WIDTH = 48  # characters in a line of a title
_NAME_WIDTH = 22  # characters in a line of a class's name
_STAMPS = {"png": "Software", "svg": "Date", "pdf": "CreationDate"}  # left out of each form
_STYLE: Any = {
    "pdf.fonttype": 42,  # TrueType, since journals refuse matplotlib's usual Type 3 fonts
    "text.parse_math": False,  # a class may have a dollar sign in its name
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.titleweight": "bold",
    "figure.titlesize": 11,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def render(draw: Callable[[Axes], None], form: str = "png", dpi: int = _DPI) -> bytes:
    """Returns what `draw` puts on the axes, as a file in the form "png", "svg" or "pdf".

    The axes' title goes above the whole picture and the legend below it, where neither can be cut
    off or cover anything.
    """
    with matplotlib.rc_context(_STYLE):
        figure = Figure(_SIZE, dpi, layout="constrained")
        axes = figure.subplots()
        draw(axes)
        figure.suptitle(textwrap.fill(axes.get_title(), _TITLE_WIDTH), x=0.01, ha="left")
        axes.set_title("")
        _add_legend(figure, axes)
        figure.savefig(file := io.BytesIO(), format=form, metadata={_STAMPS[form]: None})
    return file.getvalue()


def picture(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, bytes]:
    """Turns a function that draws on axes into one that returns a PNG."""

    @functools.wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> bytes:
        return render(lambda axes: draw(axes, *args, **kwargs))

    return drawn


def _add_legend(figure: Figure, axes: Axes) -> None:
    """Names all that was drawn with a label, below the axes, and makes room for that."""
    handles, names = axes.get_legend_handles_labels()
    if not names:
        return
    names = [textwrap.fill(name, 2 * _NAME_WIDTH + 10) for name in names]
    columns = 2 if max(map(len, names)) <= _NAME_WIDTH + 5 else 1
    figure.legend(handles, names, loc="outside lower center", ncols=columns)
    _make_room(figure, len(names) // columns - 3)


def _make_room(figure: Figure, lines: int) -> None:
    """Makes a picture taller by that many lines of text."""
    figure.set_figheight(figure.get_figheight() + 0.22 * max(lines, 0))


def _unit(score: Record) -> str:
    return score.get("unit", "clip")


@picture
def learning_curve(
    axes: Axes, rounds: Sequence[Record], bygone: Sequence[Record], cost: str, title: str, unit: str
) -> None:
    """Draws the score of `rounds` against their key `cost`, which is measured in `unit`.

    The models of `bygone` rounds are gone, so they are shown with the score of their day.
    """
    spent = [record[cost] for record in rounds]
    scores = [record["score"] for record in rounds]
    low, high = np.array([score["interval"] for score in scores]).T
    axes.fill_between(
        spent, low, high, color=BLUE, alpha=0.15, linewidth=0, label="95% interval over infants"
    )
    axes.plot(
        spent,
        [score["balanced_accuracy"] for score in scores],
        "o-",
        color=BLUE,
        markersize=4,
        label="on today's test labels",
    )
    if bygone:
        then = np.array(
            [(record[cost], record["score_then"]["balanced_accuracy"]) for record in bygone]
        )
        axes.scatter(
            then[:, 0],
            then[:, 1],
            5,
            GREY,
            linewidths=0,
            label="other rounds, on the test labels of their day",
        )
    if len(set(spent)) == 1:
        axes.vlines(spent, low, high, BLUE)
    axes.axhline(
        scores[-1]["majority_baseline"]["balanced_accuracy"],
        color=GREY,
        linestyle=":",
        label="majority baseline",
    )
    axes.set(
        title=title,
        xlabel=unit,
        ylabel=f"balanced accuracy by {_unit(scores[-1])}",
        ylim=(None, 1.01),
        xlim=(0, None),
    )
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


@picture
def recall(axes: Axes, score: Score) -> None:
    """Draws each class's recall as a bar."""
    names = [
        textwrap.fill(f"{name} ({score['infants'][name]} infants)", _NAME_WIDTH)
        for name in score["recall"]
    ]
    _make_room(cast(Figure, axes.figure), 2 * len(names) - 16)
    axes.bar_label(
        axes.barh(names, list(score["recall"].values()), 0.6, color=BLUE), fmt="%.2f", padding=3
    )
    axes.set(title=f"Recall, counting {_unit(score)}s", xlim=(0, 1.1), xticks=np.linspace(0, 1, 6))
    axes.invert_yaxis()


def draw_confusion(axes: Axes, score: Score) -> None:
    """Draws the confusion matrix, shaded by the share of each label."""
    counts = np.array(score["confusion"])
    names = [textwrap.fill(name, _NAME_WIDTH) for name in score["recall"]]
    guesses = [*names, "another class"][: counts.shape[1]]
    is_crowded = len(guesses) * max(map(len, guesses)) > 40
    shares = counts / counts.sum(1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts if len(names) <= 20 else counts[:0]):
        axes.text(
            column,
            row,
            f"{count:.1f}".removesuffix(".0"),  # a mean over repeats may have a decimal
            fontsize=min(10, 200 / len(guesses) / len(f"{counts.max():.0f}") * 1.3),
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.5 else "black",
        )
    axes.set_xticks(
        range(len(guesses)),
        guesses,
        rotation=40 if is_crowded else 0,
        ha="right" if is_crowded else "center",
    )
    axes.set_yticks(range(len(names)), names)
    title = f"Confusion matrix, counting {_unit(score)}s"
    axes.set(title=title, xlabel="predicted", ylabel="label")


def draw_calibration(axes: Axes, score: Score) -> None:
    """Draws how often guesses were right against how confident they were."""
    bins = score["calibration"]
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="perfect")
    axes.scatter(
        bins["confidence"],
        bins["accuracy"],
        15 + 300 * np.array(bins["count"]) / sum(bins["count"]),
        BLUE,
        label=f"area shows the {_unit(score)}s",
    )
    axes.set(
        title=f"Calibration (mean gap {bins['error']:.3f})",
        xlabel="confidence",
        ylabel="share that was right",
    )


confusion = picture(draw_confusion)
calibration = picture(draw_calibration)


@picture
def pseudo_labels(axes: Axes, rounds: Sequence[Record], unit: str) -> None:
    """Draws the pseudo-labels that each round accepted, counted in `unit`, stacked by class."""
    numbers = np.array([record["round"] for record in rounds])
    edges = np.arange(numbers[0], numbers[-1] + 2) - 0.5
    below = np.zeros(len(edges) - 1)
    names = dict.fromkeys(name for record in rounds for name in record["pseudo"]["accepted"])
    axes.set_prop_cycle(color=matplotlib.color_sequences["tab10" if len(names) <= 10 else "tab20"])
    for name in names:
        counts = np.zeros(len(below))
        counts[numbers - numbers[0]] = [
            record["pseudo"]["accepted"].get(name, 0) for record in rounds
        ]
        if counts.any():
            axes.stairs(below + counts, edges, baseline=below, fill=True, label=name.lstrip("_"))
        below = below + counts
    axes.set(title="Pseudo-labels accepted", xlabel="round", ylabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@picture
def confidence(axes: Axes, counts: Sequence[int]) -> None:
    """Draws the histogram of the model's confidence on the pool."""
    axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True, color=BLUE)
    axes.set(
        title="Confidence on the pool, last round", xlabel="calibrated confidence", ylabel="clips"
    )


@picture
def pool_map(
    axes: Axes, places: np.ndarray, is_labelled: np.ndarray, is_queued: np.ndarray
) -> None:
    """Draws the pool's `places` (clips, 2) as counts on a grid, which shows no single clip."""
    counts, across, up = np.histogram2d(places[:, 0], places[:, 1], bins=(30, 20))
    axes.pcolormesh(
        across,
        up,
        np.ma.masked_equal(counts.T, 0),
        cmap="Greys",
        vmin=-0.15 * counts.max(),
        vmax=1.6 * counts.max(),
    )
    for rows, colour, marker, name in (
        (is_labelled, BLUE, "o", "labelled"),
        (is_queued, _ORANGE, "x", "in the queue"),
    ):
        picked = np.histogram2d(places[rows, 0], places[rows, 1], bins=(across, up))[0]
        column, row = np.nonzero(picked)
        if len(row):
            axes.scatter(
                (across[column] + across[column + 1]) / 2,
                (up[row] + up[row + 1]) / 2,
                20 * np.sqrt(picked[column, row]),
                colour,
                marker=marker,
                label=name,
            )
    axes.set(
        title="Map of the pool (darker is denser)",
        xticks=[],
        yticks=[],
        xlabel="two main directions of the model's space",
    )


@picture
def paired_curves(axes: Axes, summary: Record, title: str) -> None:
    """Draws each arm of a simulation as its mean curve, with its interval over seeds."""
    strategies = list(dict.fromkeys(arm["strategy"] for arm in summary["arms"]))
    methods = sorted(
        dict.fromkeys(arm["pseudo"] for arm in summary["arms"]), key=lambda method: method == "none"
    )
    for arm in summary["arms"]:
        colour = GREY if arm["strategy"] == "random" else f"C{strategies.index(arm['strategy'])}"
        line = ["-", "--", "-.", ":"][methods.index(arm["pseudo"]) % 4]
        name = f"{arm['strategy']}, " + (
            "labels alone" if arm["pseudo"] == "none" else f"{arm['pseudo']} pseudo-labels"
        )
        axes.fill_between(
            summary["labels"], *arm["interval"], color=colour, alpha=0.12, linewidth=0
        )
        axes.plot(
            summary["labels"],
            arm["mean"],
            line,
            color=colour,
            marker="." if len(summary["labels"]) < 3 else "",
            label=name,
        )
    axes.axhline(summary["target"], color=_ORANGE, linewidth=0.8, label="target")
    cost = LEVELS[summary["level"]].cost_name
    measure = f"balanced accuracy by {_unit(summary)}"
    axes.set(title=title, xlabel=cost, ylabel=measure, xlim=(0, None))
