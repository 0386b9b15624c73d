"""Labels laid over a corpus: what was said about infants and spans, as one row a clip."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.spans import SpanIndex, regions_within, without
from cryloop_platform.data.windowing import clip_key
from cryloop_platform.io.audio import Span
from cryloop_platform.store.records import Label, Subject


@dataclass(frozen=True)
class Labelled:
    """A corpus with a label for each clip.

    Clips that owe their label to one answer or record form a unit, which is counted, weighed and
    scored once.
    """

    corpus: Corpus
    y: np.ndarray  # -1 where there is no label
    units: np.ndarray
    trust: np.ndarray  # 1, or less for a label that votes left in doubt
    # The region level's labels, by recording. They do not overlap.
    reviews: Mapping[str, list[Label]] = field(default_factory=dict)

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
        """Each clip's weight in training: 1/√n for the n windows that share one label."""
        _, unit, size = np.unique(self.units, return_inverse=True, return_counts=True)
        return np.where(self.y >= 0, self.trust / np.sqrt(size[unit]), 1)

    def counts(self, classes: int) -> np.ndarray:
        """Returns the number of labels in each class, counting a unit once."""
        known = self.y >= 0
        _, firsts = np.unique(self.units[known], return_index=True)
        return np.bincount(self.y[known][firsts], minlength=classes)

    def review_keys(self) -> np.ndarray:
        """Returns a key for each review of these recordings, which changes with its regions."""
        numbers = np.unique(self.corpus.clips["recording"]).tolist() if self.reviews else []
        keys = [
            clip_key(f"{content} {sorted(map(tuple, review.regions or ()))}", review.subject.span)
            for content in (self.corpus.recordings[number].hash for number in numbers)
            for review in self.reviews.get(content, [])
        ]
        return np.array(keys, np.int64)


def widest_first(labels: Iterable[Label]) -> list[Label]:
    """Returns labels in the order in which they are laid. A label's place in it is its unit."""

    def width(label: Label) -> float:
        start, stop = label.subject.span
        return stop - start if label.subject.recording else math.inf

    return sorted(labels, key=width, reverse=True)


def lay_labels(
    corpus: Corpus, labels: Mapping[Subject, Label], trust: Mapping[Subject, float] | None = None
) -> Labelled:
    """Gives each clip the label of the shortest span that holds most of it, or else its infant's.

    At the region level, y is 0 for a clip that was reviewed, and the regions are in `reviews`.
    `trust` holds, for the subjects that it names, how far their labels count, from 0 to 1.
    """
    index = SpanIndex(corpus.clips)
    rows_of_infant = _rows_by(corpus.infants)
    ids = {corpus.recordings[n].hash: n for n in np.unique(corpus.clips["recording"]).tolist()}
    y = np.full(len(corpus), -1)
    units = np.full(len(corpus), -1)
    trusted = np.ones(len(corpus))
    for unit, label in enumerate(widest_first(labels.values())):
        subject = label.subject
        if subject.recording is None and subject.infant in rows_of_infant:
            rows = rows_of_infant[subject.infant]
        elif subject.recording in ids:
            rows = index.rows(ids[subject.recording], subject.span)
        else:
            continue
        y[rows] = label.class_id or 0
        units[rows] = unit
        trusted[rows] = (trust or {}).get(subject, 1)
    reviews = defaultdict(list)
    for subject, label in labels.items():
        if label.regions is not None and subject.recording in ids:
            reviews[subject.recording].append(label)
    return Labelled(corpus, y, units, trusted, {r: _disjoint(own) for r, own in reviews.items()})


def _disjoint(reviews: list[Label]) -> list[Label]:
    """Cuts a recording's reviews so that none overlap. Answers overrule files where they meet."""
    taken: list[Span] = []  # in order
    parts = []
    for review in sorted(reviews, key=lambda label: bool(label.source)):
        start, stop = review.subject.span
        first = max(bisect.bisect_left(taken, (start, start)) - 1, 0)
        near = taken[first : bisect.bisect_left(taken, (stop, stop))]
        for span in without((start, stop), near):
            bisect.insort(taken, span)
            subject = review.subject._replace(start=span[0], stop=span[1])
            regions = regions_within(span, review.regions or ())
            parts.append(replace(review, subject=subject, regions=regions))
    return parts


def _rows_by(values: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(values, kind="stable")
    names, starts = np.unique(values[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=False))
