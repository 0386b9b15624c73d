"""From embeddings to short unit vectors, fitted on the pool with no label.

The two halves of a clip have the same label, so what they disagree on is noise. Each view is
standardised, rid of that noise and cut to its principal axes. The views are then joined.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from cryloop.models.protocol import Arrays
from cryloop_platform.embedding.matrix import Embeddings

DIMENSIONS = 128  # principal axes kept of each view, and of the joined views
_CUT_AT = 6  # deviations, so that one odd clip cannot own an axis
_NOISE_SHRINK = 20  # an axis with a share s of the halves' noise shrinks by 1 / sqrt(1 + 20 s)
_VARIANCE_POWER = 0.07  # stretches the leading axes, along which a class is likelier to lie
# From the shallowest kept layer to the deepest, which hears the word more than the voice.
_LAYER_WEIGHTS = (1, 1, 2, 0.5, 0.2, 0.2)
_FEW_COLUMNS = 16  # up to here, a plain matrix gives a linear head too little to bend around
_WAVES = 256  # random Fourier features that such a matrix gets
_WAVE_FREQUENCY = 2  # their typical frequency, over the length of a standardised row


def unit(rows: np.ndarray) -> np.ndarray:
    """Returns the rows scaled to unit length."""
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


class _View(NamedTuple):
    """Maps some columns of the input to a unit vector, times the root of the view's weight."""

    columns: np.ndarray  # the first, and the one past the last
    mean: np.ndarray
    deviation: np.ndarray
    axes: np.ndarray  # (columns, dimensions)
    weight: np.ndarray
    is_periodic: np.ndarray  # whether the axes give the phases of random Fourier features

    def transform(self, X: np.ndarray) -> np.ndarray:
        rows = _standardised(X[:, slice(*self.columns)], self.mean, self.deviation) @ self.axes
        if self.is_periodic:
            rows = np.hstack([np.cos(rows), np.sin(rows)])
        return unit(rows) * np.sqrt(self.weight, dtype=np.float32)


@dataclass(frozen=True)
class Projection:
    """The fitted maps. They hold means and axes of the whole pool, and no clip's own vector."""

    views: list[_View]
    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        """Fits on `X` (clips, columns), which is `Embeddings` or a plain matrix."""
        views = _layer_views(X) if isinstance(X, Embeddings) and X.views else _plain_views(X)
        joined = _joined(views, X)
        mean = joined.mean(0)
        axes, variances = _principal_axes(joined - mean)
        return cls(views, mean, axes * (variances / variances[0]) ** _VARIANCE_POWER)

    @property
    def width(self) -> int:
        """The number of columns that it takes."""
        return int(self.views[-1].columns[1])

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Returns unit vectors (clips, dimensions) for `X` (clips, width)."""
        return unit((_joined(self.views, X) - self.mean) @ self.axes)

    def state(self) -> Arrays:
        """Returns the maps as named arrays."""
        arrays = {"views": np.array(len(self.views)), "mean": self.mean, "axes": self.axes}
        for number, view in enumerate(self.views):
            arrays |= {f"view{number}.{name}": value for name, value in view._asdict().items()}
        return arrays

    @classmethod
    def from_state(cls, state: Arrays) -> Self:
        """Takes up what `state` returned."""
        views = [
            _View(*(state[f"view{number}.{name}"] for name in _View._fields))
            for number in range(state["views"].item())
        ]
        return cls(views, state["mean"], state["axes"])


def _joined(views: list[_View], X: np.ndarray) -> np.ndarray:
    return np.hstack([view.transform(np.asarray(X)) for view in views])


def _layer_views(X: Embeddings) -> list[_View]:
    width = X.shape[1] // len(X.views)
    depths = np.linspace(0, 1, len(X.views))
    weights = np.interp(depths, np.linspace(0, 1, len(_LAYER_WEIGHTS)), _LAYER_WEIGHTS)
    return [
        _fit_view(np.asarray(X), width * np.array([layer, layer + 1]), weight, X.half_differences)
        for layer, weight in enumerate(weights)
    ]


def _plain_views(X: np.ndarray) -> list[_View]:
    """Returns the matrix standardised, and on its own scale, which may mean something."""
    standardised = _fit_view(X, np.array([0, X.shape[1]]))
    one_scale = np.full_like(standardised.deviation, standardised.deviation.max())
    own_axes, _ = _principal_axes(X - standardised.mean)
    views = [standardised, standardised._replace(deviation=one_scale, axes=own_axes)]
    if X.shape[1] > _FEW_COLUMNS:
        return views
    phases = np.random.default_rng(0).standard_normal((X.shape[1], _WAVES), np.float32)
    phases *= _WAVE_FREQUENCY / np.sqrt(X.shape[1])
    waves = standardised._replace(axes=phases, weight=np.array(4.0), is_periodic=np.array(True))
    return [*views, waves]


def _fit_view(
    X: np.ndarray,
    columns: np.ndarray,
    weight: float = 1,
    half_differences: np.ndarray | None = None,
) -> _View:
    rows = X[:, slice(*columns)]
    mean = rows.mean(0)
    deviation = _floored(rows.std(0), 1e-3)
    rows = _standardised(rows, mean, deviation)
    if half_differences is None:
        axes, _ = _principal_axes(unit(rows))
    else:
        noise = unit(half_differences[:, slice(*columns)] / deviation)
        axes = _denoised_axes(rows, noise)
    return _View(columns, mean, deviation, axes, np.array(float(weight)), np.array(False))


def _denoised_axes(rows: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Returns principal axes of `rows` that discount noisy columns, then noisy directions."""
    column_noise = _floored(np.sqrt(np.square(noise).mean(0)), 1e-2)
    axes, _ = _principal_axes(unit(rows / column_noise))
    along_axes = unit(noise / column_noise) @ axes
    shares, directions = linalg.eigh(along_axes.T @ along_axes / len(noise))
    shrunk = directions / np.sqrt(1 + _NOISE_SHRINK * shares.clip(0))
    return axes @ shrunk / column_noise[:, None]


def _standardised(rows: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    scaled = rows - mean
    scaled /= deviation
    return scaled.clip(-_CUT_AT, _CUT_AT, out=scaled)


def _floored(scales: np.ndarray, share: float) -> np.ndarray:
    """Adds a share of their mean to scales, so that a constant column is not blown up."""
    return scales + np.float32(share * scales.mean() + 1e-12)


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the leading axes as columns, and the variance along each."""
    oversamples = 16
    _, values, axes = randomized_svd(
        centred,
        min(DIMENSIONS, *centred.shape),
        n_oversamples=oversamples,
        n_iter=2,
        power_iteration_normalizer="LU",
        random_state=0,
    )
    kept = max(np.count_nonzero(values > 1e-3 * values[0]), 1)
    return axes[:kept].T, values[:kept] ** 2 / len(centred) + 1e-12
