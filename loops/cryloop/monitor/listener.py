"""Scores a source's windows, keeps its episodes in SQLite, and knows at any moment what to tell a parent."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.monitor.audio_source import AudioSource
from cryloop.serving.abstention import SILENCE, UNFAMILIAR
from cryloop.serving.predictor import Predictor
from cryloop_platform.evaluation.detection import Tracker, Window
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.progress import say

LOST_AFTER_S = 3.0
RETRY_S = 2.0
_SHOWN = 20
_SCHEMA = "CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, started REAL, ended REAL, peak REAL)"


class Listener(threading.Thread):
    """Audio stays in memory, for one window. `on_window` is the only way by which any is kept."""

    def __init__(
        self,
        predictor: Predictor,
        source: AudioSource,
        database: Path,
        target: str | None,
        on_window: Callable[[np.ndarray, float], None] | None,
    ) -> None:
        super().__init__(name="listener", daemon=True)
        self.predictor, self.source, self.database, self.on_window = (
            predictor,
            source,
            database,
            on_window,
        )
        self.target, self.threshold = predictor.detects(target)
        self.stopping = threading.Event()
        self.tracker = Tracker(self.threshold)
        self.sound: deque[tuple[int, bytes]] = deque(
            maxlen=10
        )  # numbered blocks, for those who listen in
        self.heard_at = time.monotonic()
        self.trouble = ""
        self.reason = ""
        self.probabilities: deque[float] = deque(maxlen=60)
        self._is_scoring = False
        with closing(sqlite3.connect(database)) as db:
            db.execute(_SCHEMA)
            db.execute("PRAGMA user_version = 1")
            rows = db.execute(
                "SELECT id, started, ended, peak FROM events ORDER BY id DESC LIMIT ?", (_SHOWN,)
            )
            self.events = [
                dict(zip(("id", "started", "ended", "peak"), row, strict=True)) for row in rows
            ]

    def state(self) -> dict[str, Any]:
        """'calm' is the last resort: only a window that was just heard and scored can give it."""
        if self.trouble or not self.is_alive() or time.monotonic() - self.heard_at > LOST_AFTER_S:
            state = self.trouble or "lost"
        elif self.tracker.open:
            state = "crying"
        else:
            state = (
                "starting"
                if not self._is_scoring
                else "silent"
                if self.reason == SILENCE
                else "calm"
            )
        return {
            "state": state,
            "is_unfamiliar": self.reason == UNFAMILIAR,
            "probabilities": list(self.probabilities.copy()),
            "threshold": self.threshold,
            "events": self.events,
        }

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._listen()
                trouble = "ended" if self.source.is_file else "lost"
                cause = "it ended"
            except (
                Exception
            ) as error:  # whatever it is, the parent must hear of it and the monitor must try again
                # Not its text, which may hold an address with a password.
                trouble, cause = "lost", getattr(error, "strerror", None) or type(error).__name__
            if trouble != self.trouble and not self.stopping.is_set():
                say(f"The source is gone: {cause}." + " Trying again." * (trouble == "lost"))
            self.trouble = trouble
            self.tracker = Tracker(self.threshold)
            self._is_scoring = False
            if self.source.is_file:
                return
            self.stopping.wait(RETRY_S)

    def _listen(self) -> None:
        size, hop = (
            round(seconds * RATE)
            for seconds in (self.predictor.clips.window_s, self.predictor.clips.hop_s)
        )
        held, heard, due = np.zeros(0, np.float32), 0, size
        for block in self.source.blocks():
            if self.stopping.is_set():
                return
            pcm = (block.clip(-1, 1) * 32767).astype("<i2").tobytes()
            self.sound.append((self.sound[-1][0] + 1 if self.sound else 0, pcm))
            held = np.concatenate([held[-size:], block])
            heard = heard + len(block)
            while heard >= due:
                self._score(held[len(held) - (heard - due) - size :][:size], due / RATE)
                due += hop
            self.heard_at, self.trouble = time.monotonic(), ""

    def _score(self, wave: np.ndarray, end_s: float) -> None:
        proba, (reason,) = self.predictor.predict([wave])
        if not np.isfinite(proba).all():
            raise FloatingPointError
        probability = 0.0 if reason == SILENCE else float(proba[0, self.target])
        opened = self.tracker.hear(Window(end_s - len(wave) / RATE, end_s, probability))
        self.probabilities.append(probability)
        self.reason, self._is_scoring = reason, True
        if (episode := self.tracker.open) and episode.end_s == end_s:
            now = time.time()
            event = (
                {
                    "id": self.events[0]["id"] + 1 if self.events else 1,
                    "started": now - len(wave) / RATE,
                }
                if opened
                else self.events[0]
            )
            self.events = [
                event | {"ended": now, "peak": episode.peak},
                *self.events[0 if opened else 1 : _SHOWN],
            ]
            self._guarded("stored", self._store)
        if (on_window := self.on_window) and reason != SILENCE:
            self._guarded("collected", lambda: on_window(wave, probability))

    def _store(self) -> None:
        """At every window of an episode, so that a crash leaves it with an end."""
        with closing(sqlite3.connect(self.database, timeout=1)) as db, db:
            db.execute(
                "INSERT OR REPLACE INTO events VALUES (:id, :started, :ended, :peak)",
                self.events[0],
            )

    def _guarded(self, verb: str, work: Callable[[], None]) -> None:
        """A full disk must not silence an alarm."""
        try:
            work()
        except (OSError, sqlite3.Error, ValueError) as error:
            say(f"A window could not be {verb}: {error}")
