"""Embeddings as a matrix whose columns fall into named views."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cryloop_platform.config.settings import EncoderSettings


class Embeddings(np.ndarray):
    """A float32 matrix with one row a clip. Taking rows keeps the attributes; all else drops them.

    Args:
        values: (clips, columns).
        views: The names of the groups of columns, from left to right, shallowest layer first.
            All have the same width.
        half_differences: Shaped like `values`: each clip's second half less its first.
    """

    views: tuple[str, ...]
    half_differences: np.ndarray | None

    def __new__(
        cls,
        values: np.ndarray,
        views: Sequence[str],
        half_differences: np.ndarray | None = None,
    ) -> "Embeddings":
        embeddings = np.asarray(values, np.float32).view(cls)
        embeddings.views = tuple(views)
        embeddings.half_differences = half_differences
        return embeddings

    def __array_finalize__(self, parent: Any) -> None:
        has_same_columns = self.ndim == 2 and np.shape(parent)[1:] == self.shape[1:]
        self.views = getattr(parent, "views", ()) if has_same_columns else ()
        is_same_shape = self.shape == np.shape(parent)
        self.half_differences = getattr(parent, "half_differences", None) if is_same_shape else None

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if getattr(part, "views", ()) and self.half_differences is not None:
            part.half_differences = self.half_differences[key]
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.views:
            return np.asarray(self).__reduce__()  # type: ignore[return-value]
        return Embeddings, (np.asarray(self), self.views, self.half_differences)

    def named(self, view: str) -> np.ndarray:
        """Returns the columns of one view, as a plain matrix."""
        return np.hsplit(np.asarray(self), len(self.views))[self.views.index(view)]


def as_embeddings(rows: np.ndarray, settings: EncoderSettings) -> Embeddings:
    """Names the parts of `rows` (clips, width), which were pooled under `settings`."""
    layers = [f"layer{layer}" for layer in settings.layers]
    if settings.pooling != "loud+halves":
        return Embeddings(rows, layers)
    values, half_differences = np.hsplit(rows, 2)
    return Embeddings(values, layers, half_differences)
