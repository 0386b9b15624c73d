"""Scores a source's windows, keeps its episodes in SQLite, and knows what to tell a parent."""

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
from cryloop_platform.system.progress import warn

LOST_AFTER_S = 3.0  # a source that sends no audio for this long counts as lost
RETRY_S = 2.0  # between attempts to open a lost source
_SHOWN = 20  # episodes on the page
_CHARTED = 60  # windows in the page's chart of probabilities
_LIVE_BLOCKS = 10  # kept for those who listen in
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS events "
    "(id INTEGER PRIMARY KEY, started REAL, ended REAL, peak REAL)"
)


class Listener(threading.Thread):
    """The thread that listens. Audio stays in memory, for the length of one window.

    Args:
        predictor: The detector.
        source: What to listen to.
        database: The SQLite file that keeps the episodes' times.
        target: The class to detect. Default: the one that the model was exported for.
        on_window: Is given each window that is not silent, and its probability. This is the only
            way by which any audio is kept.
    """

    def __init__(
        self,
        predictor: Predictor,
        source: AudioSource,
        database: Path,
        target: str | None,
        on_window: Callable[[np.ndarray, float], None] | None,
    ) -> None:
        super().__init__(name="listener", daemon=True)
        self.predictor = predictor
        self.source = source
        self.database = database
        self.on_window = on_window
        self.target, self.threshold = predictor.detects(target)
        self.stopping = threading.Event()
        self.tracker = Tracker(self.threshold)
        self.sound: deque[tuple[int, bytes]] = deque(maxlen=_LIVE_BLOCKS)  # numbered 16-bit blocks
        self.heard_at = time.monotonic()
        self.trouble = ""  # "lost" or "ended" while there is no audio
        self.reason = ""  # why the model abstained on the last window, if it did
        self.probabilities: deque[float] = deque(maxlen=_CHARTED)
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
        """Returns all that the page shows.

        "calm" comes last, so that only a window that was just heard and scored can give it.
        """
        if self.trouble or not self.is_alive() or time.monotonic() - self.heard_at > LOST_AFTER_S:
            state = self.trouble or "lost"
        elif self.tracker.open:
            state = "crying"
        elif not self._is_scoring:
            state = "starting"
        elif self.reason == SILENCE:
            state = "silent"
        else:
            state = "calm"
        return {
            "state": state,
            "is_unfamiliar": self.reason == UNFAMILIAR,
            "probabilities": list(self.probabilities.copy()),
            "threshold": self.threshold,
            "events": self.events,
        }

    def run(self) -> None:
        """Listens until `stopping` is set or a file ends, and opens a lost source again."""
        while not self.stopping.is_set():
            try:
                self._listen()
                trouble = "ended" if self.source.is_file else "lost"
                cause = "it ended"
            # Whatever it is, the parent must hear of it and the monitor must try again.
            except Exception as error:
                trouble = "lost"
                # Not its text, which may hold an address with a password.
                cause = getattr(error, "strerror", None) or type(error).__name__
            if trouble != self.trouble and not self.stopping.is_set():
                next_step = " Trying again." if trouble == "lost" else ""
                warn(f"The source is gone: {cause}.{next_step}")
            self.trouble = trouble
            self.tracker = Tracker(self.threshold)
            self._is_scoring = False
            if self.source.is_file:
                return
            self.stopping.wait(RETRY_S)

    def _listen(self) -> None:
        size = round(self.predictor.clips.window_s * RATE)
        hop = round(self.predictor.clips.hop_s * RATE)
        buffer = np.zeros(0, np.float32)
        received = 0  # samples since the source was opened
        window_end = size  # of the next window to score, on the same count
        for block in self.source.blocks():
            if self.stopping.is_set():
                return
            pcm = (block.clip(-1, 1) * 32767).astype("<i2").tobytes()
            number = self.sound[-1][0] + 1 if self.sound else 0
            self.sound.append((number, pcm))
            buffer = np.concatenate([buffer[-size:], block])
            received += len(block)
            while received >= window_end:
                stop = len(buffer) - (received - window_end)
                self._score(buffer[stop - size : stop], window_end / RATE)
                window_end += hop
            self.heard_at = time.monotonic()
            self.trouble = ""

    def _score(self, wave: np.ndarray, end_s: float) -> None:
        proba, (reason,) = self.predictor.predict([wave])
        if not np.isfinite(proba).all():
            raise FloatingPointError
        probability = 0.0 if reason == SILENCE else float(proba[0, self.target])
        opened = self.tracker.hear(Window(end_s - len(wave) / RATE, end_s, probability))
        self.probabilities.append(probability)
        self.reason = reason
        self._is_scoring = True
        if (episode := self.tracker.open) and episode.end_s == end_s:
            now = time.time()
            if opened:
                number = self.events[0]["id"] + 1 if self.events else 1
                event = {"id": number, "started": now - len(wave) / RATE}
                earlier = self.events[:_SHOWN]
            else:
                event = self.events[0]
                earlier = self.events[1:_SHOWN]
            self.events = [event | {"ended": now, "peak": episode.peak}, *earlier]
            self._guarded("stored", self._store)
        if (on_window := self.on_window) and reason != SILENCE:
            self._guarded("collected", lambda: on_window(wave, probability))

    def _store(self) -> None:
        """Saves the latest episode. It runs at every window, so that a crash leaves an end time."""
        with closing(sqlite3.connect(self.database, timeout=1)) as db, db:
            db.execute(
                "INSERT OR REPLACE INTO events VALUES (:id, :started, :ended, :peak)",
                self.events[0],
            )

    def _guarded(self, verb: str, work: Callable[[], None]) -> None:
        """Runs `work` and only logs its failure, because a full disk must not silence an alarm."""
        try:
            work()
        except (OSError, sqlite3.Error, ValueError) as error:
            warn(f"A window could not be {verb}: {error}")
