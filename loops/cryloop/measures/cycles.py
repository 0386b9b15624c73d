"""Single cycles of the vocal folds, and how much each differs from the next: jitter and shimmer.

Both are the "local" kind of Praat's voice report, so that figures compare with the literature's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cryloop_platform.io.audio import RATE

_SHORTEST_LAG = 0.8  # of the expected period: where the search for the next cycle starts
_LONGEST_LAG = 1.25  # and where it ends
_LEAST_LIKENESS = 0.3  # the correlation below which a cycle does not repeat the last
_PERIOD_FACTOR = 1.3  # neighbouring periods that differ by more are a break, and not jitter
_AMPLITUDE_FACTOR = 1.6  # the same for amplitudes and shimmer
_PULSE_REACH = 0.2  # of a period on each side of a pulse, over which its amplitude is taken
_PULSE_POINTS = np.linspace(-1, 1, 17)  # where in that reach the wave is read
_LEAST_PAIRS = 5  # of neighbouring cycles; a mean of fewer says nothing


def pulses(wave: np.ndarray, times_s: np.ndarray, pitch_hz: np.ndarray) -> np.ndarray:
    """Returns where each cycle of one voiced stretch peaks, in samples with a fraction.

    It starts at the highest peak in the middle, and matches cycle to cycle in both directions.
    A cycle that does not repeat its neighbour is NaN.

    Args:
        wave: The whole clip.
        times_s: (frames,), the stretch's frames.
        pitch_hz: (frames,), the pitch at each.
    """
    first, last = (round(time_s * RATE) for time_s in times_s[[0, -1]])
    periods = np.interp(np.arange(first, last + 1), times_s * RATE, RATE / pitch_hz)
    middle = (first + last) // 2
    half = round(periods[middle - first] / 2)
    anchor = middle - half + int(np.abs(wave[middle - half : middle + half]).argmax())
    before, after = (list(_follow(wave, anchor, way, first, periods)) for way in (-1, 1))
    return np.array([*before[::-1], anchor, *after], float)


def _follow(
    wave: np.ndarray, at: float, direction: int, first: int, periods: np.ndarray
) -> Iterator[float]:
    """Yields the pulses on one side of `at`. `periods` are those expected, from sample `first`."""
    while 0 <= (place := round(at) - first) < len(periods):
        period = float(periods[place])
        lag = _best_lag(wave, round(at), period, direction)
        at += direction * (lag or period)
        yield at if lag else np.nan


def _best_lag(wave: np.ndarray, centre: int, period: float, direction: int) -> float | None:
    """Returns how far away the cycle around `centre` repeats best, or None if it does not."""
    half = round(period / 2)
    shortest, longest = int(_SHORTEST_LAG * period) - 1, int(_LONGEST_LAG * period) + 2
    low, high = sorted((centre + direction * shortest, centre + direction * longest))
    if min(low, centre) < half or max(high, centre) + half >= len(wave):
        return None
    cycle, around = wave[centre - half : centre + half + 1], wave[low - half : high + half + 1]
    energies = np.correlate(around * around, np.ones(len(cycle))) * (cycle @ cycle)
    likeness = (np.correlate(around, cycle) / np.sqrt(energies + 1e-30))[::direction]
    best = int(likeness[1:-1].argmax()) + 1
    left, peak, right = likeness[best - 1 : best + 2].tolist()
    if peak < _LEAST_LIKENESS or peak <= left or peak < right:
        return None
    # A cry's period is some 35 samples, so whole samples alone would be a jitter of over 1%.
    return shortest + best + (right - left) / (2 * (2 * peak - left - right))


def jitter_and_shimmer(
    wave: np.ndarray, stretches: Sequence[np.ndarray]
) -> tuple[float | None, float | None]:
    """Returns both in percent, from the `pulses` of each voiced stretch."""
    at = np.concatenate([[np.nan], *(np.append(own, np.nan) for own in stretches)])
    periods = np.diff(at)
    before, after = periods[:-1], periods[1:]
    reach = np.where(_PULSE_POINTS > 0, after[:, None], before[:, None]) * _PULSE_REACH
    around = np.interp(at[1:-1, None] + reach * _PULSE_POINTS, np.arange(len(wave)), wave)
    amplitudes = np.sqrt(np.square(around * np.hanning(len(_PULSE_POINTS))).mean(1))
    amplitudes[~_are_alike(periods, _PERIOD_FACTOR)] = np.nan
    return _perturbation(periods, _PERIOD_FACTOR), _perturbation(amplitudes, _AMPLITUDE_FACTOR)


def _are_alike(values: np.ndarray, factor: float) -> np.ndarray:
    """Returns whether each value and the next lie within `factor`. NaN is like nothing."""
    return np.maximum(values[1:], values[:-1]) < factor * np.minimum(values[1:], values[:-1])


def _perturbation(values: np.ndarray, factor: float) -> float | None:
    """Returns the mean difference between neighbours, in percent of the mean value."""
    are_alike = _are_alike(values, factor)
    if are_alike.sum() < _LEAST_PAIRS:
        return None
    return float(100 * np.abs(np.diff(values))[are_alike].mean() / np.nanmean(values))
