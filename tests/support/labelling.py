"""What an annotator does, in a browser or through Label Studio's API."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support.processes import CRYLOOP

_START = "00:00:00:000"
# The editor draws the next task while it still ignores Ctrl+Enter as a second press for the last one.
_IS_READY = """id => {
    const editor = window.Htx, answer = editor?.annotationStore.selected;
    return editor?.task?.id === id && !editor.isLoading && !editor.isSubmitting
        && answer?.objects.every(shown => shown.type !== "audio" || shown._ws?.loaded);
}"""


@contextmanager
def running(*words):
    """`cryloop run` as a user starts it. Yields the process and the addresses that it printed."""
    process = subprocess.Popen(
        [*CRYLOOP, "run", *map(str, words), "--json"], stdout=subprocess.PIPE, text=True
    )
    try:
        line = process.stdout.readline()
        assert line, "cryloop run ended before it had a queue"
        yield process, json.loads(line)
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
        try:
            process.communicate(timeout=90)
        finally:
            process.kill()


def new_page(browser):
    return browser.new_context(
        viewport={"width": 1280, "height": 720}, ignore_https_errors=True
    ).new_page()


def log_in(page, url, login_file):
    login = json.loads(Path(login_file).read_text())
    return _submit_form(page, f"{url}/user/login/", login["username"], login["password"])


def sign_up(page, invitation, email):
    return _submit_form(page, invitation, email, "a long test password")


def _submit_form(page, url, email, password):
    page.goto(url)
    page.fill("[name=email]", email)
    page.fill("[name=password]", password)
    for choice in page.locator("select").all():
        choice.select_option(index=1)
    page.click("button[type=submit]")
    page.wait_for_url(lambda address: "/user/" not in address)
    return page


def open_queue(page, address):
    with page.expect_response(lambda reply: "next_task" in reply.url) as served:
        page.goto(address)
    return shown(page, served.value.json())


def shown(page, task):
    """Waits until the task can be worked on."""
    if "data" in task:
        page.wait_for_function(_IS_READY, arg=task["id"])
    return task


def play(page, key, player=0):
    """Plays until that player's clock moves. Returns, for each player, whether it has played."""
    clocks = page.locator("[data-testid=timebox-current-time] input")
    page.keyboard.press(key)
    expect(clocks.nth(player)).not_to_have_value(_START, timeout=30_000)
    return [clock.input_value() != _START for clock in clocks.all()]


def submit(page, *keys):
    """Returns the next task, which has no 'data' when the queue is empty."""
    for key in keys:
        page.keyboard.press(key)
    with page.expect_response(lambda reply: "next_task" in reply.url) as served:
        page.keyboard.press("Control+Enter")
    return shown(page, served.value.json())


def screenshot(page, name):
    if folder := os.environ.get("CRYLOOP_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def annotate(client, task, choice, **fields):
    result = [
        {
            "from_name": "label",
            "to_name": "audio",
            "type": "choices",
            "value": {"choices": [choice]},
        }
    ]
    return client.sdk.annotations.create(
        task["id"], result=result if choice else [], lead_time=4, **fields
    )


def queued(studio, queue="main"):
    return studio.client.tasks(studio.projects()[queue]["id"])
