"""cryloop's labelling page at the clip level, in Chromium on the real Label Studio."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from cryloop import Project
from cryloop_platform.io.audio import RATE, write_wav
from cryloop_platform.store.records import Task
from tests.support.audio import tone
from tests.support.labelling import (
    PHONE,
    new_annotator,
    new_page,
    open_queue,
    press,
    queue_address,
    queued,
    screenshot,
    shown,
    sign_up,
    stored_answers,
    ticket,
    wait_until_sent,
)
from tests.support.processes import wait_for
from tests.support.projects import write_manifest

# Notes each sound that the page starts, with its peak after the page's gain.
NOTE_SOUNDS = """
window.sounds = [];
const { connect, start } = AudioBufferSourceNode.prototype;
AudioBufferSourceNode.prototype.connect = function (target) {
    this.gain = target.gain.value;
    return connect.call(this, target);
};
AudioBufferSourceNode.prototype.start = function (when, from, seconds) {
    const peak = this.gain * this.buffer.getChannelData(0).reduce((a, b) => Math.max(a, b));
    sounds.push({ from, seconds, peak });
    start.call(this, when, from, seconds);
};
"""
# The height on the page of the brightest pixel in the middle of the spectrogram.
BRIGHTEST_Y = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(canvas.width / 2, 0, 1, canvas.height);
    const greens = data.filter((_, index) => index % 4 === 1);
    const row = greens.indexOf(Math.max(...greens));
    const { top, height } = canvas.getBoundingClientRect();
    return top + (height * (row + 0.5)) / canvas.height;
}"""


@pytest.fixture
def ward(project, connect):
    """A project whose first batch is queued, and its Label Studio."""
    project, studio = connect(project, 'descriptions.cry="<b>loud</b> & costs $audio"')
    project.round()
    return project, studio


def button(page, name):
    return page.get_by_role("button", name=name)


def test_three_people_at_once_get_the_picks_in_order_and_no_task_twice(ward, browser):
    project, studio = ward
    picks = project.store.tasks.all()
    # Reserve tasks reach Label Studio ahead of later rounds' picks, but must be served after them.
    reserve = [Task(task.subject, "reserve", round=1) for task in picks[:3]]
    later = [Task(task.subject, "train", round=2) for task in picks[3:6]]
    project.store.tasks.save([*reserve, *later])
    studio.push(dict.fromkeys([*picks, *reserve, *later], 1))
    order = [task.key for task in [*picks, *later, *reserve]]
    pages = [new_annotator(browser, studio) for _ in range(3)]
    older_link = f"{studio.client.access.url}/projects/{studio.projects()['main']['id']}/data"
    links = [queue_address(studio), queue_address(studio), f"{older_link}?labeling=1"]
    for page, link in zip(pages, links, strict=True):
        page.goto(link, wait_until="commit")

    served = [[] for _ in pages]
    while any(keys := [shown(page) for page in pages]):
        working = [
            (page, ticket(page), own, key)
            for page, own, key in zip(pages, served, keys, strict=True)
            if key
        ]
        for page, _, own, key in working:
            own.append(order.index(key))
            page.keyboard.press("1")
        for page, answered, _, _ in working:
            expect(page.locator("body")).not_to_have_attribute("data-ticket", answered)

    assert all(own == sorted(own) and len(own) >= 2 for own in served)
    assert sorted(place for own in served for place in own) == list(range(len(order)))
    assert [len(task["annotations"]) for task in queued(studio)] == [1] * len(order)
    for page, own in zip(pages, served, strict=True):
        expect(page.locator("#today")).to_have_text(str(len(own)))
    screenshot(pages[0], "empty")

    project.round()
    expect(pages[0].locator("body")).to_have_attribute("data-state", "task")
    assert shown(pages[0]) not in order


def test_only_a_clip_that_was_heard_takes_an_answer(ward, browser):
    project, studio = ward
    page = new_annotator(browser, studio)
    page.add_init_script(NOTE_SOUNDS)
    page.clock.install()
    with page.expect_response(lambda reply: reply.url.endswith("/next")) as served:
        first = open_queue(page, queue_address(studio))
    ahead = served.value.json()["tasks"][1]["ticket"]
    page.clock.pause_at(datetime.now() + timedelta(minutes=5))
    assert page.evaluate("sounds.length") == 1, "the clip plays as it appears"
    expect(button(page, "With context")).to_be_hidden()  # these clips are long enough without

    page.keyboard.down("1")
    wait_for(lambda: page.evaluate("sounds.length") == 2)
    assert ticket(page) == ahead
    page.clock.run_for(500)
    for key in ("2", "Control+Enter", "x", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text("not heard this clip")
    page.clock.resume()
    shown(page)
    page.keyboard.down("1")  # the first key is still held, and repeats
    for key in ("Control+Enter", "Enter", "Alt+2"):
        page.keyboard.press(key)
    page.keyboard.down("Enter")
    button(page, "babble").focus()
    page.keyboard.down("Enter")  # held on a button that has the focus

    wait_until_sent(page)
    assert ticket(page) == ahead
    assert {key: said.class_id for key, said in stored_answers(project, studio).items()} == {
        first: 0
    }


def test_going_back_corrects_an_answer_and_answers_a_skip(ward, browser):
    project, studio = ward
    page = new_annotator(browser, studio)
    first = open_queue(page, queue_address(studio))
    second = press(page, "1")
    third = press(page, "Control+Space")
    assert press(page, "Backspace") == second
    assert press(page, "3") == third
    wait_until_sent(page)

    page.reload()
    assert shown(page) == third
    assert [press(page, "Backspace") for _ in range(2)] == [second, first]
    expect(button(page, "1 cry")).to_have_attribute("aria-pressed", "true")
    screenshot(page, "correcting")
    assert press(page, "Escape") == third
    button(page, "My answers").click()
    expect(page.locator("#answers b")).to_have_text(["background", "cry"])
    screenshot(page, "my-answers")
    page.locator("#answers button").last.click()
    assert shown(page) == first and press(page, "2") == third

    wait_until_sent(page)
    expect(page.locator("#today")).to_have_text("2")
    answers = stored_answers(project, studio)
    assert (answers[first].class_id, answers[second].class_id) == (1, 2)
    assert sum(len(task["annotations"]) for task in queued(studio)) == 2
    assert project.status()["labels"] == {"cry": 0, "babble": 1, "background": 1}


def test_a_slip_is_corrected_at_once_but_an_earlier_answer_is_heard_first(ward, browser):
    project, studio = ward
    page = new_annotator(browser, studio)
    page.clock.install()
    first = open_queue(page, queue_address(studio))
    second = press(page, "1")
    page.clock.pause_at(datetime.now() + timedelta(minutes=5))
    for key in ("1", "Backspace", "2", "2", "Backspace", "Backspace", "3"):
        page.keyboard.press(key)
    page.clock.resume()
    wait_until_sent(page)
    answers = stored_answers(project, studio)
    assert {key: said.class_id for key, said in answers.items()} == {first: 0, second: 1}


def test_a_second_tab_does_not_ask_what_the_first_has_answered(ward, browser):
    project, studio = ward
    left = new_annotator(browser, studio)
    first = open_queue(left, queue_address(studio))
    used = left.context.new_page()
    assert open_queue(used, queue_address(studio)) == first
    second = press(used, "1")
    expect(left.get_by_text("You went on in another tab")).to_be_visible()
    screenshot(left, "another-tab")
    assert press(left, "2") == second
    assert stored_answers(project, studio)[first].class_id == 0


def test_changed_classes_arrive_with_the_next_task_and_stay_text(ward, browser, cli):
    project, studio = ward
    page = new_annotator(browser, studio)
    first = open_queue(page, queue_address(studio))
    expect(page.get_by_text("<b>loud</b> & costs $audio")).to_be_visible()
    press(page, "2")
    wait_until_sent(page)
    cli("classes", "rename", "babble", '<i>"coo"</i> & $5', "-p", project.folder)
    cli("classes", "add", "cough", "-p", project.folder)
    project.reload()
    project.round()

    press(page, "2")  # under the old name, which is still on screen
    expect(button(page, "4 cough")).to_be_visible()
    press(page, "4")
    wait_until_sent(page)
    assert [press(page, "Backspace") for _ in range(3)][-1] == first
    expect(button(page, '2 <i>"coo"</i> & $5')).to_have_attribute("aria-pressed", "true")
    stored_answers(project, studio)
    assert project.status()["labels"] == {
        "cry": 0,
        '<i>"coo"</i> & $5': 2,
        "background": 0,
        "cough": 1,
    }


def test_an_answer_in_a_class_that_was_just_removed_is_refused_and_asked_again(ward, browser, cli):
    project, studio = ward
    page = new_annotator(browser, studio)
    first = open_queue(page, queue_address(studio))
    cli("classes", "remove", "background", "-p", project.folder)
    project.reload()
    project.round()

    press(page, "3")
    expect(page.locator("#notice")).to_contain_text("Not saved. “background” is not one")
    expect(button(page, "background")).to_have_count(0)
    assert press(page, "1") == first


def test_answers_given_while_the_server_is_away_are_kept_and_sent(ward, browser, server):
    project, studio = ward
    page = new_annotator(browser, studio)
    sounds = []
    page.on("requestfinished", lambda request: "/sound/" in request.url and sounds.append(request))
    first = open_queue(page, queue_address(studio))
    wait_for(lambda: page.title() and len(sounds) == 2)  # the second is the one fetched ahead
    server.stop()
    second = press(page, "1")
    expect(page.locator("#trouble")).to_contain_text("keeps 1 answer")
    screenshot(page, "server-away")
    page.keyboard.press("2")
    expect(page.locator("#trouble")).to_contain_text("keeps 2 answers")
    page.close()

    server.ensure_running()
    page = page.context.new_page()
    third = open_queue(page, queue_address(studio))
    page.route("**/answers", lambda route: route.fulfill(status=200, body="<h1>Proxy login</h1>"))
    press(page, "3")
    expect(page.locator("#trouble")).to_contain_text("keeps 1 answer")
    page.unroute("**/answers")
    expect(page.locator("#trouble")).to_be_hidden()
    said = {key: answer.class_id for key, answer in stored_answers(project, studio).items()}
    assert said == {first: 0, second: 1, third: 2}


@pytest.mark.parametrize("is_older_task", [False, True])
def test_a_short_quiet_clip_is_raised_marked_in_its_context_and_drawn_at_its_pitch(
    tmp_path, quick, connect, browser, is_older_task
):
    hiss = np.random.default_rng(0).normal(0, 1e-4, 8 * RATE)
    write_wav(str(tmp_path / "a.wav"), tone(RATE, 8, hz=3000) / 100 + hiss)
    manifest = write_manifest(
        tmp_path / "m.csv", [("a.wav", "anna", 1, 1.5)], "path,infant,start,end"
    )
    project, studio = connect(Project.init(tmp_path / "p", ["high", "low"], overrides=quick))
    project.ingest(manifest)
    project.round()
    if is_older_task:
        (task,) = queued(studio)
        del task["data"]["clip_span_s"]
        studio.client.sdk.tasks.update(task["id"], data=task["data"])
    page = new_annotator(browser, studio)
    page.add_init_script(NOTE_SOUNDS)
    open_queue(page, queue_address(studio))
    page.keyboard.press("c")

    clip, context = page.evaluate("sounds")
    assert (clip["from"], clip["seconds"], context["from"], context["seconds"]) == (1, 0.5, 0, 3.5)
    assert 0.3 < clip["peak"] < 1
    track, mark = page.locator("#track").bounding_box(), page.locator("#clip").bounding_box()
    assert (mark["x"] - track["x"], mark["width"]) == pytest.approx(
        (track["width"] / 3.5, track["width"] / 7), abs=1
    )
    tick = page.get_by_text("3 kHz").bounding_box()
    assert page.locator("#spectrogram").evaluate(BRIGHTEST_Y) == pytest.approx(
        tick["y"] + tick["height"] / 2, abs=2
    )
    screenshot(page, "short-clip")


def test_a_phone_signs_up_and_answers_by_touch(ward, browser):
    project, studio = ward
    page = new_page(browser, PHONE)

    def expect_on_screen(*controls):
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        for control in controls:
            expect(control).to_be_in_viewport(ratio=1)

    for name, address in (
        ("login", queue_address(studio)),
        ("sign-up", studio.client.invitation()),
    ):
        page.goto(address)
        expect_on_screen(page.get_by_label("Email address"), page.get_by_role("button"))
        screenshot(page, f"phone-{name}")
    sign_up(page, studio.client.invitation(), "phone@example.org")
    first = open_queue(page, queue_address(studio))
    expect(button(page, "babble")).to_be_visible()
    expect_on_screen(*page.get_by_role("button").all(), page.locator("#spectrogram"))
    screenshot(page, "phone-clip")
    button(page, "babble").tap()
    expect(page.locator("#today")).to_have_text("1")
    assert stored_answers(project, studio)[first].class_id == 1
