"""The one data path of all networks: which clips make each step, and what is done to them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cryloop_platform.data.corpus import Corpus, Sounds
from cryloop_platform.features.augment import augmented
from cryloop_platform.networks.frontends import Front, prepared
from cryloop_platform.training.fixmatch import STRONG
from cryloop_platform.training.stage import Stage

_SORTED_BATCHES = 16  # batches whose clips are sorted by length together
_STRONG_CHANCE = 0.7  # of each strong augmentation


class Batch(NamedTuple):
    """The clips of one step."""

    inputs: list[Tensor]
    targets: Tensor  # (clips, classes), probabilities
    weights: Tensor
    weak: list[Tensor]  # unlabelled clips, for FixMatch and FreeMatch
    strong: list[Tensor]


@dataclass
class Inputs:
    """A corpus behind a front. A row is prepared once, and its audio kept only to augment it."""

    front: Front
    corpus: Corpus
    _prepared: dict[int, Tensor] = field(default_factory=dict)
    _waves: dict[int, np.ndarray] = field(default_factory=dict)

    def plain(self, rows: np.ndarray) -> list[Tensor]:
        """Returns the network's input for each row."""
        if new := [row for row in rows if row not in self._prepared]:
            self._prepared.update(
                zip(new, prepared(self.front, self.corpus[np.array(new)]), strict=True)
            )
        return [self._prepared[row] for row in rows]

    def changed(
        self, rows: np.ndarray, names: Sequence[str], chance: float, rng: np.random.Generator
    ) -> list[Tensor]:
        """Returns each row's input, with each named augmentation applied by `chance`."""
        if not names:
            return self.plain(rows)
        if new := [row for row in rows if row not in self._waves]:
            self._waves.update((new[at], wave) for at, wave in self.corpus[np.array(new)].waves())
        return prepared(
            self.front, Sounds([augmented(self._waves[row], names, chance, rng) for row in rows])
        )


@dataclass
class Epochs:
    """Batches that depend on the seed and the epoch alone, so that resuming is exact."""

    inputs: Inputs
    stage: Stage
    seed: int
    epoch: int = 0
    rank: int = 0  # of this process, among `processes`
    processes: int = 1

    def __post_init__(self) -> None:
        self.settings = self.stage.settings
        self.weights = self.stage.balanced_weights()
        self.unlabelled = self.stage.consistency_rows
        # With a consistency loss, the labels are repeated until an epoch is as long as the pool.
        rows = self.stage.training_rows
        self.rows = np.resize(rows, max(len(rows), len(self.unlabelled)))

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.settings.batch)

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng([self.seed, self.epoch])
        order = rng.permutation(self.rows)
        clips = self.inputs.corpus.clips
        # Clips of like length share a batch, which saves most of the padding.
        # Lengths are rounded to thirds of an octave, so that the clips stay shuffled.
        length = np.log2(clips["stop"][order] - clips["start"][order]) * 3 // 1
        order = order[
            np.lexsort((length, np.arange(len(order)) // (_SORTED_BATCHES * self.settings.batch)))
        ]
        batches = np.array_split(order, len(self))
        for position in rng.permutation(len(batches)):
            rng = np.random.default_rng([self.seed, self.epoch, position, self.rank])
            whole = batches[position]
            rows = whole[self.rank :: self.processes]
            # DDP averages over processes, and their slices may differ in size.
            share = len(rows) * self.processes / len(whole)
            extra = rng.choice(self.unlabelled, min(len(self.unlabelled), len(rows)), replace=False)
            yield Batch(
                self.inputs.changed(rows, self.settings.augment, self.settings.augment_chance, rng),
                torch.from_numpy(self.stage.targets[rows]).float(),
                torch.from_numpy(self.weights[rows] * share).float(),
                self.inputs.plain(extra),
                self.inputs.changed(extra, STRONG, _STRONG_CHANCE, rng) if len(extra) else [],
            )
