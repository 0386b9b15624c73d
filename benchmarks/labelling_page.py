"""cryloop's labelling page beside Label Studio's stock page, for docs/annotators.md.

    python benchmarks/labelling_page.py [ANSWERS]

Each page gets a server of its own with the same real cries, and a script that listens to each clip
for a second and answers it. On the stock page the script presses Space the moment that the next
clip can play, so no human reaction time is counted against it.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from cryloop import Project
from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.payloads import queue_link
from cryloop_labeling.studio.server import Server
from cryloop_platform.config.settings import StudioSettings
from cryloop_platform.io.tables import read_table, write_table
from cryloop_platform.store.records import Subject, Task
from shared import data, print_table

LISTEN_MS = 1000
WARM_UP = 2  # answers that are not counted

# Notes when each key is pressed, and when each sound begins by the clock of whatever plays it.
PROBE = """
window.keys = [];
window.sounds = [];
addEventListener("keydown", (event) => event.key !== "Control" && keys.push(event.timeStamp), true);
function noteStart(secondsPlayed) {
    if (secondsPlayed() > 0) sounds.push(performance.now() - 1000 * secondsPlayed());
    else setTimeout(noteStart, 1, secondsPlayed);
}
const { start } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.start = function (...options) {
    const from = this.context.currentTime;
    start.apply(this, options);
    noteStart(() => this.context.currentTime - from);
};
const { play } = HTMLMediaElement.prototype;
HTMLMediaElement.prototype.play = function () {
    noteStart(() => this.currentTime);
    return play.call(this);
};
"""
PRESS_SPACE_WHEN_READY = """
let played;
setInterval(() => {
    const editor = window.Htx, task = editor?.task?.id;
    const player = editor?.annotationStore.selected?.objects.find(({ type }) => type === "audio");
    if (task === played || !player?._ws?.loaded || editor.isLoading) return;
    played = task;
    const space = { key: " ", code: "Space", keyCode: 32, bubbles: true };
    document.body.dispatchEvent(new KeyboardEvent("keydown", space));
    document.body.dispatchEvent(new KeyboardEvent("keyup", space));
}, 4);
"""
HEAR_NEXT_SOUND = """async ([count, listenMs]) => {
    const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    for (let tries = 0; sounds.length <= count; tries++) {
        if (tries > 3000) throw new Error("The clip never played.");
        await pause(20);
    }
    await pause(listenMs);
}"""


def project_of_cries(folder: Path, count: int) -> Project:
    """A project with one task for each of the first `count` real cries."""
    rows = [row.cells for row in read_table(data() / "cries/manifest.csv", "path")][:count]
    cries = [(str(data() / "cries" / row["path"]), row["infant"]) for row in rows]
    write_table(folder / "cries.csv", ("path", "infant"), cries)
    project = Project.init(folder / "project", ["cry", "not_cry"])
    project.ingest(folder / "cries.csv")
    project.store.tasks.save(
        Task(Subject(recording.infant, recording.hash, 0, recording.samples), "train", round=0)
        for recording in project.store.recordings.all().values()
    )
    return project


def open_page(browser: Browser, server: Server, link: str, is_stock: bool) -> Page:
    """Logs in, and opens the first task."""
    login = json.loads(server.access.login_file.read_text())
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(f"{server.access.url}/user/login/?next=/health/")
    page.fill("[name=email]", login["username"])
    page.fill("[name=password]", login["password"])
    page.click("button[type=submit]")
    page.wait_for_url("**/health/")
    page.add_init_script(PROBE + (PRESS_SPACE_WHEN_READY if is_stock else ""))
    page.goto(link)
    if is_stock:
        page.get_by_role("button", name="Label all tasks").click()
    else:
        page.locator("#plots").click()  # the browser's leave to make sound
    return page


def answer_clips(page: Page, keys: list[str], count: int) -> tuple[float, list[float]]:
    """Returns the keystrokes an answer, and each wait in ms from its last key to the next sound."""
    page.evaluate(HEAR_NEXT_SOUND, [0, LISTEN_MS])
    keys_before = page.evaluate("keys.length")
    waits = []
    for _ in range(count):
        pressed, heard = page.evaluate("[keys.length, sounds.length]")
        for key in keys:
            page.keyboard.press(key)
        page.evaluate(HEAR_NEXT_SOUND, [heard, LISTEN_MS])
        waits.append(page.evaluate(f"sounds[{heard}] - keys[{pressed + len(keys) - 1}]"))
    return (page.evaluate("keys.length") - keys_before) / count, waits


def measure(browser: Browser, answers: int, is_stock: bool) -> tuple[float, list[float]]:
    """As `answer_clips`, on a new server, having checked that it stored every answer."""
    count = WARM_UP + answers
    with tempfile.TemporaryDirectory() as name:
        project = project_of_cries(Path(name), count + 5)
        server = Server(Path(name), StudioSettings(), share=None)
        if is_stock:
            server.command.append("--stock")
        try:
            server.ensure_running()
            client = Client(server.access)
            studio = StudioAnnotator(client, project.store, project.settings, "benchmark")
            studio.push(dict.fromkeys(project.store.tasks.all(), 1))
            link = queue_link(client, studio.projects()["main"]["id"])
            page = open_page(browser, server, link, is_stock)
            keys = ["1", "Control+Enter"] if is_stock else ["1"]
            keystrokes, waits = answer_clips(page, keys, count)
            assert [answer.class_id for answer in studio.pull()] == [0] * count
            page.close()
        finally:
            server.stop()
    return keystrokes, waits[WARM_UP:]


if __name__ == "__main__":
    answers = int(sys.argv[1]) if sys.argv[1:] else 30
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        results = {
            "Label Studio's stock page": measure(browser, answers, is_stock=True),
            "cryloop's page": measure(browser, answers, is_stock=False),
        }
    print_table(
        ["Page", "Keystrokes an answer", "Median wait for the next sound", "90th percentile"],
        (
            [name, f"{keystrokes:g}", *(f"{ms:.0f} ms" for ms in np.percentile(waits, [50, 90]))]
            for name, (keystrokes, waits) in results.items()
        ),
    )
