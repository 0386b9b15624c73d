"""`cryloop run`: keeps Label Studio up, takes in new recordings, and plays a round whenever the queue runs low."""

import math
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cryloop import backups, wording
from cryloop.intake import Intake, Source, unembedded
from cryloop.report.tracked import publish_rounds
from cryloop.rounds.stored import news, play_round
from cryloop.workspace import Workspace
from cryloop_labeling.studio.client import Client, StudioDown
from cryloop_labeling.studio.queue import Studio
from cryloop_labeling.studio.server import Server, reach
from cryloop_platform.audio import RATE
from cryloop_platform.corpus import Corpus
from cryloop_platform.embedding import vectoriser
from cryloop_platform.errors import UserError
from cryloop_platform.progress import say

POLL_S = 1.0
FULL_PULL_S = 20.0  # an edit changes no count, so it shows only in a full pull
NEW_FILES_S = PUBLISH_AGAIN_S = 300.0
FORECAST_AFTER_S, FIRST_BATCH_WITHIN_S = 20.0, 120.0
_SAMPLE_S = 60
_BACKLOG = 200  # clips that a round would rather embed itself than leave out


@contextmanager
def open_studio(workspace: Workspace, share: str | None = None) -> Iterator[tuple[Studio, Server | None]]:
    with reach(workspace.folder / "studio", workspace.settings.studio, share) as (access, server):
        yield Studio(Client(access), workspace.store, workspace.settings, workspace.folder.name), server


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
            for _ in self._embed(workspace, everything=share_read == 1):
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
    needed, free = (
        sum(file.stat().st_size for file in cache.folder.iterdir()) / held * left,
        shutil.disk_usage(workspace.folder).free,
    )
    say(
        f"About {hours:,.1f} hours of audio. Embedding the rest takes about {wording.duration(left / clips_a_second)}, "
        f"and {needed / 2**30:,.2f} GiB of the {free / 2**30:,.0f} GiB free. A first batch is queued meanwhile."
    )


def _remembered(workspace: Workspace, source: Source | None) -> Source | None:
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


def run(
    workspace: Workspace,
    source: Source | None = None,
    share: str | None = None,
    on_ready: Callable[[dict[str, Any]], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Goes on until `stop` is set or the user interrupts it, and leaves nothing running."""
    stop = stop or threading.Event()
    if source:
        source.rows()  # a mistake in it should show before any server starts
    with workspace.alone("run", wait=False):
        feeder = Feeder(workspace, _remembered(workspace, source))
        if not feeder.source and not len(workspace.corpus()):
            raise UserError("The project has no recordings. Name some: cryloop run SOURCE.")
        feeder.start()
        try:
            say("Reading and embedding the recordings." if source else "Resuming.")
            with open_studio(workspace, share) as (studio, server):
                feeder.caught_up.wait(FIRST_BATCH_WITHIN_S)
                feeder.has_sample.wait()
                if feeder.failure:
                    raise feeder.failure
                try:
                    _Watch(workspace, studio, server, feeder).keep(
                        stop, on_ready or (lambda ready: say(wording.ready(ready)))
                    )
                finally:
                    _last_pull(workspace, studio)
        finally:
            feeder.stopping.set()
            feeder.join()


def _last_pull(workspace: Workspace, studio: Studio) -> None:
    try:
        workspace.store.record_answers(studio.pull())
    except UserError:
        say("The last answers stay in Label Studio until the next `cryloop run`.")


class _Watch:
    def __init__(self, workspace: Workspace, studio: Studio, server: Server | None, feeder: Feeder) -> None:
        self.workspace, self.studio, self.server, self.feeder = workspace, studio, server, feeder
        self.seen: object = None
        self.pulled_at, self.publish_at, self.trouble = 0.0, 0.0, ""

    def keep(self, stop: threading.Event, on_ready: Callable[[dict[str, Any]], None]) -> None:
        is_announced = False
        while not stop.is_set():
            try:
                if self.server:
                    self.server.ensure_running()
                self._step()
                if not is_announced:
                    on_ready(self._addresses())
                    is_announced = True
                backups.daily(self.workspace)
                if time.monotonic() >= self.publish_at:
                    self.publish_at = math.inf if publish_rounds(self.workspace) else time.monotonic() + PUBLISH_AGAIN_S
                self.trouble = ""
                (self.workspace.folder / ".alive").touch()  # for health checks
            except (UserError, OSError) as error:
                # Once annotators are at work, the server stays up for them while someone mends the cause.
                if not is_announced and not isinstance(error, StudioDown):
                    raise
                if str(error) != self.trouble:
                    say(f"{error}\ncryloop keeps trying; no answer is lost.")
                self.trouble = str(error)
                stop.wait(5 * POLL_S)
            stop.wait(POLL_S)

    def _step(self) -> None:
        signs = self.studio.projects(), news(self.workspace)[1:]
        if signs == self.seen and time.monotonic() - self.pulled_at < FULL_PULL_S:
            return
        self.workspace.reload()
        self.studio.settings = self.workspace.settings
        record = play_round(self.workspace, self.studio, only_when_low=True, sample=self._embedded)
        self.seen, self.pulled_at = signs, time.monotonic()
        if record:
            say(wording.round_done(record))
            self.publish_at = 0

    def _embedded(self) -> Corpus | None:
        """While the feeder is behind, a round works on the clips that it has reached. None once that is all."""
        corpus = self.workspace.corpus()
        held = corpus.vector_cache(vectoriser(self.workspace.settings.encoder)).holds(corpus.keys)
        is_behind = (~held).sum() > _BACKLOG or not self.feeder.caught_up.is_set()
        return corpus[held] if is_behind and (held & ~corpus.is_test).any() else None

    def _addresses(self) -> dict[str, Any]:
        access, project = self.studio.client.access, self.studio.projects()["main"]["id"]
        return {
            "url": access.public_url,
            "queue": f"{access.public_url}/projects/{project}/data?labeling=1",
            "login_file": access.login_file and str(access.login_file),
            "invitation": self.studio.client.invitation(),
        }
