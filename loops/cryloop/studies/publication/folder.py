"""The files that `evaluate` writes, in place of any that it wrote there before."""

import base64
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import numpy as np

from cryloop.report import charts
from cryloop.report.messages import NOT_A_DEVICE
from cryloop.rounds.runner import versions
from cryloop.studies.publication.figures import figures
from cryloop.studies.publication.methods import FOR_THE_AUTHORS, methods
from cryloop.studies.publication.tables import notes, scores_table, tables
from cryloop.studies.results import Evaluation
from cryloop.studies.runs import Run
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import write_table

PAGE = "evaluation.html"
_FORMATS = ("png", "svg", "pdf")
_PRINT_DPI = 300
_OWN_FILE = re.compile(
    r"evaluation\.(json|html)|evaluation-(table\.csv|methods\.txt)"
    r"|predictions-.+-(infant|segment)\.csv"
    r"|(scores|(roc|confusion|calibration|subgroups)-.+-(infant|segment))\.(png|svg|pdf)"
)


def write_results(
    out: Path, result: Evaluation, runs: Mapping[str, Mapping[str, Run]]
) -> dict[str, bytes]:
    """Writes all results to `out`, and returns the PNG figures that W&B may have, by name.

    `runs` holds each preset's run under each protocol.
    """
    settings = {name: next(iter(own.values())).settings for name, own in runs.items()}
    for path in out.iterdir():
        if _OWN_FILE.fullmatch(path.name) and path.is_file():
            path.unlink()

    items = methods(result, settings, versions())
    paragraph = " ".join(item.text for item in items)
    record = {
        **result,
        "methods": paragraph,
        "seed": next(iter(settings.values())).seed,
        "versions": versions(),
        "settings": {name: own.model_dump(mode="json") for name, own in settings.items()},
    }
    (out / "evaluation.json").write_text(json.dumps(record, indent=1))
    wrapped = textwrap.fill(paragraph, 100, break_on_hyphens=False, break_long_words=False)
    (out / "evaluation-methods.txt").write_text(wrapped + "\n", "utf-8")
    _, header, rows = scores_table(result)
    write_table(out / "evaluation-table.csv", header, rows)
    for name, by_protocol in runs.items():
        for protocol, run in by_protocol.items():
            _write_predictions(out / f"predictions-{name}-{protocol}.csv", run)

    shown, pictures = [], {}
    for name, figure in figures(result).items():
        files = {form: charts.render(figure.draw, form, _PRINT_DPI) for form in _FORMATS}
        for form, content in files.items():
            (out / f"{name}.{form}").write_bytes(content)
        shown.append((name, figure.caption, base64.b64encode(files["svg"]).decode()))
        if not name.startswith("subgroups-"):  # a column's values may name a site or a person
            pictures[name] = files["png"]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True
    )
    page = pages.get_template("page.html").render(
        classes=result["classes"],
        today=f"{datetime.now(UTC):%Y-%m-%d}",
        notice=NOT_A_DEVICE,
        tables=tables(result),
        notes=notes(result),
        figures=shown,
        paragraph=paragraph,
        items=items,
        for_the_authors=FOR_THE_AUTHORS,
    )
    (out / PAGE).write_text(page, "utf-8")
    return pictures


def _write_predictions(path: Path, run: Run) -> None:
    """Writes a row for each tested clip in each repeat."""
    study = run.study
    corpus, classes = study.labelled.corpus, study.classes

    def rows() -> Iterator[tuple[object, ...]]:
        for number, repeat in enumerate(run.repeats):
            for row in np.flatnonzero(repeat.tested):
                yield (
                    str(corpus.recording(row).path),
                    *(corpus.clips[row][edge] / RATE for edge in ("start", "stop")),
                    study.infant_names[row],
                    repeat.folds[row],
                    classes[study.labelled.y[row]],
                    classes[repeat.proba[row].argmax()],
                    *repeat.proba[row].round(6),
                    number,
                )

    header = ["path", "start", "end", "infant", "fold", "label", "predicted"]
    write_table(path, [*header, *(f"p_{name}" for name in classes), "repeat"], rows())
