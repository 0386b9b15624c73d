"""Embeddings as a matrix whose columns fall into named views."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cryloop_platform.config.settings import EncoderSettings

CHANGE = "change"  # the view of how fast the shallow layers move from frame to frame
ACOUSTIC = "acoustic"  # the view of pitch, harmonicity and other measures of the voice
_MEASURES = 48  # its width; importing features.acoustic to ask would make `status` load SciPy


class Embeddings(np.ndarray):
    """A float32 matrix with one row a clip. Taking rows keeps the attributes; all else drops them.

    Args:
        values: (clips, columns).
        views: The names of the groups of columns, from left to right, shallowest layer first.
        widths: The number of columns in each view. By default they are equal.
        half_differences: Shaped like `values`: each clip's second half less its first.
    """

    views: tuple[str, ...]
    widths: tuple[int, ...]
    half_differences: np.ndarray | None

    def __new__(
        cls,
        values: np.ndarray,
        views: Sequence[str],
        widths: Sequence[int] = (),
        half_differences: np.ndarray | None = None,
    ) -> "Embeddings":
        embeddings = np.asarray(values, np.float32).view(cls)
        embeddings.views = tuple(views)
        embeddings.widths = tuple(widths or [embeddings.shape[1] // len(views) for _ in views])
        embeddings.half_differences = half_differences
        return embeddings

    def __array_finalize__(self, parent: Any) -> None:
        has_same_columns = self.ndim == 2 and np.shape(parent)[1:] == self.shape[1:]
        self.views = getattr(parent, "views", ()) if has_same_columns else ()
        self.widths = getattr(parent, "widths", ()) if has_same_columns else ()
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
        return Embeddings, (np.asarray(self), self.views, self.widths, self.half_differences)

    def named(self, view: str) -> np.ndarray:
        """Returns the columns of one view, as a plain matrix."""
        return np.hsplit(np.asarray(self), np.cumsum(self.widths))[self.views.index(view)]


def shallow_count(layers: int) -> int:
    """Returns how many of the kept layers are shallow. Those hear the voice more than the word."""
    return (layers + 1) // 2


def as_embeddings(rows: np.ndarray, settings: EncoderSettings) -> Embeddings:
    """Names the parts of `rows` (clips, width), which were pooled under `settings`."""
    layers = [f"layer{layer}" for layer in settings.layers]
    if settings.pooling != "halves":
        return Embeddings(rows, layers)
    values, half_differences = np.hsplit(rows, 2)
    shallow = shallow_count(len(layers))
    width = (values.shape[1] - _MEASURES) // (2 * len(layers) + shallow)  # the encoder's own
    widths = [*(2 * width for _ in layers), shallow * width, _MEASURES]
    return Embeddings(values, [*layers, CHANGE, ACOUSTIC], widths, half_differences)
