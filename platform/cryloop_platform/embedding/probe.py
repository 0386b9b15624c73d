"""A fixed sound, on which the user's own code shows whether it still computes the same.

A file's hash would miss a change in what it imports or loads, and would object to a new comment.
"""

import numpy as np

from cryloop_platform.io.audio import RATE

_TOLERANCE = 0.01  # of an output's typical size, which allows for another machine's rounding


def probe_waves(samples: int) -> np.ndarray:
    """Returns two waves, (2, samples): a rising and a falling tone with overtones, in noise."""
    time = np.arange(samples) / RATE
    phase = 2 * np.pi * (300 * time + 150 * time**2 / time[-1])
    tone = sum(np.sin(overtone * phase) / overtone for overtone in range(1, 6))
    noise = np.random.RandomState(0).standard_normal(samples)  # the same in every NumPy
    rising = 0.2 * tone * np.hanning(samples) + 0.01 * noise
    return np.array([rising, 0.3 * rising[::-1]], np.float32)


def is_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Returns whether two outputs on the probe are the same but for rounding."""
    if first.shape != second.shape:
        return False
    return np.allclose(first, second, _TOLERANCE, _TOLERANCE * np.median(np.abs(second)) + 1e-6)
