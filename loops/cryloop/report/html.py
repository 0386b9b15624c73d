"""The report: one HTML file that needs nothing else."""

import base64
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from cryloop.report import charts
from cryloop.report.messages import NOT_A_DEVICE, counts, coverage, many, scored_by
from cryloop.report.progress import progress_of
from cryloop.report.publish import publish_rounds
from cryloop.report.status import status
from cryloop.rounds.experiments import method_name, model_name
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import settle
from cryloop_labeling.quality import team_report
from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write, check_output


def _write(out: Path, **content: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    pages.filters["png"] = lambda picture: (
        f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    )
    pages.filters["figure"] = lambda value, form=".3f": (
        "\N{EN DASH}" if value is None else format(value, form)
    )
    pages.globals.update(counts=counts, coverage=coverage, many=many, scored_by=scored_by)
    pages.globals.update(model_name=model_name, method_name=method_name)
    with atomic_write(out) as partial:
        page = pages.get_template("report.html").render(
            today=f"{datetime.now(UTC):%Y-%m-%d}", notice=NOT_A_DEVICE, **content
        )
        partial.touch(0o600)
        partial.write_text(page, "utf-8")


def _curves(summary: Mapping[str, Any]) -> bytes:
    return charts.paired_curves(
        summary, summary.get("title") or f"Simulated rounds, mean of {summary['seeds']} seeds"
    )


def project_report(workspace: Workspace, out: Path, simulation: Path | None) -> dict[str, Any]:
    """Writes the report to `out`, with the curves in the folder `simulation` if one is given.

    Returns the headline figures, the latest score and the advice on stopping.
    """
    check_output(out, rb"(?i)<!doctype html>")
    simulated: dict[str, Any] = {}
    if simulation:
        if not (simulation / "simulation.json").is_file():
            raise UserError(
                f"{simulation} holds no simulation. "
                "`cryloop simulate MANIFEST --out FOLDER` makes one."
            )
        summary = json.loads((simulation / "simulation.json").read_text())
        simulated = {"simulation": summary, "curves": _curves(summary)}
    with workspace.lock("report"):
        progress, state = progress_of(workspace), status(workspace)
    team = team_report(workspace.store, settle(workspace.store))
    score = state["score"]
    _write(
        out,
        title=workspace.folder.name,
        note=workspace.store.facts.note,
        progress=progress,
        status=state,
        score=score,
        team=team,
        **simulated,
    )
    publish_rounds(workspace, progress=progress)  # so that W&B shows what the report does
    if out != workspace.folder / "report.html":
        workspace.note_export(out)
    return {"report": str(out), **progress.figures, "score": score, "advice": state["advice"]}


def simulation_report(summary: Mapping[str, Any], out: Path) -> dict[str, bytes]:
    """Writes a simulation's curves.png and report.html to `out`, and returns the picture."""
    (out / "curves.png").write_bytes(curves := _curves(summary))
    _write(out / "report.html", title="Simulation", simulation=summary, curves=curves)
    return {"curves": curves}
