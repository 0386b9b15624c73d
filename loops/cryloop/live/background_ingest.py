"""Takes recordings into a running project, in the background."""

import math
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cryloop.live.eta import Pace, forecast
from cryloop.report import messages
from cryloop.workspace.core import Workspace
from cryloop.workspace.embed import fill
from cryloop.workspace.ingest import IngestJob, Source
from cryloop_platform.system.progress import say, warn

NEW_FILES_S = 300.0  # between two looks at the source
_SAMPLE_S = 60  # this much of every recording is embedded before the rest of any
_PATHS = ("path", "infants", "annotations")  # the fields of a `Source` that hold one


class BackgroundIngest(threading.Thread):
    """Ingests and embeds in turns, across infants, so that the loop can start on a sample."""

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
        """Ingests the source again and again, until `stopping` is set."""
        workspace = self.workspace.reopen()
        while not self.stopping.is_set():
            try:
                self._feed(workspace)
            except Exception as error:
                if not self.has_sample.is_set():
                    self.failure = error
                    return
                warn(f"New recordings could not be taken up: {error}")
            finally:
                self._pace = None
                self.caught_up.set()
                self.has_sample.set()
            self.stopping.wait(NEW_FILES_S)

    def _feed(self, workspace: Workspace) -> None:
        source = self.source
        workspace.reload()  # cohort and window settings act at an ingest
        job = IngestJob(workspace, source.as_last_read(workspace.store)) if source else None
        for share_read in job.shares_read() if job else [1.0]:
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
            self._tell(job.result())
            self.source = _without_options(job.source, workspace)

    def _tell(self, result: dict[str, Any]) -> None:
        """Says what an ingest did, if anything. A file's trouble is told once."""
        for kind in ("skipped", "remarks"):
            rows = {(row["path"], row["reason"]): row for row in result[kind]}
            result[kind] = [row for key, row in rows.items() if key not in self._told]
            self._told |= rows.keys()
        result["conflicts"] = [row for row in result["conflicts"] if row in result["skipped"]]
        kinds = ("added", "labels", "changes", "reassigned", "repeats", "skipped", "remarks")
        if any(result[kind] for kind in kinds) or any(result["withdrawn"].values()):
            say(messages.ingested(result))

    def _embed(self, workspace: Workspace, everything: bool) -> Iterator[int]:
        """Embeds the start of each new recording or, with `everything`, all that is left."""
        if not everything and workspace.store.recordings.last_id() == self._last_recording:
            return
        self._last_recording = workspace.store.recordings.last_id()
        with workspace.lock("embed"):
            for until_s in (_SAMPLE_S, math.inf) if everything else (_SAMPLE_S,):
                saves = fill(workspace, until_s, shows_progress=False)
                yield from self._pace.timed(saves) if self._pace else saves


def remembered(workspace: Workspace, source: Source | None) -> Source | None:
    """Keeps a source for a later `cryloop run` or, given none, returns the one that was kept."""
    if source:
        fields = asdict(source)
        paths = {name: str(fields[name].absolute()) for name in _PATHS if fields[name]}
        workspace.store.facts.source = fields | paths
        return source
    if not (kept := workspace.store.facts.source):
        return None
    if not Path(kept["path"]).exists():
        warn(
            f"{kept['path']} is gone, so nothing new is taken up. "
            "If it moved, give `cryloop run` its new place."
        )
        return None
    kept |= {name: Path(kept[name]) for name in _PATHS if kept[name]}
    return _without_options(Source(**kept), workspace)


def _without_options(source: Source, workspace: Workspace) -> Source:
    """Leaves it to the store how a known source is read, so that a later correction holds."""
    if not source.stored_options(workspace.store):
        return source
    return Source(source.path, split=source.split, infants=source.infants)
