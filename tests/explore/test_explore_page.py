"""The page of `explore` in a browser."""

import math
import threading
from contextlib import contextmanager

from playwright.sync_api import expect

from cryloop import Project
from cryloop.live import loop
from cryloop_platform.ingest.sources import read_source
from tests.support.labelling import (
    new_annotator,
    new_page,
    open_queue,
    queue_address,
    queued,
    screenshot,
)
from tests.support.processes import wait_for
from tests.support.projects import training_rows, write_manifest

# Notes the length of each sound that the page starts.
NOTE_SOUNDS = """
window.played = [];
const { start } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function (...times) {
    played.push(this.buffer.duration);
    start.apply(this, times);
};
"""
MARKUP = "<img src=x onerror=document.title=1>"


@contextmanager
def exploring(project, browser):
    """Opens the page. It must raise no error, and ask no other server."""
    page = new_page(browser)
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    page.add_init_script(NOTE_SOUNDS)
    with project.explore() as served:
        page.goto(served.link)
        page.locator("body[data-view=kinds]").wait_for()
        yield page
        page.close()
    assert not errors
    assert all(address.startswith(served.url) for address in addresses)


@contextmanager
def running_beside(project):
    stop, is_ready = threading.Event(), threading.Event()
    thread = threading.Thread(
        target=lambda: project.reopen().run(on_ready=lambda _: is_ready.set(), stop=stop)
    )
    thread.start()
    try:
        assert is_ready.wait(240)
        yield
    finally:
        stop.set()
        thread.join()


def open_view(page, name):
    page.click(f"nav [data-view={name}]")
    page.locator(f"body[data-view={name}]").wait_for()


def listed_rows(page):
    return page.locator("#clips li").evaluate_all("items => items.map(li => +li.dataset.row)")


def test_a_mistake_is_played_and_its_like_reach_label_studio(
    data, tmp_path, quick, connect, browser, monkeypatch
):
    monkeypatch.setattr(loop, "PULL_ANYWAY_S", 2)
    cries = [row for row in read_source(data / "cries/manifest.csv")[0] if row.label][::12]
    rows = [(row.path, row.infant, row.label if at % 2 else "") for at, row in enumerate(cries)]
    project = Project.init(tmp_path / "ward", ["cry", "not_cry"], overrides=quick)
    project.ingest(write_manifest(tmp_path / "cries.csv", rows))
    project, studio = connect(project, "selection.batch=4")
    corpus = training_rows(project).corpus

    with running_beside(project), exploring(project, browser) as page:
        open_view(page, "mistakes")
        mistake = page.locator("#clips li").nth(1)
        expect(mistake).to_contain_text("held out:")
        mistake.locator(".listen").click()
        start, stop = corpus.subject(listed_rows(page)[1]).span
        (seconds,) = wait_for(lambda: page.evaluate("played"))
        assert math.isclose(seconds, (stop - start) / 16_000, abs_tol=1e-3)
        expect(page.locator("#facts")).to_contain_text("Level")
        expect(mistake.locator("canvas")).to_have_attribute("data-painted", "yes")
        screenshot(page, "explore-mistakes")

        page.get_by_role("button", name="Find its like").click()
        page.get_by_role("button", name="those worth queueing").click()
        earlier = project.store.tasks.all()
        asked = {task.subject for task in earlier}
        chosen = [row for row in listed_rows(page) if corpus.subject(row) not in asked][:3]
        for row in chosen:
            page.check(f"#clips li[data-row='{row}'] input")
        page.get_by_role("button", name="Queue 3 unlabelled clips").click()
        expect(page.locator("#notice")).to_contain_text("Queued 3 clips. Label Studio gets them")
        expect(page.locator(f"#clips li[data-row='{chosen[0]}']")).to_contain_text("queued")

        tasks = project.store.tasks.all()[len(earlier) :]
        assert [task.subject for task in tasks] == [corpus.subject(row) for row in chosen]
        keys = {task.key for task in tasks}
        wait_for(lambda: keys <= {task["data"]["task"] for task in queued(studio)})
        annotator = new_annotator(browser, studio)
        assert open_queue(annotator, queue_address(studio)) == tasks[0].key


def test_the_map_the_list_and_the_views_are_linked_and_text_stays_text(
    tmp_path, manifest, quick, browser
):
    project = Project.init(tmp_path / "ward", [MARKUP, "other"], overrides=quick)
    rows = [
        (row.path, MARKUP + row.infant, (MARKUP, "other", "")[at % 3], at, MARKUP)
        for at, row in enumerate(read_source(manifest)[0][:24])
    ]
    header = f"path,infant,label,age,{MARKUP}"
    project.ingest(write_manifest(tmp_path / "m.csv", rows, header), split="train")
    with exploring(project, browser) as page:
        page.select_option("#colour", "own:age")
        page.locator("#legend button").last.click()
        expect(page.locator("#list-title")).to_have_text("age, highest first")
        page.keyboard.press("ArrowDown")
        wait_for(lambda: page.evaluate("played"))

        clips = page.evaluate("import('/scripts/server.js').then(({ clips }) => clips)")
        page.get_by_role("button", name="Lasso").click()
        box = page.locator("#map").bounding_box()
        left, middle = box["x"] + 2, box["x"] + box["width"] / 2
        top, bottom = box["y"] + 2, box["y"] + box["height"] - 2
        page.mouse.move(left, top)
        page.mouse.down()
        for corner in ((middle, top), (middle, bottom), (left, bottom)):
            page.mouse.move(*corner, steps=3)
        page.mouse.up()
        expect(page.locator("#list-title")).to_have_text("Inside the lasso")
        assert listed_rows(page) == [row for row, x in enumerate(clips["x"]) if x < 0.5]

        page.get_by_role("button", name="Move").click()
        row = listed_rows(page)[-1]
        x, y = ((clips[axis][row] + 0.05) / 1.1 for axis in "xy")
        page.mouse.move(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"], steps=3)
        expect(page.locator("#tip")).to_contain_text(MARKUP)
        page.mouse.down()
        page.mouse.up()
        expect(page.locator("#stage")).to_have_attribute("data-row", str(row))

        page.keyboard.press("t")
        expect(page.locator(".recording")).to_have_count(4)
        assert row in listed_rows(page)
        open_view(page, "measures")
        expect(page.locator(".measure").first).to_contain_text(MARKUP)
        open_view(page, "pseudo")
        expect(page.locator("#about")).to_contain_text("no model yet")
        open_view(page, "suspects")
        assert page.title() == "Explore ward · cryloop" and not page.locator("img").count()
