"""The report at each level: what it says, and that it fits a phone and a printed page."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from cryloop import Project
from cryloop.report import charts
from cryloop.report.progress import progress_of
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.annotations.marks import Mark
from tests.support.labelling import new_page, screenshot
from tests.support.projects import write_manifest

PHONE = {"width": 360, "height": 740}
PAPER = {"width": 680, "height": 1000}  # A4 within its margins
# Elements whose content reaches past their right edge, or past their bottom too.
CUT_OFF = """(down) => [document.documentElement, ...document.querySelectorAll('.scrolls')].filter(
    (box) => box.scrollWidth > box.clientWidth
        || (down && box.className && box.scrollHeight > box.clientHeight + 1)
).length"""


def text_of(project):
    return " ".join(Path(project.report()["report"]).read_text().split())


def test_the_report_fits_a_phone_and_prints_whole(labelled_project, browser):
    project = labelled_project
    record = project.train()
    record |= {"name": "a_long_name_of_an_experiment" * 2, "heard_forgotten": True}
    for number in range(2, 41):
        project.store.rounds.save(record | {"round": number, "has_model": False})
    page = new_page(browser)
    page.goto(Path(project.report()["report"]).as_uri())
    page.set_viewport_size(PHONE)
    screenshot(page, "report-phone")
    assert page.evaluate(CUT_OFF, False) == 0
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF, True) == 0 and page.locator("tbody tr").count() == 40


def test_no_title_is_cut_and_no_legend_covers_a_curve(labelled_project, monkeypatch):
    record, drawn = labelled_project.train(), []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    charts.learning_curve([record], [], "labels", "What the labels bought, " * 4, "labels")
    record["pseudo"]["accepted"] = {f"a_long_name_of_class_{n}": 100 for n in range(13)}
    charts.pseudo_labels([record], "clips")
    for figure in drawn:
        figure.draw_without_rendering()
        (title,), (legend,), (axes,) = figure.texts, figure.legends, figure.axes
        for box in (title.get_window_extent(), legend.get_window_extent()):
            assert all(figure.bbox.contains(*corner) for corner in box.corners())
            assert not box.overlaps(axes.bbox)


def test_no_chart_or_table_is_drawn_without_data(project, manifest):
    assert "<img" not in text_of(project) and "<table" not in text_of(project)
    project.ingest(manifest)
    project.train()
    assert list(progress_of(project).pictures) == [
        "learning_curve",
        "recall",
        "confusion",
        "calibration",
    ]


def test_an_infant_report_counts_every_infant_who_was_looked_up(tmp_path, manifest, quick):
    rows = [row for row in read_source(manifest)[0] if row.label != "babble"]
    own = [
        (row.path, f"{row.infant}-{row.label}", row.label, "test" if n % 3 else "train")
        for n, row in enumerate({(row.infant, row.label): row for row in rows}.values())
    ]
    project = Project.init(tmp_path / "p", ["cry", "background"], "infant", overrides=quick)
    project.ingest(write_manifest(tmp_path / "m.csv", own, "path,infant,label,split"))
    low, high = project.train()["score"]["interval"]
    text = text_of(project)
    assert f"Infants looked up<b>{len(own)}</b>" in text and "accuracy by infant" in text
    assert high - low > 0.03


@pytest.mark.slow
def test_a_region_report_says_what_it_counts_and_covers(tmp_path, quick, cli, monkeypatch):
    rng, rows = np.random.default_rng(0), []
    for infant in range(9):
        wave = rng.normal(0, 0.002, 32_000)
        wave[8_000:20_000] += 0.3 * np.sin(np.arange(12_000) / (5 + infant / 4))
        audio.write_wav(str(path := tmp_path / f"{infant}.wav"), wave)
        annotations.write(path.with_suffix(".lab"), [Mark(0.5, 1.25, "EXP")], 2)
        rows.append((path, f"baby{infant}", "test" if infant < 6 else "train"))
    project = Project.init(tmp_path / "p", ["EXP", "INS", "cough"], "region", overrides=quick)
    project.ingest(write_manifest(tmp_path / "m.csv", rows, "path,infant,split"))
    project.train(0)
    project.forget("baby0")
    project.export_model(tmp_path / "model")
    monkeypatch.setattr("cryloop.rounds.history.load_model", lambda _: pytest.fail("scored twice"))
    card = (tmp_path / "model" / "README.md").read_text()
    for text in (text_of(project), cli("status", "-p", project.folder), card):
        assert "by frame" in text and "covers 1 of 3 classes" in text and "5 EXP" in text
