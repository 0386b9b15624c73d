"""The page in a phone-sized Chromium, served by the real server from a hand-fed listener."""

import datetime
import json
import re
import time

import numpy as np
import pytest

from tests.support.labelling import screenshot
from tests.support.monitor import COUNT_SOUNDS, PHONE, hum, page_of, room_in, wail
from tests.support.processes import free_port


class Phone:
    def __init__(self, context):
        self.page = context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.add_init_script(COUNT_SOUNDS)

    def open(self, address):
        self.page.goto(address)
        self.page.click("#arm")
        return self.page

    def shows(self, state, tone=None):
        self.page.locator(f"#panel[data-state={state}]").wait_for()
        self.page.evaluate("tones.length = 0")
        if tone:
            self.page.wait_for_function(f"tones.includes({tone})")
        screenshot(self.page, f"monitor-{state}")

    def is_quiet(self):
        self.page.evaluate("tones.length = 0")
        self.page.wait_for_timeout(1200)
        return self.page.evaluate("tones") == []


@pytest.fixture
def phone(module_browser):
    with module_browser.new_context(**PHONE) as context:
        made = Phone(context)
        yield made
    assert not made.errors


@pytest.mark.filterwarnings("ignore:invalid value")
def test_too_little_sound_is_amber_and_a_hush_counts_down_and_lasts(room, phone):
    with page_of(room) as address:
        page = phone.open(address)
        phone.shows("starting")
        room.play(hum(30) * np.repeat(np.float32([1, 3, 2, 5, 2, 1] * 5), 16_000))
        phone.shows("calm")
        assert page.title() == "No crying - Nursery"
        assert page.is_hidden("#look") and page.is_hidden("#talk")
        room.play(0 * hum(2))
        phone.shows("silent", 330)
        room.play(np.nan * hum(1))
        phone.shows("failed", 330)
        room.play(hum(2))
        room.play(hum(30), is_scored=False)
        room.listener.score_next()
        phone.shows("late", 330)
        room.play(hum(11))
        room.play(hum(1), pace=0.12)
        phone.shows("patchy", 330)
        page.click("#hush")
        page.locator("#hush", has_text=re.compile(r"5\d s left")).wait_for()
        room.play(wail(1))
        phone.shows("crying")
        screenshot(page, "monitor-hushed")
        assert phone.is_quiet()
        room.wait(4)
        phone.open(address)  # not even loading the page again ends it
        phone.shows("lost")
        assert phone.is_quiet() and "Hushed for" in page.inner_text("#armed")
        page.evaluate("{ const now = Date.now; Date.now = () => now() + 60_000 }")
        page.locator("#hush", has_text="Hush 1 min").wait_for()
        phone.shows("lost", 330)


def test_a_cry_while_the_phone_is_away_is_announced_and_a_new_token_is_named(
    room, phone, detector, tmp_path
):
    room.play(np.concatenate([wail(1), hum(12)]))  # before the first visit, so no news
    port = free_port()
    with page_of(room, port) as address:
        page = phone.open(address)
        phone.shows("calm")
    phone.shows("offline", 330)
    room.play(np.concatenate([wail(3), hum(12)]))
    with page_of(room, port):
        phone.shows("missed", 880)
        phone.open(address)
        phone.shows("missed")
        assert page.locator("#missed li").count() == 1
        page.click("#seen")
        phone.shows("calm")
        room.play(wail(1))
        phone.shows("crying", 880)
        room.play(hum(12))
        phone.shows("calm")  # this one was announced
    with room_in(tmp_path / "new", detector) as other, page_of(other, port):
        phone.shows("locked", 330)
        page.click("#unlock")
        page.fill("#token", "wrong")
        page.click("button")
        page.get_by_text("That token is wrong").wait_for()
        screenshot(page, "monitor-token")
        page.fill("#token", f" {other.identity.token} ")
        page.click("button")
        phone.shows("starting")


def test_news_that_reaches_the_phone_late_is_not_green(room, phone):
    room.play(hum(2))
    delay = [0]

    def relay(line):
        def forward(message):
            update = json.loads(message)
            line.send(json.dumps(update | {"clock": update["clock"] - delay[0]}))

        line.connect_to_server().on_message(forward)

    phone.page.route_web_socket("**/ws", relay)
    with page_of(room) as address:
        page = phone.open(address)
        phone.shows("calm")
        page.evaluate("tones.length = 0")
        delay[0] = 10
        page.wait_for_function("tones.includes(330)")


def test_two_monitors_work_in_one_browser_and_a_burst_is_played_whole(
    room, phone, detector, tmp_path
):
    second = Phone(phone.page.context)
    with (
        room_in(tmp_path / "other", detector) as other,
        page_of(room) as one,
        page_of(other) as two,
    ):
        phone.open(one)
        second.open(two)
        room.burst(hum(4))
        other.play(wail(2))
        page = phone.open(one.partition("?")[0])
        phone.shows("calm")
        second.shows("crying", 880)
        with page.expect_websocket(lambda line: "listen" in line.url) as opened:
            page.click("#listen")
        opened.value.wait_for_event("framereceived")
        for _ in range(3):
            assert set(room.wait(4) + room.burst(hum(4))) == {"calm"}
        page.wait_for_function("pieces.length === 120")
        starts, lengths = np.array(page.evaluate("pieces")).T
        assert lengths.sum() == pytest.approx(12) and (np.diff(starts) > 0.0999).all()


def test_the_history_gives_dates_and_crying_by_day_and_hour(room, phone):
    today = datetime.date.today()

    def at(days_ago, hour, minute=0):
        date = today - datetime.timedelta(days_ago)
        return time.mktime((date.year, date.month, date.day, hour, minute, 0, 0, 0, -1))

    history = room.identity.history
    for days_ago in (4, 3, 2, 1):
        history.note_listening(at(days_ago + 1, 19), at(days_ago, 9))
    episodes = [(at(14, 3, 21), 1875), (at(7, 3, 21), 7500), (at(4, 2), 45), (at(2, 4), 4500)]
    for started, seconds in [*episodes, (at(1, 2, 50), 1800), (at(1, 23, 55), 600)]:
        history.start_event(started, started + seconds, 0.9)
    room.play(hum(2))
    with page_of(room) as address:
        page = phone.open(address)
        page.locator("#history li").nth(5).wait_for()
        *_, week_ago, fortnight_ago = page.locator("#history li").all_inner_texts()
        for text, days_ago, length in ((week_ago, 7, "2 h 5 min"), (fortnight_ago, 14, "31 min")):
            date = today - datetime.timedelta(days_ago)
            assert f" {date.day} {date:%b}" in text and "3:21" in text and text.endswith(length)
        yesterday = page.locator("#days button").nth(5)
        assert yesterday.get_attribute("aria-label").endswith(": 35 min of crying")
        yesterday.click()
        page.locator("#hours .deaf").nth(9).wait_for()  # from 9 until 19
        page.wait_for_function("!document.querySelector('#hours .track').matches('.deaf')")
        hours = page.locator("#hours .track").evaluate_all("all => all.map(hour => hour.title)")
        assert [hour.lstrip("0") for hour in hours if ": 0 s" not in hour] == [
            "2:00: 10 min of crying",
            "3:00: 20 min of crying",
            "23:00: 5 min of crying",
        ]
        page.locator("#history").scroll_into_view_if_needed()
        screenshot(page, "monitor-history")
        page.click("#earlier-week")
        assert "2 h 5 min of crying" in page.inner_text("#day-summary")
        page.set_viewport_size({"width": 320, "height": 568})
        screenshot(page, "monitor-narrow")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
