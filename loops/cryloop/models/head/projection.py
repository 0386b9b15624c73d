"""What the pool alone can teach: a few spaces of unit vectors, among which the labels then choose.

- shaped: all views, shrunk along the directions in which a clip differs from its nearest clips of other infants.
  Those are the voice, the room and the device, more often than the class.
- plain: the shallow views, standardised and nothing more, for tasks in which such differences are the point.
- raw: only for a plain matrix, whose own scale may mean something.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from cryloop.models.head.regression import prior_weights
from cryloop_platform.embedding.neighbours import nearest_in_other_groups
from cryloop_platform.errors import UserError
from cryloop_platform.system.threads import one_thread

Arrays = dict[str, np.ndarray]
SPACES = ("shaped", "plain", "raw")
FIT_ROWS = 2048
_VIEW_DIMENSIONS, _DIMENSIONS = 128, 64
_WHITENING = 0.125  # each component is divided by its variance to this power
_STRANGERS, _SHRINK_STEPS, _SHRINK = 10, 2, 0.7


def _components(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Principal axes as columns, and their variances."""
    if min(centred.shape) <= 2 * count:
        _, values, axes = np.linalg.svd(centred, full_matrices=False)
    else:
        _, values, axes = randomized_svd(
            centred, count, n_iter=3, power_iteration_normalizer="LU", random_state=0
        )
    kept = max(min(count, np.count_nonzero(values > 1e-4 * values[0])), 1)
    return axes[:kept].T, values[:kept] ** 2 / len(centred) + 1e-12


def _on_sphere(rows: np.ndarray) -> np.ndarray:
    """To unit length. An added coordinate keeps a row's own length, which in few dimensions may be its class."""
    lifted = np.hstack([rows, np.full((len(rows), 1), 2 / rows.shape[1], np.float32)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


class _Steps:
    """Named affine maps onto the sphere. One that is not there yet is fitted on the rows that reach it."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def __call__(self, name: str, rows: np.ndarray, fit: Any) -> np.ndarray:
        if name not in self.arrays:
            self.arrays[f"{name}.mean"] = mean = rows.mean(0)
            matrix = fit(rows - mean).astype(np.float32)
            self.arrays[name] = matrix / np.sqrt(
                np.square((rows - mean) @ matrix).sum(1).mean() + 1e-12
            )
        return _on_sphere((rows - self.arrays[f"{name}.mean"]) @ self.arrays[name])


def _view_axes(centred: np.ndarray) -> np.ndarray:
    deviation = centred.std(0)
    deviation += 1e-3 * deviation.mean() + 1e-12
    axes, variances = _components(centred / deviation, _VIEW_DIMENSIONS)
    return axes / variances**_WHITENING / deviation[:, None]


def _leading_axes(centred: np.ndarray) -> np.ndarray:
    return _components(centred, _DIMENSIONS)[0]


def _shrinking(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    identity = np.eye(rows.shape[1])
    if len(rows) < 2:
        return identity
    differences = (
        rows[:, None] - rows[nearest_in_other_groups(rows, groups, _STRANGERS)[1]]
    ).reshape(-1, rows.shape[1])
    scatter = differences.T @ differences
    values, axes = np.linalg.eigh(
        _SHRINK * scatter * len(scatter) / (scatter.trace() + 1e-12) + (1 - _SHRINK) * identity
    )
    return axes / np.sqrt(values)


def project(X: np.ndarray, arrays: Arrays, groups: np.ndarray | None = None) -> list[np.ndarray]:
    """`X` in each space. Given `groups`, it fits `arrays`, which then holds only the number of views."""
    step = _Steps(arrays)
    views = [
        step(f"view{n}", view, _view_axes)
        for n, view in enumerate(np.hsplit(X, arrays["views"].item()))
    ]
    shaped = step("joined", np.hstack(views), _leading_axes)
    for n in range(_SHRINK_STEPS):
        shaped = step(f"shrink{n}", shaped, lambda _, rows=shaped: _shrinking(rows, groups))  # type: ignore[arg-type]
    plain = step("plain", np.hstack(views[: max(len(views) // 2, 1)]), _leading_axes)
    return [shaped, plain] if len(views) > 1 else [shaped, plain, step("raw", X, _leading_axes)]


def as_matrix(X: Any) -> np.ndarray:
    X = np.asarray(X, np.float32)
    if X.ndim != 2 or not X.size:
        raise UserError(f"X must be a matrix with one row a clip, not of shape {X.shape}.")
    if not np.isfinite(X.sum(1)).all():
        raise UserError("X holds NaN or infinity.")
    return X


@dataclass(frozen=True)
class Pool:
    """Rows in each space, with the fitted maps. It needs no labels, so one serves every round on the same clips."""

    arrays: Arrays
    spaces: list[np.ndarray]
    groups: np.ndarray  # numbered from 0
    sample: np.ndarray  # the rows that stand for the pool wherever all would be too many

    @classmethod
    def of(cls, X: Any, groups: Any = None, order: np.ndarray | None = None) -> "Pool":
        """The sample is the first rows in `order`, which is otherwise drawn by lot."""
        if isinstance(X, Pool):
            return X
        arrays = {"views": np.array(len(getattr(X, "views", ())) or 1)}
        X = as_matrix(X)
        if groups is not None and len(groups) != len(X):
            raise UserError(f"X has {len(X)} rows, and groups has {len(groups)}.")
        groups = (
            np.arange(len(X))
            if groups is None
            else np.unique(np.asarray(groups), return_inverse=True)[1]
        )
        order = np.random.default_rng(0).permutation(len(X)) if order is None else order
        sample = np.sort(order[:FIT_ROWS])
        spaces = one_thread(project)(X[sample], arrays, groups[sample])
        return cls(arrays, spaces if len(X) == len(sample) else project(X, arrays), groups, sample)

    def __len__(self) -> int:
        return len(self.groups)


def joined(spaces: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Unit vectors whose inner product is the weighted mean of those in the spaces."""
    return np.hstack(
        [
            space * np.float32(np.sqrt(weight))
            for space, weight in zip(spaces, weights, strict=True)
            if weight
        ]
    )


def label_free_vectors(pool: Pool) -> np.ndarray:
    return joined(pool.spaces, prior_weights(len(pool.spaces)))
