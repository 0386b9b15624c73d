"""Finds lost sound that a relay or a driver has replaced with zeros, so that none seems missing."""

import numpy as np

from cryloop_platform.io.audio import RATE

_FRAME = RATE // 100  # samples: 10 ms
_WATCHED = 1000  # frames: the last 10 s
_ZERO = 2**-16  # under half a step of 16 bits, which no microphone in a room stays below
_LEAST_GAPS = 4  # fewer are pauses, as between joined recordings
_LEAST_SHARE = 0.45  # of the time watched, which a microphone's noise gate rarely chops out


class Dropouts:
    """Knows whether the latest sound is chopped up by stretches of digital silence."""

    def __init__(self) -> None:
        self.are_many = False
        self._is_zero = np.zeros(0, bool)  # by frame

    def add(self, block: np.ndarray) -> None:
        """Takes the next block of sound."""
        frames = block[: len(block) // _FRAME * _FRAME].reshape(-1, _FRAME)
        is_zero = np.abs(frames).max(axis=1) < _ZERO
        self._is_zero = np.concatenate([self._is_zero, is_zero])[-_WATCHED:]
        gaps = np.count_nonzero(self._is_zero[1:] & ~self._is_zero[:-1])
        self.are_many = bool(gaps >= _LEAST_GAPS and self._is_zero.mean() >= _LEAST_SHARE)
