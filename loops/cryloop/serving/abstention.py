"""When a model should not answer: on silence, and on audio unlike all that it was trained on.

The test looks at the sound and not at the model, so it is the same for every family and needs
only NumPy.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# The two reasons, as users see them.
SILENCE = "silence"
UNFAMILIAR = "unlike the training audio"

_SILENT_BELOW = 10 ** (-70 / 20)  # -70 dB of full scale
_SIZE = 512  # samples in a frame: 32 ms
_BAND_EDGES = np.unique(np.geomspace(2, _SIZE // 2 + 1, 24).astype(int))[:-1]  # in FFT bins
_TAPER = np.hanning(_SIZE).astype(np.float32)
_CLIPS_A_CLUSTER = 15
_LEAST_INFANTS = 3  # in a cluster whose mean is kept
_FAMILIAR_SHARE = 0.99  # of training clips lie within the limit, before the slack
_SLACK = 1.4  # widens the limit for new infants, who had no part in the cluster means


def is_silent(wave: np.ndarray) -> bool:
    """Returns whether no frame of the wave rises above the level of silence."""
    return bool(sliding_window_view(wave, _SIZE)[::_SIZE].std(1).max() < _SILENT_BELOW)


def profile(wave: np.ndarray) -> np.ndarray:
    """Sums up how a wave sounds, as one vector of three values for each band.

    They are the level against the loudest band, how widely it varies, and how fast it changes.
    """
    frames = sliding_window_view(wave - wave.mean(), _SIZE)[::_SIZE] * _TAPER
    power = np.square(np.abs(np.fft.rfft(frames)))
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)
    levels = 10 * np.log10(bands / (bands.mean(0).max() + 1e-20) + 1e-6)
    changes = np.abs(np.diff(levels, axis=0, prepend=levels[:1]))
    return np.concatenate([levels.mean(0), 2 * levels.std(0), 2 * changes.mean(0)])


def reference(profiles: np.ndarray, infants: np.ndarray) -> dict[str, np.ndarray]:
    """Returns what `reason_to_abstain` compares with: typical profiles, and a limit on distance.

    A typical profile is the mean of a cluster that spans several infants, so none is a patient's.

    Args:
        profiles: (clips, values), the `profile` of each training clip.
        infants: (clips,), the infant of each.
    """
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans

    count = max(len(np.unique(profiles, axis=0)) // _CLIPS_A_CLUSTER, 1)
    cluster = KMeans(count, n_init=1, random_state=0).fit_predict(profiles)
    is_shared = [len(set(infants[cluster == n])) >= _LEAST_INFANTS for n in range(count)]
    means = [profiles[cluster == n].mean(0) for n in np.flatnonzero(is_shared)]
    typical = np.array([profiles.mean(0), *means], np.float32)
    limit = _SLACK * np.quantile(cdist(profiles, typical).min(1), _FAMILIAR_SHARE)
    return {"profiles": typical, "limit": np.array(limit)}


def reason_to_abstain(wave: np.ndarray, known: dict[str, np.ndarray]) -> str:
    """Returns SILENCE, UNFAMILIAR, or "" where the model may answer. `known` is a `reference`."""
    if is_silent(wave):
        return SILENCE
    least_squared_distance = np.square(known["profiles"] - profile(wave)).sum(1).min()
    return UNFAMILIAR if least_squared_distance > known["limit"].item() ** 2 else ""
