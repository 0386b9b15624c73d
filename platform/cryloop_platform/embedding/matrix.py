"""Embeddings as a matrix whose columns fall into named views."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class Embeddings(np.ndarray):
    """One row a clip. The columns are equally wide views, shallowest layer first. Taking rows keeps their names."""

    views: tuple[str, ...]

    def __new__(cls, values: np.ndarray, views: Sequence[str]) -> "Embeddings":
        embeddings = np.asarray(values, np.float32).view(cls)
        embeddings.views = tuple(views)
        return embeddings

    def __array_finalize__(self, parent: Any) -> None:
        same_columns = self.ndim == 2 and np.shape(parent)[1:] == self.shape[1:]
        self.views = getattr(parent, "views", ()) if same_columns else ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Embeddings, (np.asarray(self), self.views)

    def named(self, view: str) -> np.ndarray:
        return np.hsplit(np.asarray(self), len(self.views))[self.views.index(view)]
