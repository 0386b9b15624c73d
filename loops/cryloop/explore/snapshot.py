"""A project's training clips at one moment. The page knows a clip only by its row in here.

Test clips get no row, so no view can list one and no address can name one.
"""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cryloop.explore.layout import layout_of
from cryloop.rounds.experiments import find_round, model_folder
from cryloop.rounds.similar import training_clips
from cryloop.studies.identities import with_linked_infants_as_one
from cryloop.workspace.core import Workspace
from cryloop.workspace.embed import embed
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.spans import regions_within
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.io.audio import Span, read_spans
from cryloop_platform.store.records import Region
from cryloop_platform.store.results import RoundRecord

T = TypeVar("T")
UNMARKED = "unmarked"  # at the region level, what a clip mostly is where no region lies


def news_of(workspace: Workspace) -> list[Any]:
    """Returns a value that changes when a new snapshot would show something else."""
    store = workspace.store
    return [
        store.answers.last_id(),
        store.labels.revision(),
        store.clips.count(),
        len(store.rounds.all()),
        store.infants.names(),
        workspace.classes,
    ]


class Snapshot:
    """The training clips with their labels and their map. Any thread may read it.

    Args:
        workspace: The project, opened by this thread.
        round: The number or name of the round whose model to show. Default: the latest.
    """

    def __init__(self, workspace: Workspace, round: str | int | None = None) -> None:
        self.id = secrets.token_hex(6)
        self.news = news_of(workspace)
        self.settings = workspace.settings
        self.level = level_of(self.settings)
        self.classes = workspace.classes
        self.record = _round_to_show(workspace, round)
        everything = training_clips(workspace)
        self.training = _embedded(workspace, everything)
        self.unembedded = len(everything) - len(self.training)
        self.corpus = self.training.corpus
        # Ids that share a sound are held out together.
        linked = with_linked_infants_as_one(self.corpus, workspace.store, (), None)
        self.for_folds = replace(self.training, corpus=linked)
        self.infant_names = workspace.store.infants.names()
        self.layout = layout_of(workspace, self.corpus)
        # What a label or a guess may be.
        self.outcomes = [*self.classes, UNMARKED] if self.level.marks_regions else self.classes
        self.labels = self._main_regions() if self.level.marks_regions else self.training.y
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def __len__(self) -> int:
        return len(self.training)

    def once(self, name: Hashable, work: Callable[[], T]) -> T:
        """Returns the result of `work`, which is done only once however many ask for it."""
        with self._locks[name]:
            if name not in self._results:
                self._results[name] = work()
            return self._results[name]

    def span(self, row: int) -> Span:
        """Returns where a clip lies in its recording."""
        return self.corpus.subject(row).span

    def wave(self, row: int, span: Span | None = None) -> np.ndarray:
        """Returns the audio of a clip, or of a span of its recording."""
        (wave,) = read_spans(self.corpus.recording(row).checked_path(), [span or self.span(row)])
        return wave

    def regions(self, row: int) -> tuple[Region, ...]:
        """Returns the marked regions in a clip. Only the region level has any."""
        reviews = self.training.reviews.get(self.corpus.recording(row).hash, [])
        marked = (region for review in reviews for region in review.regions or ())
        return regions_within(self.span(row), marked)

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """Returns the row of each clip's key, or -1 where it has none."""
        rows = self.corpus.keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self.corpus.keys[rows] == keys, rows, -1)

    def _main_regions(self) -> np.ndarray:
        """Returns the outcome that fills most of each reviewed clip, and -1 for the others."""
        labels = np.full(len(self), -1)
        for row in np.flatnonzero(self.training.y >= 0).tolist():
            filled = np.zeros(len(self.outcomes))
            for start, stop, class_id in self.regions(row):
                filled[class_id] += stop - start
            filled[-1] = np.ptp(self.span(row)) - filled.sum()
            labels[row] = filled.argmax()
        return labels


def _round_to_show(workspace: Workspace, round: str | int | None) -> RoundRecord | None:
    if round is None:
        return next((one for one in workspace.store.rounds.all()[::-1] if one["has_model"]), None)
    record = find_round(workspace, round)
    model_folder(workspace, record)  # refuses a model that cannot be used
    return record


def _embedded(workspace: Workspace, training: Labelled) -> Labelled:
    """Embeds what is missing. While another command is at that, returns the part that is done."""
    corpus = training.corpus
    held = corpus.vector_cache(vectoriser(workspace.settings.encoder)).holds(corpus.keys)
    if held.all():
        return training
    if held.any() and (workspace.is_locked("run") or workspace.is_locked("embed")):
        return training[held]
    embed(workspace)
    return training
