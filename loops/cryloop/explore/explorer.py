"""The project behind the page: its present snapshot, and the one thing that the page may change."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypedDict

import numpy as np

from cryloop.auditing.asking import ask_again
from cryloop.explore.snapshot import Snapshot, news_of
from cryloop.rounds.similar import queue_rows, training_clips
from cryloop.workspace.core import STORE, Workspace
from cryloop_platform.errors import UserError
from cryloop_platform.system.files import file_stamp

MOST_QUEUED = 200  # tasks at once: none can be taken back, and rounds wait for them


class Outdated(Exception):
    """The page holds a snapshot that may no longer be shown, and must load again."""


class Queued(TypedDict):
    """What became of a selection."""

    queued: int  # tasks
    is_running: bool  # whether `cryloop run` is going, which hands them to Label Studio


class Explorer:
    """Keeps a snapshot of a project that other commands may be changing. Any thread may call it."""

    def __init__(self, workspace: Workspace, round: str | int | None = None) -> None:
        self._workspace = workspace
        self._round = round
        self.name = workspace.folder.resolve().name
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None
        self._taken_at = ""  # the store's stamp when the snapshot was taken
        self._stamp = ""  # and when the snapshot was last checked against it
        self.has_news = False
        self.snapshot()

    @contextmanager
    def opened(self) -> Iterator[Workspace]:
        """Opens the project as it now is, for this thread."""
        workspace = self._workspace.reopen()
        with closing(workspace.store):
            yield workspace

    def snapshot(self, is_fresh: bool = False) -> Snapshot:
        """Returns a snapshot that may be shown. With `is_fresh`, it holds all that is new."""
        with self._lock:
            self._check()
            if is_fresh and (self.has_news or self._taken_at != self._stamp):
                self._snapshot = None
            while not self._snapshot:
                self._stamp = self._taken_at = self._store_stamp()
                with self.opened() as workspace:
                    self._snapshot = Snapshot(workspace, self._round)
                self.has_news = bool(self._snapshot.unembedded)
                self._check()  # an infant may have left while the map was laid out
            return self._snapshot

    def shown(self, snapshot_id: str) -> Snapshot:
        """Returns the snapshot that a page holds, if all of its clips may still be shown."""
        with self._lock:
            self._check()
            if not self._snapshot or self._snapshot.id != snapshot_id:
                raise Outdated
            return self._snapshot

    def _store_stamp(self) -> str:
        return file_stamp(self._workspace.folder / STORE)

    def _check(self) -> None:
        """Drops the snapshot if one of its clips was forgotten, excluded or moved to the test."""
        if not self._snapshot or (stamp := self._store_stamp()) == self._stamp:
            return
        with self.opened() as workspace:
            corpus = workspace.corpus()
            self.has_news |= news_of(workspace) != self._snapshot.news
        if not np.isin(self._snapshot.corpus.keys, corpus.keys[~corpus.is_test]).all():
            self._snapshot = None
        self._stamp = stamp

    def queue(self, snapshot: Snapshot, rows: Sequence[int], again: bool) -> Queued:
        """Puts those of `rows` that have no label and no task at the head of the queue.

        With `again`, it asks for one more opinion on those that have a label instead.
        """
        subjects = {snapshot.level.subject(snapshot.corpus, row) for row in rows}
        if len(subjects) > MOST_QUEUED:
            raise UserError(
                f"That would be {len(subjects):,} tasks. Queue at most {MOST_QUEUED} at once: "
                "none can be taken back, and the next round waits for them."
            )
        with self.opened() as workspace:
            training = training_clips(workspace)
            row_now = {key: row for row, key in enumerate(training.corpus.keys.tolist())}
            keys = snapshot.corpus.keys[list(rows)].tolist()
            chosen = [row_now[key] for key in keys if key in row_now]
            if again:
                labelled = [row for row in chosen if training.y[row] >= 0]
                queued = ask_again(workspace, training.corpus, labelled)
            else:
                queued = queue_rows(workspace, training, chosen)
            return Queued(queued=queued, is_running=workspace.is_locked("run"))
