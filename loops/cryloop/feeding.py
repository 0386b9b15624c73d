"""Takes recordings into a running project, in the background."""

import shutil
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from cryloop import wording
from cryloop.caching import unembedded
from cryloop.intake import Intake, Source
from cryloop.workspace import Workspace
from cryloop_platform.audio import RATE
from cryloop_platform.embedding import vectoriser
from cryloop_platform.progress import say

NEW_FILES_S = 300.0
FORECAST_AFTER_S = 20.0
_SAMPLE_S = 60


class Feeder(threading.Thread):
    """Ingests and embeds in turns, across infants, so that the loop can start on a sample of a large archive."""

    def __init__(self, workspace: Workspace, source: Source | None) -> None:
        super().__init__(name="feeder")
        self.workspace, self.source = workspace, source
        self.caught_up, self.has_sample, self.stopping = threading.Event(), threading.Event(), threading.Event()
        self.failure: Exception | None = None
        self._told: set[tuple[str, str]] = set()
        self._embedded, self._last_recording = 0, None

    def run(self) -> None:
        workspace = self.workspace.twin()
        while not self.stopping.is_set():
            try:
                self._feed(workspace)
            except Exception as error:
                if not self.has_sample.is_set():
                    self.failure = error
                    return
                say(f"New recordings could not be taken up: {error}")
            finally:
                self.caught_up.set()
                self.has_sample.set()
            self.stopping.wait(NEW_FILES_S)

    def _feed(self, workspace: Workspace) -> None:
        started, has_forecast = time.monotonic(), self.caught_up.is_set()
        intake = Intake(workspace, self.source) if self.source else None
        for share_read in (done / intake.files for done in intake.steps()) if intake else [1]:
            for _ in self._embed(workspace, everything=share_read >= 1):
                if self.stopping.is_set():
                    return
                self.has_sample.set()
                if not has_forecast and time.monotonic() - started > FORECAST_AFTER_S:
                    _forecast(workspace, share_read, self._embedded / (time.monotonic() - started))
                    has_forecast = True
            if self.stopping.is_set():
                return
        if intake:
            result = intake.result()
            result["skipped"] = [row for row in result["skipped"] if (row["path"], row["reason"]) not in self._told]
            self._told |= {(row["path"], row["reason"]) for row in result["skipped"]}
            if result["added"] or result["labels"] or result["skipped"]:
                say(wording.ingested(result))

    def _embed(self, workspace: Workspace, everything: bool) -> Iterator[None]:
        """The first minutes of every recording come before the rest of any."""
        if not everything and workspace.store.value("SELECT max(id) FROM recordings") == self._last_recording:
            return
        self._last_recording = workspace.store.value("SELECT max(id) FROM recordings")
        with workspace.alone("embed"):
            (missing, _), encoder = unembedded(workspace), vectoriser(workspace.settings.encoder)
            is_early = missing.clips["start"] < _SAMPLE_S * RATE
            for part in filter(len, (missing[is_early], missing[~is_early & everything])):
                for saved in part.fill_cache(encoder, shows_progress=False):
                    self._embedded += saved
                    yield


def _forecast(workspace: Workspace, share_read: float, clips_a_second: float) -> None:
    corpus = workspace.corpus()
    cache = corpus.vector_cache(vectoriser(workspace.settings.encoder))
    hours = (corpus.clips["stop"] - corpus.clips["start"]).sum() / RATE / 3600 / share_read
    held = cache.holds(corpus.keys).sum()
    left = len(corpus) / share_read - held
    if left / clips_a_second < FORECAST_AFTER_S:
        return
    needed, free = (
        sum(file.stat().st_size for file in cache.folder.iterdir()) / held * left,
        shutil.disk_usage(workspace.folder).free,
    )
    say(
        f"About {hours:,.1f} hours of audio. Embedding the rest takes about {wording.duration(left / clips_a_second)}, "
        f"and {needed / 2**30:,.2f} GiB of the {free / 2**30:,.0f} GiB free. A first batch is queued meanwhile."
    )


def remembered(workspace: Workspace, source: Source | None) -> Source | None:
    """The source is kept, so that a bare `cryloop run` goes on watching it."""
    paths = ("path", "infants", "annotations")
    if source:
        workspace.store.set_fact(
            "source", {k: str(v.absolute()) if k in paths and v else v for k, v in asdict(source).items()}
        )
        return source
    kept = workspace.store.fact("source")
    if kept and not Path(kept["path"]).exists():
        say(f"{kept['path']} is gone, so nothing new is taken up. If it moved, give `cryloop run` its new place.")
    elif kept:
        return Source(**kept | {name: Path(kept[name]) for name in paths if kept[name]})
    return None
