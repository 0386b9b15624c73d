"""`measure`, and what it prints."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.options import Column, Commands, Common, InfantFrom, LabelFrom, columns_of, table
from cryloop.report import messages
from cryloop.report.messages import many
from cryloop_platform.config.defaults import PITCH_CEILING_HZ, PITCH_FLOOR_HZ

app = Commands()


@app.command()
def measure(
    common: Common,
    source: Annotated[
        Path | None,
        typer.Argument(help="An audio file, a folder or a manifest. Default: the project."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write CSV.")] = None,
    by: Annotated[str, typer.Option(metavar="clip|infant", help="What a row is about.")] = "clip",
    units: Annotated[
        bool,
        typer.Option("--units", help="Measure cry units: the spans given, or the loud stretches."),
    ] = False,
    pitch_floor: Annotated[
        float, typer.Option(metavar="HZ", help="The lowest pitch to search for.")
    ] = PITCH_FLOOR_HZ,
    pitch_ceiling: Annotated[
        float, typer.Option(metavar="HZ", help="The highest. The defaults suit newborns.")
    ] = PITCH_CEILING_HZ,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    column: Column = None,
) -> None:
    """Measure pitch, melody, harmonicity, jitter, shimmer, level and pauses."""
    from cryloop.measures.run import measure

    result = measure(
        source,
        out,
        by=by,
        units=units,
        pitch_floor=pitch_floor,
        pitch_ceiling=pitch_ceiling,
        infant_from=infant_from,
        label_from=label_from,
        columns=columns_of(column),
        project=common.folder,
        preset=common.preset,
        overrides=common.overrides or (),
    )
    rows = many(len(result["measures"]), "row")
    ending = f"Wrote {rows} to {out}." if out else f"--out FILE writes the {rows}."
    common.show(result, "\n".join([*_medians(result), ending, *messages.unread(result)]))


def _medians(result: dict[str, Any]) -> list[str]:
    """Returns a table with a column for each label, and what its figures are."""
    lines = []
    if labels := result["by_label"]:
        rows = [
            [f"{result['counted']}s" if name == "count" else name]
            + [_short(label[name]) for label in labels]
            for name in labels[0]
            if name != "label"
        ]
        lines.append(table(["", *(label["label"] or "no label" for label in labels)], rows))
        over = f"{result['measured']}s"
        if result["counted"] == "infant":
            over = f"infants, of each infant's median over its {over}"
        lines.append(f"Medians over {over}.")
    if any(row["split"] == "test" for row in result["measures"]):
        lines.append("Test infants are left out of the medians.")
    return lines


def _short(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value
