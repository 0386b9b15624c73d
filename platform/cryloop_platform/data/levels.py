"""The three levels: what a task is about, and how tasks and a corpus's rows map to each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.windowing import clip_key, subject_key
from cryloop_platform.store.records import Subject


@dataclass(frozen=True)
class Candidates:
    """What selection chooses among: one entry for each task that could be set."""

    rows: np.ndarray  # (tasks,): the row of the corpus that stands for each
    vectors: np.ndarray  # (tasks, dimensions), of unit length
    proba: np.ndarray | None  # (tasks, classes)
    infants: np.ndarray  # (tasks,), numbered from 0
    recordings: np.ndarray | None  # (tasks,), where a task lies in one recording


class Level:
    """The clip level, where one answer labels one clip. The other levels override what differs."""

    cost_name = "training labels"  # what a learning curve counts
    marks_regions = False  # whether an answer is spans in a clip, and not one class
    has_reserve = True  # whether answers are cheap enough to spend on random tasks
    labels_clips = True  # whether an answer gives one clip its class
    least_classes = 2  # that a project needs

    def subject(self, corpus: Corpus, row: int) -> Subject:
        """Returns what a task that was picked through this row is about."""
        return corpus.subject(row)

    def units(self, corpus: Corpus) -> np.ndarray:
        """Returns a number for each row, the same for rows that one answer labels."""
        return np.arange(len(corpus))

    def candidates(
        self, corpus: Corpus, vectors: np.ndarray, proba: np.ndarray | None
    ) -> Candidates:
        """Turns each row's vector and probabilities into those of each possible task."""
        infants = np.unique(corpus.infants, return_inverse=True)[1]
        rows = np.arange(len(corpus))
        return Candidates(rows, vectors, proba, infants, corpus.clips["recording"])

    def test_order(self, corpus: Corpus) -> np.ndarray:
        """Returns a row for each possible test task, in a fixed order that is uniformly random."""
        return np.arange(len(corpus))  # rows are sorted by key, which is a hash

    def can_train(self, training: Labelled) -> bool:
        """Returns whether these labels are enough to fit a model."""
        return len(np.unique(training.y[training.y >= 0])) > 1

    def class_counts(self, labelled: Labelled, classes: Sequence[str]) -> dict[str, int]:
        """Returns how many examples each class has."""
        return dict(zip(classes, labelled.counts(len(classes)).tolist(), strict=True))

    def labels_spent(self, labelled: Labelled, classes: Sequence[str]) -> dict[str, int]:
        """Returns how many tasks' worth of labels there are, by class where a label has one."""
        return self.class_counts(labelled, classes)


class InfantLevel(Level):
    """One answer, looked up in medical records, labels all of an infant's clips."""

    cost_name = "infants looked up for training"
    has_reserve = False
    labels_clips = False

    def subject(self, corpus: Corpus, row: int) -> Subject:
        return Subject(int(corpus.infants[row]))

    def units(self, corpus: Corpus) -> np.ndarray:
        return corpus.infants

    def candidates(
        self, corpus: Corpus, vectors: np.ndarray, proba: np.ndarray | None
    ) -> Candidates:
        _, first, infant = np.unique(corpus.infants, return_index=True, return_inverse=True)
        centres = _group_means(vectors, infant)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
        mean_proba = None if proba is None else _group_means(proba, infant)
        return Candidates(first, centres, mean_proba, np.arange(len(first)), None)

    def test_order(self, corpus: Corpus) -> np.ndarray:
        # Hashed again, or infants with many clips would come first.
        first = np.unique(corpus.infants, return_index=True)[1]
        return first[np.argsort([clip_key(str(key), (0, 0)) for key in corpus.keys[first]])]


class RegionLevel(Level):
    """One answer marks spans in a clip. A row's `y` says only whether it was reviewed."""

    marks_regions = True
    labels_clips = False
    least_classes = 1  # the rest is background

    def can_train(self, training: Labelled) -> bool:
        return any(
            review.regions
            for row in np.flatnonzero(training.y >= 0)
            for review in training.reviews.get(training.corpus.recording(row).hash, [])
        )

    def class_counts(self, labelled: Labelled, classes: Sequence[str]) -> dict[str, int]:
        regions = Counter(
            region.class_id
            for reviews in labelled.reviews.values()
            for review in reviews
            for region in review.regions or ()
        )
        return {name: regions[class_id] for class_id, name in enumerate(classes)}

    def labels_spent(self, labelled: Labelled, classes: Sequence[str]) -> dict[str, int]:
        return {"reviewed": int(labelled.counts(len(classes)).sum())}


LEVELS = {"clip": Level(), "infant": InfantLevel(), "region": RegionLevel()}


def level_of(settings: Settings) -> Level:
    """Returns the level that `settings` name."""
    return LEVELS[settings.level]


def rows_of_subjects(corpus: Corpus, subjects: Iterable[Subject]) -> np.ndarray:
    """Returns which rows are the clips, or belong to the infants, among `subjects`."""
    subjects = list(subjects)
    keys = [subject_key(subject) for subject in subjects if subject.recording]
    infants = [subject.infant for subject in subjects if not subject.recording]
    return np.isin(corpus.keys, np.array(keys, np.int64)) | np.isin(corpus.infants, infants)


def _group_means(rows: np.ndarray, group: np.ndarray) -> np.ndarray:
    totals = np.zeros((group.max() + 1, rows.shape[1]), rows.dtype)
    np.add.at(totals, group, rows)
    return totals / np.bincount(group)[:, None].astype(rows.dtype)
