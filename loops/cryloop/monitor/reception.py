"""Compares the sound that has arrived with the time that has passed."""

from collections import deque
from typing import NamedTuple

OPENING_S = 5.0  # what a source may take to send its first sound
_SLACK_S = 2.5  # how overdue steady sound may be: Wi-Fi pauses for a second or two
_BURST_SLACK = 1.5  # in bursts: a player asks again for a missing HLS segment after half of one
_MOST_OVERDUE_S = 12.0  # whatever the bursts, sound that is later than this is too late
_TOLERATED_LOSS = 0.03  # of the sound: clocks drift, and the odd packet is lost
_BURST_PACE = 1.5  # sound that arrives faster than this multiple of real time is a burst
_CAUGHT_UP_S = 0.5  # overdue sound under which a warning ends
_PROOF_S = 4.0  # after a loss, two stretches of at least this length must be whole
_JITTER_S = 0.15  # how much the lag of a whole stretch may seem to change


class _Arrival(NamedTuple):
    at: float
    lag_s: float  # the time passed less the sound received, since the start
    burst_s: float  # how much of the present burst has arrived


class Reception:
    """Knows whether a source delivers its sound whole and on time.

    Every second that passes makes a second of sound due, and each block that arrives pays that
    off. A source that sends in bursts may be overdue by a burst and a half. One that loses sound
    or is too slow falls ever further behind. Times are seconds on any steady clock.
    """

    def __init__(self, now: float) -> None:
        self.overdue_s = 0.0  # at the last arrival
        self.burst_s = 0.0  # the most sound that lately arrived at once
        self._opened_at = now
        self._behind_since: float | None = None
        self._recent: deque[_Arrival] = deque()

    @property
    def allowed_s(self) -> float:
        """How overdue the sound may be."""
        return min(_SLACK_S + _BURST_SLACK * self.burst_s, _MOST_OVERDUE_S)

    def is_lost(self, now: float) -> bool:
        """Returns whether nothing at all has arrived for too long."""
        if not self._recent:
            return now - self._opened_at > OPENING_S
        return now - self._recent[-1].at > self.allowed_s

    def is_behind(self, now: float) -> bool:
        """Returns whether too little sound has arrived, and the source has not yet recovered."""
        return self._behind_since is not None or self._due_s(now) > self.allowed_s

    def add(self, now: float, seconds: float, is_reopened: bool = False) -> None:
        """Notes that `seconds` of sound arrived. `is_reopened` marks a connection's first."""
        last = self._recent[-1] if self._recent else _Arrival(now, 0, 0)
        gap_s = now - last.at
        due_s = self._due_s(now)
        if gap_s > self.allowed_s or (due_s > self.allowed_s and self._behind_since is None):
            self._behind_since = now
        if is_reopened:  # what was missed in between will never come
            due_s = min(due_s, self.allowed_s)
        self.overdue_s = max(due_s - seconds, 0)
        burst_s = max(last.burst_s - _BURST_PACE * gap_s, 0) + seconds
        self._recent.append(_Arrival(now, last.lag_s + gap_s - seconds, burst_s))
        while self._recent[0].at < now - 2 * _MOST_OVERDUE_S:
            self._recent.popleft()
        self.burst_s = max(arrival.burst_s for arrival in self._recent)
        if self.overdue_s <= _CAUGHT_UP_S or self._is_whole_again(now):
            if self._behind_since is not None:
                self.overdue_s = 0
            self._behind_since = None

    def _due_s(self, now: float) -> float:
        waited_s = now - self._recent[-1].at if self._recent else 0
        return self.overdue_s + waited_s * (1 - _TOLERATED_LOSS)

    def _is_whole_again(self, now: float) -> bool:
        """Returns whether a source that fell behind now keeps pace, so that its loss is past.

        The lag is lowest at the end of a burst. It still rises while sound is being lost, and
        falls while a backlog is being delivered.
        """
        stretch_s = max(_PROOF_S, self.allowed_s)
        if self._behind_since is None or now - self._behind_since < 2 * stretch_s:
            return False
        lowest = [
            min((a.lag_s for a in self._recent if end - stretch_s < a.at <= end), default=None)
            for end in (now - stretch_s, now)
        ]
        lag_s = self._recent[-1].lag_s
        leeway_s = _JITTER_S + _TOLERATED_LOSS * stretch_s
        return all(low is not None and abs(lag_s - low) <= leeway_s for low in lowest)
