"""What a strategy is given."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Query:
    """All arrays have one row a clip (or an infant). A strategy returns `n` distinct rows where `free` is true."""

    vectors: np.ndarray  # of unit length
    y: np.ndarray  # -1 where there is no label
    proba: np.ndarray | None  # None until two classes have labels
    free: np.ndarray  # may be picked
    covered: np.ndarray  # labelled, or already queued
    groups: np.ndarray  # infants, numbered
    recordings: np.ndarray
    mass: np.ndarray  # how many clips of the pool the row stands for
    n: int
    rng: np.random.Generator

    def __getitem__(self, rows: np.ndarray) -> "Query":
        arrays = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def margins(self) -> np.ndarray:
        """Between the two likeliest classes; 0 before there is a model."""
        if self.proba is None:
            return np.zeros(len(self.y))
        second, first = np.partition(self.proba, -2, axis=1)[:, -2:].T
        return first - second

    def best(self, scores: np.ndarray) -> np.ndarray:
        """The `n` free rows that score highest, with ties broken by lot."""
        rows = self.rng.permutation(np.flatnonzero(self.free))
        return rows[np.argsort(-scores[rows], kind="stable")[: self.n]]
