"""When a monitor heard crying, and when it was listening at all. Monitors may share the file."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cryloop_platform.system.progress import warn

KEPT_IN_VIEW_S = 32 * 86400  # the page's four weeks, with some to spare; the file keeps all
LATEST = 20  # episodes in each message of the state, however old
_BREAK_S = 20.0  # a longer time without a scored window is a break in the listening
_SAVE_EVERY_S = 60.0  # for the time listened; more often would wear out a memory card
_FIRST_FORMAT = """
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, started REAL, ended REAL, peak REAL);
"""
_SECOND_FORMAT = """
BEGIN;
ALTER TABLE events ADD COLUMN monitor INTEGER NOT NULL DEFAULT 1;
CREATE INDEX events_by_monitor ON events (monitor, started);
CREATE TABLE monitors (id INTEGER PRIMARY KEY, name TEXT, source TEXT, port INTEGER);
CREATE TABLE listening (monitor INTEGER, started REAL, ended REAL, PRIMARY KEY (monitor, started));
PRAGMA user_version = 2;
COMMIT;
"""


class Event(NamedTuple):
    """An episode of crying. Times are seconds since 1970."""

    id: int
    started: float
    ended: float
    peak: float


class Stretch(NamedTuple):
    """A time during which the monitor was hearing."""

    started: float
    ended: float


def prepare(path: Path) -> None:
    """Makes or upgrades the file. A damaged one is set aside, because the alarm must still work."""
    try:
        _upgrade(path)
    except sqlite3.OperationalError:
        raise  # locked, full or read-only, which is no damage
    except sqlite3.DatabaseError:
        aside = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
        path.rename(aside)
        warn(f"{path} was damaged, so the history starts anew. The old file is now {aside.name}.")
        _upgrade(path)


def _upgrade(path: Path) -> None:
    path.touch(0o600)
    with closing(sqlite3.connect(path)) as db:
        if db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        if db.execute("PRAGMA user_version").fetchone()[0] < 2:
            db.executescript(_FIRST_FORMAT + _SECOND_FORMAT)


class History:
    """One monitor's episodes. They are served from memory, so a full disk silences no alarm.

    One thread writes. Others may read `events` and `listening`, which are replaced, never changed.
    """

    def __init__(self, path: Path, monitor: int) -> None:
        self.path = path
        self.monitor = monitor
        since = time.time() - KEPT_IN_VIEW_S
        with closing(sqlite3.connect(path)) as db:
            rows = db.execute(
                "SELECT id, started, ended, peak FROM events WHERE monitor = ? "
                "ORDER BY started DESC",
                (monitor,),
            )
            self.events = _in_view([Event(*row) for row in rows], since)  # the latest first
            rows = db.execute(
                "SELECT started, ended FROM listening WHERE monitor = ? AND ended > ? "
                "ORDER BY started DESC",
                (monitor, since),
            )
            self.listening = [Stretch(*row) for row in rows]
        self._unsaved: dict[tuple[type, float], Event | Stretch] = {}  # by kind and start
        self._saved_at = -_SAVE_EVERY_S
        self._is_failing = False

    def start_event(self, started: float, ended: float, peak: float) -> None:
        """Adds an episode."""
        number = max((event.id for event in self.events), default=0) + 1
        earlier = _in_view(self.events, ended - KEPT_IN_VIEW_S)
        self._set_latest(Event(number, started, ended, peak), earlier)

    def extend_event(self, ended: float, peak: float) -> None:
        """Moves the end of the latest episode, and saves it so that a crash leaves an end time."""
        self._set_latest(self.events[0]._replace(ended=ended, peak=peak), self.events[1:])

    def note_listening(self, started: float, ended: float) -> None:
        """Notes that a window was heard and scored."""
        earlier = self.listening
        if earlier and earlier[0].started <= ended and started - earlier[0].ended < _BREAK_S:
            started, earlier = earlier[0].started, earlier[1:]
        self.listening = [Stretch(started, ended), *earlier]
        self._unsaved[Stretch, started] = self.listening[0]
        if abs(ended - self._saved_at) >= _SAVE_EVERY_S:
            self._saved_at = ended
            self.save()

    def save(self) -> None:
        """Writes all that has changed. If that fails it warns, and the next call tries again."""
        try:
            with closing(sqlite3.connect(self.path, timeout=1)) as db, db:
                for record in list(self._unsaved.values()):
                    self._write(db, record)
        except sqlite3.Error as error:
            if not self._is_failing:
                warn(f"The history cannot be saved in {self.path}: {error}. The alarm still works.")
            self._is_failing = True
        else:
            self._unsaved.clear()
            self._is_failing = False

    def _set_latest(self, event: Event, earlier: list[Event]) -> None:
        self.events = [event, *earlier]
        self._unsaved[Event, event.started] = event
        self.save()

    def _write(self, db: sqlite3.Connection, record: Event | Stretch) -> None:
        row = record._asdict() | {"monitor": self.monitor}
        if isinstance(record, Stretch):
            db.execute("INSERT OR REPLACE INTO listening VALUES (:monitor, :started, :ended)", row)
            return
        update = "UPDATE events SET ended = :ended, peak = :peak"
        if not db.execute(
            f"{update} WHERE monitor = :monitor AND started = :started", row
        ).rowcount:
            # SQLite draws the id, since another monitor may have taken the one in memory.
            db.execute("INSERT INTO events VALUES (NULL, :started, :ended, :peak, :monitor)", row)


def _in_view(events: list[Event], since: float) -> list[Event]:
    return [event for place, event in enumerate(events) if place < LATEST or event.ended > since]
