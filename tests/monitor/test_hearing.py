"""Green means that it is hearing. Time is injected, so minutes of sound take a moment."""

import numpy as np
import pytest

from cryloop.monitor.reception import Reception
from tests.support.monitor import hum, room_in, wail


def warnings_over(deliveries, seconds):
    """Returns for each 0.1 s whether it warned, given the seconds of sound that arrive by tenth."""
    reception = Reception(0)
    warned = []
    for tenth in range(round(10 * seconds)):
        warned.append(reception.is_lost(tenth / 10) or reception.is_behind(tenth / 10))
        for _ in range(round(10 * deliveries(tenth))):
            reception.add(tenth / 10, 0.1)
    return np.array(warned)


def every(period_s, sound_s):
    return lambda tenth: sound_s if tenth % round(10 * period_s) == 0 else 0


def dropping(sent_s, dropped_s):
    return lambda tenth: 0.1 * (tenth % round(10 * (sent_s + dropped_s)) < round(10 * sent_s))


@pytest.mark.parametrize(
    ("deliveries", "within_s"),
    [
        (dropping(0.3, 1.7), 4),
        (dropping(1, 1), 7),
        (dropping(0.1, 0.1), 7),
        (dropping(4, 1), 20),
        (dropping(0.9, 0.1), 45),
        (every(0.8, 0.1), 4),
        (every(4, 2), 8),
        (every(8, 4), 13),
        (every(5, 4), 30),
    ],
)
def test_a_source_that_loses_sound_or_is_slow_warns_and_keeps_warning(deliveries, within_s):
    assert warnings_over(deliveries, 120)[10 * within_s :].all()


@pytest.mark.parametrize("burst_s", [0.1, 2, 4, 6, 10])
def test_bursts_that_lose_nothing_never_warn(burst_s):
    assert not warnings_over(every(burst_s, burst_s), 120).any()


def test_jitter_drift_and_the_odd_lost_packet_never_warn():
    late = {40 * n + n * 7 % 20 for n in range(40)}  # segments of 4 s, up to 2 s late
    assert not warnings_over(lambda tenth: 4 * (tenth in late), 150).any()
    assert not warnings_over(dropping(9.9, 0.1), 400).any()


def test_bursts_so_long_that_the_sound_is_old_warn():
    assert warnings_over(every(30, 30), 90).mean() > 0.5


def test_a_backlog_warns_until_it_has_been_delivered():
    def stalls_then_hurries(tenth):
        return 0 if 100 <= tenth < 300 else 0.2 if 300 <= tenth < 500 else 0.1

    warned = warnings_over(stalls_then_hurries, 60)
    assert not warned[:120].any() and warned[130:470].all() and not warned[500:].any()


@pytest.mark.parametrize(("burst_s", "within_s"), [(0.1, 9), (4, 22)])
def test_after_a_loss_it_turns_green_again(burst_s, within_s):
    steady = every(burst_s, burst_s)
    warned = warnings_over(lambda tenth: 0 if 200 < tenth < 400 else steady(tenth), 90)
    assert warned[300:470].all() and not warned[400 + 10 * within_s :].any()


def test_a_stuttering_source_is_amber_and_a_cry_in_it_is_still_red(room):
    assert room.state == "starting" and room.play(hum(3))[-1] == "calm"
    states = [state for _ in range(6) for state in room.wait(1.7) + room.play(hum(0.3))]
    assert set(states[len(states) // 3 :]) == {"patchy"}
    room.wait(1.7)
    assert room.play(wail(0.6))[-1] == "crying"
    assert room.wait(3)[-1] == "lost"
    assert room.play(hum(12))[-1] == "calm"


def test_lost_sound_that_was_filled_with_zeros_is_patchy_too(room):
    room.play(hum(10))
    chopped = hum(10) * (np.arange(160_000) % 16_000 < 4800)
    assert room.play(chopped)[-1] == "patchy" and set(room.play(chopped)) == {"patchy"}
    assert room.play(hum(10))[-1] == "calm"


def test_a_new_episode_never_shows_before_its_alarm(room, monkeypatch):
    room.play(hum(2))
    while_saving = []
    monkeypatch.setattr(
        room.identity.history, "save", lambda: while_saving.append(room.listener.state())
    )
    assert room.play(wail(0.5))[-1] == "crying"
    assert while_saving[0]["state"] == "calm" and not while_saving[0]["events"]


def test_a_source_that_never_sends_is_lost(room):
    assert room.wait(6)[-1] == "lost"


def test_a_model_that_cannot_keep_up_is_late_and_skips_to_the_present(room):
    room.play(hum(2))
    room.play(hum(30), is_scored=False)
    assert room.listener.score_next() and room.state == "late"
    assert room.play(hum(11))[-1] == "calm"


def test_a_model_that_hangs_is_late(room, monkeypatch):
    room.play(hum(2))
    states = []
    predict = room.listener.predictor.predict

    def hanging(waves):
        states.extend(room.play(hum(6), is_scored=False))
        return predict(waves)

    monkeypatch.setattr(room.listener.predictor, "predict", hanging)
    room.play(hum(0.5), is_scored=False)
    while not states:
        room.listener.score_next()
    assert states[0] == "calm" and states[-1] == "late"


def test_a_model_that_fails_is_never_green(room, monkeypatch):
    room.play(hum(2))
    with monkeypatch.context() as patch:
        patch.setattr(room.listener.predictor, "predict", lambda _: (np.full((1, 2), np.nan), [""]))
        assert room.play(hum(1))[-1] == "failed"
    assert room.play(hum(1))[-1] == "calm"


def test_a_hop_longer_than_the_window_leaves_no_sound_unheard(detector, tmp_path):
    with room_in(tmp_path, detector, overrides=["clips.hop_s=5"]) as room:
        assert "crying" in room.play(np.concatenate([hum(2), wail(1), hum(1)]))


@pytest.mark.parametrize(
    ("source", "delay_s", "burst_s"),
    [("mic", 0.8, 0.1), ("tcp://127.0.0.1:1", 2.5, 0.1), ("tcp://127.0.0.1:1", 4, 4)],
)
def test_talk_back_raises_no_alarm_and_is_not_collected(
    detector, tmp_path, source, delay_s, burst_s
):
    kept = []
    heard = np.concatenate([hum(4 + delay_s), wail(4), hum(16 - delay_s), wail(4)])
    bursts = iter(heard.reshape(-1, round(burst_s * 16_000)))
    with room_in(tmp_path, detector, source=source, on_window=lambda w, _: kept.append(w)) as room:

        def run(seconds):
            steps = range(round(seconds / burst_s))
            return [state for _ in steps for state in room.wait(burst_s) + room.burst(next(bursts))]

        run(4)
        with room.listener.talking():
            assert set(run(4)) == {"talking"}
        after = run(16)
        assert set(after) == {"talking", "calm"} and after[-1] == "calm"
        assert np.abs(kept).max() < 0.05 and not room.identity.history.events
        assert run(4)[-1] == "crying"
