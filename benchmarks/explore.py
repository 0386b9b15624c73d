"""How quick `explore` is on 100,000 training clips, in Chromium. Prints a table of docs/explore.md.

python benchmarks/explore.py [FOLDER]      (needs 5 GiB of disk; FOLDER keeps the project)
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from cryloop import Project
from cryloop.demo import synthetic
from cryloop.rounds.runner import train
from cryloop_platform.io.audio import write_wav
from isolated import isolated
from scale import WINDOWS, fill
from shared import print_table

CLIPS = 140_000  # a quarter are of test infants
DRAWINGS = "Number(document.getElementById('map').dataset.drawings ?? 0)"
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def prepare(folder: Path) -> None:
    """Makes a trained project of made-up vectors, whose clips all have synthetic sound."""
    sound = folder / "night.wav"
    write_wav(str(sound), synthetic.sound("cry", np.random.default_rng(0), seconds=5 * WINDOWS))
    fill(folder / "ward", CLIPS, sound)
    hidden = sound.rename(folder / "hidden")  # or the round would find the same sound everywhere
    train(Project(folder / "ward"), self_train=1)
    hidden.rename(sound)


def processor_s() -> float:
    """Returns the processor time so far of this process, which serves, and of the browser's."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def timed_row(name: str, work: Callable[[], object]) -> list[str]:
    wall, processor = time.perf_counter(), processor_s()
    work()
    return [name, f"{time.perf_counter() - wall:.2f} s", f"{processor_s() - processor:.2f} s"]


def steps(page: Page) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields what a user does. Each step ends when its result is on the screen."""

    def drawn(work: Callable[[], object], view: str | None = None) -> Callable[[], None]:
        def step() -> None:
            before = page.evaluate(DRAWINGS)
            work()
            if view:
                page.wait_for_selector(f"body[data-view={view}]")
            page.wait_for_function(f"{DRAWINGS} > {before}", polling=20)
            page.evaluate(PAINTED)

        return step

    def open_view(view: str) -> None:
        page.click(f"nav [data-view={view}]")
        page.wait_for_selector(f"body[data-view={view}]")
        page.evaluate(PAINTED)

    def lasso() -> None:
        page.mouse.move(400, 150)
        page.mouse.down()
        for corner in ((700, 150), (700, 450), (400, 450)):
            page.mouse.move(*corner)
        page.mouse.up()

    def zoom() -> None:
        page.mouse.move(600, 300)
        page.mouse.wheel(0, -500)

    def play() -> None:
        page.locator("#clips .listen").nth(3).click()
        page.wait_for_selector("#playhead")

    yield "Colour the map by confidence", drawn(lambda: page.select_option("#colour", "confidence"))
    yield "List a kind of sound", drawn(page.locator(".group").nth(1).click)
    page.get_by_role("button", name="Lasso").click()
    yield "Lasso", drawn(lasso)
    yield "Zoom", drawn(zoom)
    yield "Play a clip", play
    page.keyboard.press(" ")
    yield "Find its like", drawn(lambda: page.keyboard.press("f"), "alike")
    for name, view in (
        ("Pseudo-labels", "pseudo"),
        ("Mistakes, the first time", "mistakes"),
        ("Suspect labels, the first time", "suspects"),
        ("An infant's timeline", "timeline"),
        ("Measures, the first time", "measures"),
    ):
        yield name, lambda view=view: open_view(view)


def rows(folder: Path) -> Iterator[list[str]]:
    project = Project(folder / "ward")
    (project.cache / "map.safetensors").unlink(missing_ok=True)
    for guesses in project.cache.glob("vectors/round-*/"):
        shutil.rmtree(guesses)
    clips = (~project.corpus().is_test).sum()
    yield timed_row(f"Start on {clips:,} clips, the first time", lambda: project.explore().close())
    yield timed_row("Start again", lambda: project.explore().close())
    with project.explore() as served, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(900_000)

        def load() -> None:
            page.goto(served.link)
            page.wait_for_function(f"{DRAWINGS} > 0 && document.body.dataset.view", polling=20)
            page.evaluate(PAINTED)

        def guessed() -> None:
            page.wait_for_selector("#colour option[value=guess]", state="attached")

        load()
        yield timed_row("A new round's guesses arrive, after the map", guessed)
        yield timed_row("Load the page", load)
        guessed()
        for name, step in steps(page):
            page.wait_for_timeout(3000)  # so that the last step's spectrograms count for none
            yield timed_row(name, step)


if __name__ == "__main__":
    with ExitStack() as stack:
        place = Path(
            sys.argv[1] if sys.argv[1:] else stack.enter_context(tempfile.TemporaryDirectory())
        )
        if not Project.exists(place / "ward"):
            place.mkdir(exist_ok=True)
            isolated(prepare, place.absolute())
        print_table(["Step", "Time", "Processor time"], rows(place))
