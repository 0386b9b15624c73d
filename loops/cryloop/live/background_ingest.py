"""Takes recordings into a running project, in the background."""

import math
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from cryloop.live.eta import Pace, forecast
from cryloop.report import messages
from cryloop.workspace.core import Workspace
from cryloop.workspace.embed import fill
from cryloop.workspace.ingest import IngestJob, Source
from cryloop_platform.system.progress import say

NEW_FILES_S = 300.0
_SAMPLE_S = 60


class BackgroundIngest(threading.Thread):
    """Ingests and embeds in turns, across infants, so that the loop can start on a sample of a large archive."""

    def __init__(self, workspace: Workspace, source: Source | None) -> None:
        super().__init__(name="feeder")
        self.workspace, self.source = workspace, source
        self.caught_up = threading.Event()
        self.has_sample = threading.Event()
        self.stopping = threading.Event()
        self.failure: Exception | None = None
        self._told: set[tuple[str, str]] = set()
        self._last_recording: int | None = None
        self._pace: Pace | None = Pace()  # until the forecast is given

    def run(self) -> None:
        workspace = self.workspace.reopen()
        while not self.stopping.is_set():
            try:
                self._feed(workspace)
            except Exception as error:
                if not self.has_sample.is_set():
                    self.failure = error
                    return
                say(f"New recordings could not be taken up: {error}")
            finally:
                self._pace = None
                self.caught_up.set()
                self.has_sample.set()
            self.stopping.wait(NEW_FILES_S)

    def _feed(self, workspace: Workspace) -> None:
        job = IngestJob(workspace, self.source) if self.source else None
        for share_read in (done / job.files for done in job.steps()) if job else [1]:
            for _ in self._embed(workspace, everything=share_read >= 1):
                if self.stopping.is_set():
                    return
                self.has_sample.set()
                if self._pace and self._pace.is_known:
                    forecast(workspace, share_read, self._pace)
                    self._pace = None
            if self.stopping.is_set():
                return
        if job:
            result = job.result()
            result["skipped"] = [
                row for row in result["skipped"] if (row["path"], row["reason"]) not in self._told
            ]
            self._told |= {(row["path"], row["reason"]) for row in result["skipped"]}
            if result["added"] or result["labels"] or result["skipped"]:
                say(messages.ingested(result))

    def _embed(self, workspace: Workspace, everything: bool) -> Iterator[int]:
        """The first minutes of every recording come before the rest of any."""
        if not everything and workspace.store.recordings.last_id() == self._last_recording:
            return
        self._last_recording = workspace.store.recordings.last_id()
        with workspace.lock("embed"):
            for until_s in (_SAMPLE_S, math.inf) if everything else (_SAMPLE_S,):
                saves = fill(workspace, until_s, shows_progress=False)
                yield from self._pace.timed(saves) if self._pace else saves


def remembered(workspace: Workspace, source: Source | None) -> Source | None:
    """The source is kept, so that a bare `cryloop run` goes on watching it."""
    paths = ("path", "infants", "annotations")
    if source:
        workspace.store.facts.source = {
            k: str(v.absolute()) if k in paths and v else v for k, v in asdict(source).items()
        }
        return source
    kept = workspace.store.facts.source
    if kept and not Path(kept["path"]).exists():
        say(
            f"{kept['path']} is gone, so nothing new is taken up. If it moved, give `cryloop run` its new place."
        )
    elif kept:
        kept |= {name: Path(kept[name]) for name in paths if kept[name]}
        return Source(**kept)
    return None
