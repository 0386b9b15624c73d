"""`cryloop run`: keeps Label Studio up, takes in new recordings, and plays a round whenever the queue runs low."""

import threading
import time
from collections.abc import Callable
from typing import Any

from cryloop.live.background_ingest import BackgroundIngest, remembered
from cryloop.report import messages
from cryloop.report.publish import publish_rounds
from cryloop.rounds.runner import input_fingerprint, run_round
from cryloop.workspace import backups
from cryloop.workspace.core import Workspace
from cryloop.workspace.ingest import Source
from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import StudioDown
from cryloop_labeling.studio.connect import open_studio
from cryloop_labeling.studio.server import Server
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.errors import UserError
from cryloop_platform.system.progress import say

POLL_S = 1.0
PULL_ANYWAY_S = 20.0  # an edit changes no count
PUBLISH_AGAIN_S = 300.0
FIRST_BATCH_WITHIN_S = 120.0
_BACKLOG = 200  # clips that a round would rather embed itself than leave out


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
    with workspace.lock("run", wait=False):
        background = BackgroundIngest(workspace, remembered(workspace, source))
        if not background.source and not len(workspace.corpus()):
            raise UserError("The project has no recordings. Name some: cryloop run SOURCE.")
        background.start()
        try:
            say("Reading and embedding the recordings." if source else "Resuming.")
            with open_studio(workspace.folder, workspace.store, workspace.settings, share) as (
                studio,
                server,
            ):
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
    def __init__(
        self,
        workspace: Workspace,
        studio: StudioAnnotator,
        server: Server | None,
        background: BackgroundIngest,
    ) -> None:
        self.workspace, self.studio, self.server, self.background = (
            workspace,
            studio,
            server,
            background,
        )
        self.seen: object = None
        self.pulled_at, self.publish_from, self.is_published, self.trouble = 0.0, 0.0, False, ""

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
                if time.monotonic() >= self.publish_from:
                    self.publish()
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

    def publish(self) -> None:
        """Scoring every earlier round again grows with the project, so it gets a fifth of the time at most."""
        if not self.is_published:
            started = time.monotonic()
            self.publish_from = time.monotonic() + PUBLISH_AGAIN_S
            if publish_rounds(self.workspace):
                self.is_published = True
                self.publish_from = started + 5 * (time.monotonic() - started)

    def finish(self) -> None:
        try:
            self.workspace.store.answers.record(self.studio.pull())
        except UserError:
            say("The last answers stay in Label Studio until the next `cryloop run`.")
        self.publish()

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
            self.is_published = False

    def _embedded(self) -> Corpus | None:
        """While the feeder is behind, a round works on the clips that it has reached. None once that is all."""
        corpus = self.workspace.corpus()
        held = corpus.vector_cache(vectoriser(self.workspace.settings.encoder)).holds(corpus.keys)
        is_behind = (~held).sum() > _BACKLOG or not self.background.caught_up.is_set()
        return corpus[held] if is_behind and (held & ~corpus.is_test).any() else None

    def _addresses(self) -> dict[str, Any]:
        access = self.studio.client.access
        project = self.studio.projects()["main"]["id"]
        return {
            "url": access.public_url,
            "queue": f"{access.public_url}/projects/{project}/data?labeling=1",
            "login_file": access.login_file and str(access.login_file),
            "invitation": self.studio.client.invitation(),
        }
