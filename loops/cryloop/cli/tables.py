"""The results of `simulate` and `evaluate`, as tables for the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cryloop.cli.options import table

if TYPE_CHECKING:
    from cryloop.studies.results import Evaluation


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
        f"Balanced accuracy by {result['unit']}, on unseen infants; "
        f"{result['all_labels']:.3f} with all labels, "
        f"{result['chance']:.3f} by chance. See {Path(result['out'], 'report.html')}."
    )
    return f"{table(header, rows)}\n{footer}"


def _saving(arm: dict[str, Any]) -> str | None:
    if not arm["saving"]:
        return None
    bound = "over " if arm["saving_is_bound"] else ""
    low, high = arm["saving_interval"]
    return f"{bound}{arm['saving']:.1f}x ({low:.1f} to {high:.1f})"


def evaluated(result: "Evaluation") -> str:
    """Returns the text for a result of `evaluate`: its tables, and notes below them."""
    from cryloop.studies.publication.folder import PAGE
    from cryloop.studies.publication.tables import notes, tables

    shown = [f"{title}\n{table(header, rows)}\n" for title, header, rows in tables(result)]
    where = f"See {Path(result['out'], PAGE)}. Figures and predictions are beside it."
    return "\n".join([*shown, *notes(result), where])
