"""Keeps the project's W&B run up to date from the live loop, which never waits for it."""

import time

from cryloop.report.publish import publish_rounds
from cryloop.workspace.core import Workspace
from cryloop_platform.tracking.delivery import Delivery, let_go

AGAIN_S = 300.0  # from a delivery that failed to the next
_SHARE = 0.2  # of the loop's time, at most: publishing scores all rounds again


class Publisher:
    """Starts one delivery at a time. Set `is_behind` after each round."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.is_behind = True
        self._delivery: Delivery | None = None
        self._not_before = 0.0

    def poll(self) -> None:
        """Starts a delivery if one is due."""
        if self._is_sending() or not self.is_behind or time.monotonic() < self._not_before:
            return
        started = time.monotonic()
        self._not_before = started + AGAIN_S  # stands if scoring raises
        self._delivery = publish_rounds(self.workspace, wait=False)
        self.is_behind = False
        self._not_before = started + (time.monotonic() - started) / _SHARE

    def finish(self) -> None:
        """Publishes the last rounds. An upload goes on by itself, so that Ctrl-C is prompt."""
        is_sending = self._is_sending()
        if self.is_behind or (is_sending and self.workspace.settings.wandb.mode == "offline"):
            publish_rounds(self.workspace)
        let_go()

    def _is_sending(self) -> bool:
        """Returns whether a delivery is going, and takes note of one that has failed."""
        if not self._delivery:
            return False
        if self._delivery.is_going:
            return True
        if self._delivery.failure:
            self.is_behind = True
            self._not_before = time.monotonic() + AGAIN_S
        self._delivery = None
        return False
