"""`cryloop run`: keeps Label Studio up, takes in new recordings, and runs rounds when due."""

import threading
import time
from collections.abc import Callable
from typing import Any

from cryloop.live.background_ingest import BackgroundIngest, remembered
from cryloop.live.publisher import Publisher
from cryloop.report import messages
from cryloop.rounds.runner import input_fingerprint, run_round
from cryloop.workspace import backups
from cryloop.workspace.core import Workspace
from cryloop.workspace.ingest import Source
from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import StudioDown
from cryloop_labeling.studio.connect import open_studio
from cryloop_labeling.studio.payloads import queue_link
from cryloop_labeling.studio.server import Server
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.errors import UserError
from cryloop_platform.system.progress import say, warn

POLL_S = 1.0  # between looks at Label Studio's counts
PULL_ANYWAY_S = 20.0  # an edit changes no count
FIRST_BATCH_WITHIN_S = 120.0  # after this, the first batch comes from the clips embedded so far
_POLLS_AFTER_TROUBLE = 5  # left out before the next try
_BACKLOG = 200  # clips that a round would rather embed itself than leave out


def run(
    workspace: Workspace,
    source: Source | None = None,
    share: str | None = None,
    on_ready: Callable[[dict[str, Any]], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Runs the loop until `stop` is set or the user interrupts it, and leaves nothing running.

    Args:
        workspace: the project.
        source: recordings to take in and keep watching; by default those of the last run.
        share: the host name under which to serve HTTPS too.
        on_ready: is given the addresses once the queue is filled; by default they are printed.
        stop: ends the loop when it is set.
    """
    stop = stop or threading.Event()
    if source:
        source.rows()  # a mistake in it should show before any server starts
    with workspace.lock("run", wait=False):
        background = BackgroundIngest(workspace, remembered(workspace, source))
        if not background.source and not len(workspace.corpus()):
            raise UserError("The project has no recordings. Name some: cryloop run SOURCE.")
        background.start()
        try:
            say("Reading and embedding the recordings." if source else "Resuming.")
            connection = open_studio(workspace.folder, workspace.store, workspace.settings, share)
            with connection as (studio, server):
                background.caught_up.wait(FIRST_BATCH_WITHIN_S)
                background.has_sample.wait()
                if background.failure:
                    raise background.failure
                watch = _Watch(workspace, studio, server, background)
                try:
                    watch.keep(stop, on_ready or (lambda ready: say(messages.ready(ready))))
                finally:
                    watch.finish()
        finally:
            background.stopping.set()
            background.join()


class _Watch:
    """Polls Label Studio, and runs a round when something has changed."""

    def __init__(
        self,
        workspace: Workspace,
        studio: StudioAnnotator,
        server: Server | None,
        background: BackgroundIngest,
    ) -> None:
        self.workspace = workspace
        self.studio = studio
        self.server = server
        self.background = background
        self.seen: object = None  # the counts and inputs at the last pull
        self.pulled_at = 0.0
        self.publisher = Publisher(workspace)
        self.trouble = ""  # the last error, which is reported only once

    def keep(self, stop: threading.Event, on_ready: Callable[[dict[str, Any]], None]) -> None:
        """Polls until `stop` is set, and waits out whatever may be mended meanwhile."""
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
                self.publisher.poll()
                self.trouble = ""
                (self.workspace.folder / ".alive").touch()  # for health checks
            except (UserError, OSError) as error:
                # Once annotators are at work, the server stays up while someone mends the cause.
                if not is_announced and not isinstance(error, StudioDown):
                    raise
                if str(error) != self.trouble:
                    warn(f"{error}\ncryloop keeps trying; no answer is lost.")
                self.trouble = str(error)
                stop.wait(_POLLS_AFTER_TROUBLE * POLL_S)
            stop.wait(POLL_S)

    def finish(self) -> None:
        """Stores the last answers and publishes the last rounds."""
        try:
            self.workspace.store.answers.record(self.studio.pull())
        except UserError:
            warn("The last answers stay in Label Studio until the next `cryloop run`.")
        self.publisher.finish()

    def _step(self) -> None:
        signs = self.studio.projects(), input_fingerprint(self.workspace)[1:]
        if signs == self.seen and time.monotonic() - self.pulled_at < PULL_ANYWAY_S:
            return
        self.workspace.reload()
        self.studio.settings = self.workspace.settings
        record = run_round(self.workspace, self.studio, only_when_low=True, sample=self._embedded)
        self.seen, self.pulled_at = signs, time.monotonic()
        if record:
            say(messages.round_done(record))
            self.publisher.is_behind = True

    def _embedded(self) -> Corpus | None:
        """The clips embedded so far, for a round to work on, or None once that is nearly all."""
        corpus = self.workspace.corpus()
        held = corpus.vector_cache(vectoriser(self.workspace.settings.encoder)).holds(corpus.keys)
        is_behind = (~held).sum() > _BACKLOG or not self.background.caught_up.is_set()
        return corpus[held] if is_behind and (held & ~corpus.is_test).any() else None

    def _addresses(self) -> dict[str, Any]:
        access = self.studio.client.access
        project = self.studio.projects()["main"]["id"]
        return {
            "url": access.public_url,
            "queue": queue_link(self.studio.client, project),
            "login_file": access.login_file and str(access.login_file),
            "invitation": self.studio.client.invitation(),
        }
