"""`audit`, and what it prints."""

import functools
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cryloop.cli.options import (
    Column,
    Commands,
    Common,
    InfantFrom,
    Infants,
    LabelFrom,
    Tier,
    columns_of,
    table,
)
from cryloop.report.messages import counts, many
from cryloop_platform.config.defaults import AUDIT_COUNT

if TYPE_CHECKING:
    from cryloop.auditing.run import Audit

app = Commands()
_RECORDINGS_SHOWN = 3  # with each problem


@app.command()
def audit(
    common: Common,
    manifest: Annotated[
        Path | None,
        typer.Argument(
            help="A manifest with labels, or a folder with --infant-from and --label-from. "
            "Default: the project."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write all suspects as CSV, and the recordings beside."),
    ] = None,
    queue: Annotated[
        bool, typer.Option("--queue", help="Ask annotators about the worst suspects, blind.")
    ] = False,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, help="How many to show, and to queue.")
    ] = AUDIT_COUNT,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    column: Column = None,
    tier: Tier = None,
) -> None:
    """Find labels that look wrong, and silent, clipped and outlying recordings."""
    from cryloop.auditing.run import audit

    result = audit(
        manifest,
        out,
        queue=queue,
        count=count,
        infant_from=infant_from,
        label_from=label_from,
        infants=infants,
        columns=columns_of(column),
        tiers=tier or (),
        project=common.folder,
        preset=common.preset,
        overrides=common.overrides or (),
    )
    common.show(result, functools.partial(_audited, count=count, queue=queue))


def _audited(result: "Audit", count: int, queue: bool) -> str:
    lines = [*_labels(result, count), "", *_recordings(result), ""]
    if queue:
        lines.append(f"Queued {many(result['queued'], 'task')}, for `cryloop run` to serve.")
    if result["files"]:
        lines.append(f"Wrote {' and '.join(result['files'])}. No label was changed.")
    else:
        lines.append("No label was changed. --out FILE writes the whole lists.")
    return "\n".join(lines)


def _labels(result: "Audit", count: int) -> list[str]:
    suspects = result["suspects"]
    if not result["judged"]:
        lines = [
            "No label was judged. That takes labels of clips or infants, "
            "in two classes with two training infants each."
        ]
    else:
        likely = sum(suspect["score"] > 0.5 for suspect in suspects)
        lines = [
            f"Models of other infants disagree with {len(suspects):,} of "
            f"{many(result['judged'], 'label')}; {likely:,} have a score above 0.5."
        ]
        if not result["is_learnable"]:
            lines.append(
                "These models do no better than chance, so their doubts say little of any label."
            )
        if result["unjudged"]:
            lines.append(
                f"Not judged: {many(result['unjudged'], 'label')} in classes that only one "
                "infant has."
            )
    if result["test_labels"]:
        lines.append(
            f"Not judged: {many(result['test_labels'], 'label')} of test infants, "
            "since mending those that a model doubts would raise its score."
        )
    if suspects:
        header = ("score", "label", "suggested", "start", "end", "path")
        rows = [[dict(suspect)[name] for name in header] for suspect in suspects[:count]]
        lines.append(table(header, rows))
    return lines


def _recordings(result: "Audit") -> list[str]:
    if not result["recordings"]:
        return ["No recording is silent, clipped or outlying."]
    seen = Counter[str]()
    rows = []
    for recording in result["recordings"]:
        seen[recording["problem"]] += 1
        if seen[recording["problem"]] <= _RECORDINGS_SHOWN:
            rows.append((recording["problem"], recording["value"], recording["path"]))
    return [f"Recordings: {counts(seen)}. The worst:", table(("problem", "value", "path"), rows)]
