"""Labels laid over a corpus: what was said about infants and spans, as one row a clip."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cryloop_platform.data.corpus import Corpus
from cryloop_platform.store.records import Label, Subject


@dataclass(frozen=True)
class Labelled:
    """Clips that owe their label to one answer or record form a unit: it is counted, weighed and scored once."""

    corpus: Corpus
    y: np.ndarray  # -1 where there is no label
    units: np.ndarray
    trust: np.ndarray  # 1, or less for a label that votes left in doubt
    reviews: Mapping[str, list[Label]] = field(
        default_factory=dict
    )  # the region level's labels, by recording

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Labelled":
        return replace(
            self,
            corpus=self.corpus[rows],
            y=self.y[rows],
            units=self.units[rows],
            trust=self.trust[rows],
        )

    @property
    def weights(self) -> np.ndarray:
        """A label on a long recording is not true of each window, so they share it. Many say a little more than one."""
        _, unit, size = np.unique(self.units, return_inverse=True, return_counts=True)
        return np.where(self.y >= 0, self.trust / np.sqrt(size[unit]), 1)

    def counts(self, classes: int) -> np.ndarray:
        """Labels by class."""
        known = self.y >= 0
        return np.bincount(
            self.y[known][np.unique(self.units[known], return_index=True)[1]], minlength=classes
        )


def lay_labels(
    corpus: Corpus, labels: Mapping[Subject, Label], trust: Mapping[Subject, float] | None = None
) -> Labelled:
    """A clip takes the label of the shortest span that holds most of it, or else that of its infant.

    At the region level, y is 0 for a clip that was reviewed, and the regions are in `reviews`.
    """
    clips = corpus.clips
    rows_of = _rows_by(corpus.clips["recording"])
    rows_of_infant = _rows_by(corpus.infants)
    ids = {recording.hash: n for n, recording in corpus.recordings.items()}
    y = np.full(len(corpus), -1)
    units = np.full(len(corpus), -1)
    trusted = np.ones(len(corpus))
    reviews, nothing = defaultdict(list), np.zeros(0, int)
    widest_first = sorted(
        labels.values(),
        key=lambda label: (label.subject.start or 0) - (label.subject.stop or 2**62),
    )
    for unit, label in enumerate(widest_first):
        infant, recording, start, stop = label.subject
        if recording is None or start is None or stop is None:
            rows = rows_of_infant.get(infant, nothing)
        else:
            rows = rows_of.get(ids.get(recording, -1), nothing)
            first, last = clips["start"][rows], clips["stop"][rows]
            exact = (first == start) & (last == stop)
            rows = rows[
                exact
                if exact.any()
                else 2 * (last.clip(None, stop) - first.clip(start)) > last - first
            ]
            if label.regions is not None:
                reviews[recording].append(label)
        y[rows] = label.class_id or 0
        units[rows] = unit
        trusted[rows] = (trust or {}).get(label.subject, 1)
    return Labelled(corpus, y, units, trusted, dict(reviews))


def _rows_by(values: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(values, kind="stable")
    names, starts = np.unique(values[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=False))
