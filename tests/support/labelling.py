"""What an annotator does, in a browser or through Label Studio's API."""

import json
import os
import secrets
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from cryloop_labeling.studio.payloads import queue_link
from tests.support.processes import CRYLOOP, wait_for

PATIENCE_MS = 120_000  # for any one step in a browser, on a loaded machine
LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
# The editor draws the next task while it still takes Ctrl+Enter for a second press on the last.
_STOCK_PAGE_IS_READY = """id => {
    const editor = window.Htx, answer = editor?.annotationStore.selected;
    return editor?.task?.id === id && !editor.isLoading && !editor.isSubmitting
        && answer?.objects.every(shown => shown.type !== "audio" || shown._ws?.loaded);
}"""

expect.set_options(timeout=PATIENCE_MS)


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


def new_page(browser, device=LAPTOP):
    """A page with cookies and storage of its own, as on another person's machine."""
    context = browser.new_context(**device, ignore_https_errors=True)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def log_in(page, url, login_file):
    login = json.loads(Path(login_file).read_text())
    return _submit_form(page, f"{url}/user/login/", login["username"], login["password"])


def sign_up(page, invitation, email):
    return _submit_form(page, invitation, email, "a long test password")


def _submit_form(page, url, email, password):
    page.goto(url)
    page.fill("[name=email]", email)
    page.fill("[name=password]", password)
    for choice in page.locator("select").all():  # the stock sign-up asks how one heard of it
        choice.select_option(index=1)
    page.click("button[type=submit]")
    page.wait_for_url(lambda address: "/user/" not in address)
    return page


def open_queue(page, address):
    """Opens cryloop's page. Returns what `shown` does."""
    page.goto(address)
    return shown(page)


def shown(page):
    """Waits until the page takes an answer. Returns the task's key, or None for an empty queue."""
    start = page.get_by_role("button", name="Press any key")
    is_ready = page.locator("body.heard, body[data-state=empty]")
    is_ready.or_(start).first.wait_for()
    if start.is_visible():
        page.keyboard.press("u")  # a key that does nothing else
    is_ready.wait_for()
    return ticket(page).partition("-")[0] or None


def ticket(page):
    """The name by which the page and the server know the task on screen."""
    return page.locator("body").get_attribute("data-ticket") or ""


def press(page, key):
    """Presses a key that leaves the task on screen. Returns what `shown` does."""
    left = ticket(page)
    page.keyboard.press(key)
    expect(page.locator("body")).not_to_have_attribute("data-ticket", left)
    return shown(page)


def wait_until_sent(page):
    """Waits until the browser keeps no answer that the server lacks."""
    is_kept = "Object.keys(localStorage).some(key => key.startsWith('cryloop answer'))"
    wait_for(lambda: not page.evaluate(is_kept))


def drag(page, start, end):
    """Drags the mouse over the sound, between two fractions of its length."""
    box = page.locator("#regions").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], middle, steps=3)
    page.mouse.up()


def open_stock_queue(page, table):
    """Opens Label Studio's own page from a project's table. Returns the task that it shows."""
    page.goto(table)
    with page.expect_response(lambda reply: "next_task" in reply.url) as served:
        page.get_by_role("button", name="Label all tasks").click()
    return _shown_on_stock_page(page, served.value.json())


def submit_on_stock_page(page, *keys):
    """Returns the next task, which has no 'data' when the queue is empty."""
    for key in keys:
        page.keyboard.press(key)
    with page.expect_response(lambda reply: "next_task" in reply.url) as served:
        page.keyboard.press("Control+Enter")
    return _shown_on_stock_page(page, served.value.json())


def _shown_on_stock_page(page, task):
    if "data" in task:
        page.wait_for_function(_STOCK_PAGE_IS_READY, arg=task["id"])
    return task


def screenshot(page, name):
    """Saves the page in light and dark, if the variable CRYLOOP_SCREENSHOTS names a folder."""
    if folder := os.environ.get("CRYLOOP_SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))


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


def queue_address(studio, queue="main"):
    """The link that `cryloop run` prints."""
    return queue_link(studio.client, studio.projects()[queue]["id"])


def new_annotator(browser, studio, device=LAPTOP):
    """The page of someone who has just signed up. It has asked for no task yet."""
    page = new_page(browser, device)
    invitation = f"{studio.client.invitation()}&next=/health/"
    return sign_up(page, invitation, f"{secrets.token_hex(4)}@example.org")


def stored_answers(project, studio):
    """Pulls, and returns the last answer to each task, by the task's key."""
    project.store.answers.record(studio.pull())
    return {answer.task: answer for answer in project.store.answers.all()}
