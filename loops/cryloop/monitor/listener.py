"""Scores a source's windows, and knows what to tell a parent."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from cryloop.monitor.audio_source import BLOCK_S, AudioSource
from cryloop.monitor.devices import cause_of
from cryloop.monitor.dropouts import Dropouts
from cryloop.monitor.history import LATEST, History
from cryloop.monitor.reception import Reception
from cryloop.serving.abstention import SILENCE, UNFAMILIAR
from cryloop.serving.predictor import Predictor
from cryloop_platform.evaluation.detection import Tracker, Window
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.progress import say, warn

_RETRY_S = 2.0  # between attempts to open a lost source
_LATE_S = 5.0  # sound that waits longer for the model is late
_STALE_S = 20.0  # sound this old is skipped, and after a pause this long the windows start anew
_WARNED_FOR_S = 10.0  # lateness is shown this long, so that a struggling machine does not flicker
_ECHO_S = 1.0  # how long talk-back may take to come back through a microphone
_STREAM_ECHO_S = 3.0  # the same through a network camera, which also encodes and buffers
_CHARTED = 60  # windows in the page's chart of probabilities
_LIVE_S = 40  # of sound kept for those who listen in: several of the longest bursts
_WAITING_S = 300  # of sound that may wait for the model, which bounds the memory
_FILE_WAITING_S = 1  # a file loses nothing by waiting, so it is not read far ahead


class _Arrival(NamedTuple):
    at: float
    block: np.ndarray


class Listener:
    """Listens in two threads, so that a slow model cannot hide how late the sound is.

    Args:
        predictor: The detector.
        source: What to listen to.
        history: Where the episodes' times go.
        target: The class to detect. Default: the one that the model was exported for.
        on_window: Is given each window that is not silent, and its probability. This is the only
            way by which any audio is kept.
        clock: Gives steady seconds.
    """

    def __init__(
        self,
        predictor: Predictor,
        source: AudioSource,
        history: History,
        target: str | None = None,
        on_window: Callable[[np.ndarray, float], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.predictor = predictor
        self.source = source
        self.history = history
        self.on_window = on_window
        self.clock = clock
        self.target, self.threshold = predictor.detects(target)
        self.stopping = threading.Event()
        self.reception = Reception(clock())
        self._dropouts = Dropouts()
        # Numbered 16-bit blocks, for those who listen in.
        self.sound: deque[tuple[int, bytes]] = deque(maxlen=round(_LIVE_S / BLOCK_S))
        self._window = round(predictor.clips.window_s * RATE)
        # A longer hop would leave sound between the windows unheard.
        self._hop = min(round(predictor.clips.hop_s * RATE), self._window)
        waiting_s = _FILE_WAITING_S if source.is_file else _WAITING_S
        self._waiting: queue.Queue[_Arrival] = queue.Queue(round(waiting_s / BLOCK_S))
        self._in_hand: _Arrival | None = None  # the block that is being scored
        self._last_taken_at = -math.inf  # when the block before it arrived
        self._late_until = -math.inf
        self._talked_until = -math.inf
        self._is_muted = False  # whether the last block may have held talk-back
        self._trouble = ""  # "lost" or "ended" while the source is closed
        self._is_failing = False  # whether the model failed on the last window
        self._reason = ""  # why the model abstained on the last window, if it did
        self._probabilities: deque[float] = deque(maxlen=_CHARTED)
        self._start_anew()

    def state(self) -> dict[str, Any]:
        """Returns all that the page shows."""
        is_crying, events = self._episodes
        return {
            "state": self._condition(self.clock(), is_crying),
            "is_unfamiliar": self._reason == UNFAMILIAR,
            "probabilities": list(self._probabilities.copy()),
            "threshold": self.threshold,
            "events": [event._asdict() for event in events[:LATEST]],
        }

    def _condition(self, now: float, is_crying: bool) -> str:
        """Returns the state's name. "calm" comes last, so that any doubt rules it out."""
        if self._trouble or self.reception.is_lost(now):
            return self._trouble or "lost"
        if self._is_failing:
            return "failed"
        if is_crying:
            return "crying"
        if self._is_patchy(now):
            return "patchy"
        in_hand = self._in_hand
        if now < self._late_until or (in_hand and now - in_hand.at > _LATE_S):
            return "late"
        if self._is_muted or self._talked_until == math.inf:
            return "talking"
        if not self._has_scored:
            return "starting"
        return "silent" if self._reason == SILENCE else "calm"

    def _is_patchy(self, now: float) -> bool:
        return self.reception.is_behind(now) or self._dropouts.are_many

    @contextmanager
    def running(self) -> Iterator[None]:
        """Listens until the block ends."""
        self.reception = Reception(self.clock())
        receiver = threading.Thread(target=self._keep_receiving, name="receiver", daemon=True)
        scorer = threading.Thread(target=self._keep_scoring, name="scorer", daemon=True)
        receiver.start()
        scorer.start()
        try:
            yield
        finally:
            self.stopping.set()
            scorer.join(10)
            receiver.join(1)  # a stalled stream ends with its own timeout

    @contextmanager
    def talking(self) -> Iterator[None]:
        """Keeps what the room's speaker plays in this block from the model and the collector."""
        self._talked_until = math.inf
        try:
            yield
        finally:
            self._talked_until = self.clock()

    def receive(self, block: np.ndarray) -> None:
        """Takes a block of sound as it arrives."""
        now = self.clock()
        self.reception.add(now, len(block) / RATE, is_reopened=bool(self._trouble))
        self._dropouts.add(block)
        if self._trouble:
            say("The source is back.")
        self._trouble = ""
        number = self.sound[-1][0] + 1 if self.sound else 0
        self.sound.append((number, (block.clip(-1, 1) * 32767).astype("<i2").tobytes()))
        self._is_muted = self._may_hold_talk(now)
        while not self._is_muted and not self.stopping.is_set():
            with suppress(queue.Full):
                self._waiting.put(_Arrival(now, block), timeout=BLOCK_S)
                return

    def _may_hold_talk(self, now: float) -> bool:
        sounded_at = now - min(self.reception.overdue_s, _STALE_S)
        echo_s = _STREAM_ECHO_S + self.reception.burst_s if self.source.is_stream else _ECHO_S
        return sounded_at <= self._talked_until + echo_s

    def score_next(self, wait_s: float = 0) -> bool:
        """Scores the windows that the oldest waiting block completes. Returns if there was one."""
        try:
            self._in_hand = arrival = self._waiting.get(timeout=wait_s)
        except queue.Empty:
            return False
        waited_s = self.clock() - arrival.at
        if waited_s > _STALE_S or arrival.at - self._last_taken_at > _STALE_S:
            self._start_anew()
        self._last_taken_at = arrival.at
        if waited_s <= _STALE_S:
            self._add(arrival.block)
        if self.clock() - arrival.at > _LATE_S:
            self._late_until = self.clock() + _WARNED_FOR_S
        self._in_hand = None
        return True

    def _keep_receiving(self) -> None:
        """Receives until `stopping` is set or a file ends, and opens a lost source again."""
        while not self.stopping.is_set():
            try:
                for block in self.source.blocks():
                    if self.stopping.is_set():
                        return
                    self.receive(block)
                cause = "it ended"
            # Whatever it is, the parent must hear of it and the monitor must try again.
            except Exception as error:
                cause = cause_of(error)
            trouble = "ended" if self.source.is_file else "lost"
            if trouble != self._trouble and not self.stopping.is_set():
                next_step = "" if self.source.is_file else " Trying again."
                warn(f"The source is gone: {cause}.{next_step}")
            self._trouble = trouble
            if self.source.is_file:
                return
            self.stopping.wait(_RETRY_S)

    def _keep_scoring(self) -> None:
        while not self.stopping.is_set():
            self.score_next(BLOCK_S)

    def _start_anew(self) -> None:
        self._tracker = Tracker(self.threshold)
        # Whether one is going on, and all of them. They change together, or the page would take a
        # new episode for one that it had missed.
        self._episodes = (False, self.history.events)
        self._has_scored = False
        self._buffer = np.zeros(0, np.float32)
        self._samples = 0  # since the start, or the last long pause
        self._window_end = self._window  # of the next window to score, on the same count

    def _add(self, block: np.ndarray) -> None:
        self._buffer = np.concatenate([self._buffer[-self._window :], block])
        self._samples += len(block)
        while self._samples >= self._window_end:
            stop = len(self._buffer) - (self._samples - self._window_end)
            try:
                self._score(self._buffer[stop - self._window : stop], self._window_end / RATE)
                self._is_failing = False
            except Exception as error:  # the page says so, and the next window is tried
                if not self._is_failing:
                    warn(f"The model failed on a window: {error}")
                self._is_failing = True
            self._window_end += self._hop

    def _score(self, wave: np.ndarray, end_s: float) -> None:
        proba, (reason,) = self.predictor.predict([wave])
        if not np.isfinite(proba).all():
            raise FloatingPointError("its probabilities are not numbers")
        probability = 0.0 if reason == SILENCE else float(proba[0, self.target])
        self._probabilities.append(probability)
        window_s = len(wave) / RATE
        now = time.time()
        if opened := self._tracker.hear(Window(end_s - window_s, end_s, probability)):
            self.history.start_event(now - window_s, now, opened.peak)
        elif (episode := self._tracker.open) and episode.end_s == end_s:
            self.history.extend_event(now, episode.peak)
        self._episodes = (bool(self._tracker.open), self.history.events)
        self._reason = reason
        self._has_scored = True
        if reason == SILENCE:
            return
        if not self._is_patchy(self.clock()):
            self.history.note_listening(now - window_s, now)
        if self.on_window:
            self.on_window(wave, probability)
