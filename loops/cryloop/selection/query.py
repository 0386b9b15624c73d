"""What a strategy is given."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Query:
    """What a strategy picks from. It returns `n` distinct row numbers where `free` is true.

    A row is a clip, or in a project at the infant level an infant.

    Attributes:
        vectors: (rows, width), each of unit length.
        y: (rows,), the class's number, or -1 where there is no label.
        proba: (rows, classes), the model's probabilities. None until two classes have labels.
        free: (rows,), true where the row may be picked.
        covered: (rows,), true where the row is labelled or already queued.
        groups: (rows,), the number of the row's infant.
        recordings: (rows,), the number of the row's recording.
        mass: (rows,), how many clips of the pool the row stands for.
        n: How many rows to pick.
        rng: The source of all randomness, so that a seed repeats the picks.
    """

    vectors: np.ndarray
    y: np.ndarray
    proba: np.ndarray | None
    free: np.ndarray
    covered: np.ndarray
    groups: np.ndarray
    recordings: np.ndarray
    mass: np.ndarray
    n: int
    rng: np.random.Generator

    def __getitem__(self, rows: np.ndarray) -> "Query":
        """Returns the same query on only these rows."""
        arrays = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def margins(self) -> np.ndarray:
        """Returns the gap between each row's two likeliest classes, or 0 until there is a model."""
        if self.proba is None:
            return np.zeros(len(self.y))
        second, first = np.partition(self.proba, -2, axis=1)[:, -2:].T
        return first - second

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the `n` free rows with the highest `scores`, (rows,). Ties are broken by lot."""
        rows = self.rng.permutation(np.flatnonzero(self.free))
        return rows[np.argsort(-scores[rows], kind="stable")[: self.n]]
