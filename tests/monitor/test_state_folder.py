"""The token and the history: kept between runs, and shared by monitors side by side."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import platformdirs
import pytest

from cryloop import UserError
from cryloop.monitor.audio_source import AudioSource
from cryloop.monitor.state_folder import claim, default_folder
from tests.support.monitor import hum, wail


def cry(identity, started):
    identity.history.start_event(started, started + 1, 0.6)
    identity.history.extend_event(started + 9, 0.9)


def starts(folder, name, source, port):
    with claim(folder, name, source, port) as identity:
        return [event.started for event in identity.history.events]


@pytest.mark.parametrize("sources", ["ab", "aa"])
def test_two_monitors_in_one_folder_keep_their_own_episodes(tmp_path, sources):
    first, second = sources
    with claim(tmp_path, None, first, 1) as one, claim(tmp_path, None, second, 2) as two:
        for identity, started in ((one, 10), (two, 20), (one, 30), (two, 30)):
            cry(identity, started)
    assert starts(tmp_path, None, second, 2) == [30, 20]
    assert starts(tmp_path, None, first, 1) == [30, 10]
    assert starts(tmp_path, None, "a third", 3) == []


def test_a_monitor_is_known_by_its_name_then_its_source_then_its_port(tmp_path):
    with claim(tmp_path, None, "a", 1) as identity:
        cry(identity, 10)
    assert starts(tmp_path, None, "a", 2) == starts(tmp_path, None, "b", 2) == [10]
    assert starts(tmp_path, "Cot", "b", 3) == starts(tmp_path, "Cot", "c", 4) == [10]
    assert starts(tmp_path, "Other cot", "c", 4) == starts(tmp_path, None, "d", 4) == []
    with claim(tmp_path, "Cot", "c", 4), pytest.raises(UserError, match="another --name"):
        starts(tmp_path, "Cot", "e", 5)
    assert AudioSource("rtsp://a:old@cam/1").key == AudioSource("rtsp://a:new@cam/1").key
    assert AudioSource("rtsp://cam/1").key != AudioSource("rtsp://cam/2").key


def test_a_name_typed_otherwise_keeps_its_history_or_is_told_where_that_is(tmp_path, capsys):
    with claim(tmp_path, "Room 1", "a", 1) as identity:
        cry(identity, 10)
    assert starts(tmp_path, " room  1", "a", 1) == starts(tmp_path, "Room 1", "a", 1) == [10]
    assert not capsys.readouterr().err
    assert starts(tmp_path, "Rom 1", "a", 1) == []
    assert "name it Room 1" in capsys.readouterr().err
    with claim(tmp_path, "Zo\udceb", "b", 2) as identity:  # from a terminal in Latin-1
        assert identity.name == "Zo?"


def test_the_first_releases_folder_is_taken_over_and_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path / "home" / name)
    monkeypatch.chdir(tmp_path)
    (old := Path("cryloop-monitor")).mkdir()
    (old / "token").write_text("the old one")
    with closing(sqlite3.connect(old / "events.db")) as db:
        db.executescript(
            "CREATE TABLE events (id INTEGER PRIMARY KEY, started REAL, ended REAL, peak REAL);"
            "INSERT INTO events VALUES (1, 5, 8, 0.7); PRAGMA user_version = 1"
        )
    for folder in (tmp_path, tmp_path / "home"):
        monkeypatch.chdir(folder)
        with claim(default_folder(), None, "a", 1) as identity:
            assert identity.token == "the old one"
            assert identity.history.events == [(1, 5, 8, 0.7)]


@pytest.mark.parametrize("intact_bytes", [0, 100, 4096])
def test_a_damaged_history_is_set_aside_and_the_monitor_starts(tmp_path, capsys, intact_bytes):
    with claim(tmp_path, None, "a", 1) as identity:
        cry(identity, 10)
    whole = (tmp_path / "events.db").read_bytes()
    (tmp_path / "events.db").write_bytes(whole[:intact_bytes].ljust(len(whole), b"x"))
    assert starts(tmp_path, None, "a", 1) == []
    told = capsys.readouterr().err
    assert "history starts anew" in told and "restore" not in told
    assert len(list(tmp_path.glob("events.db.damaged-*"))) == 1


def test_an_episode_that_cannot_be_saved_is_announced_and_saved_later(room, tmp_path, capsys):
    history = room.identity.history
    path, history.path = history.path, tmp_path / "unplugged" / "events.db"
    assert room.play(wail(2))[-1] == "crying" and len(room.listener.state()["events"]) == 1
    assert capsys.readouterr().err.count("cannot be saved") == 1
    history.path = path
    history.save()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM events").fetchone() == (1,)


def test_the_time_listened_is_kept_with_its_breaks(room, tmp_path):
    room.play(0 * hum(2))
    assert not room.identity.history.listening
    now = round(time.time())
    with claim(tmp_path / "other", None, "a", 1) as identity:
        for end in (*range(-500, -400), *range(-100, 1)):
            identity.history.note_listening(now + end - 5, now + end)
    with claim(tmp_path / "other", None, "a", 1) as identity:
        assert identity.history.listening == [(now - 105, now), (now - 505, now - 401)]
