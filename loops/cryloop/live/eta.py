"""How long and how much disk the rest of an archive will take, judged by its first minute."""

import shutil
import time
from collections.abc import Iterator

import numpy as np

from cryloop.report import messages
from cryloop.workspace.core import Workspace
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.progress import say

FORECAST_AFTER_S = 20.0  # of work seen; with less than this left, there is no forecast
TIMED_SAVES = 2  # of the cache, after the first, from which the pace is taken


class Pace:
    """Measures how fast an archive is read and embedded.

    The two are timed apart: at first, a long file is read whole but embedded for a minute only.
    """

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.saves: list[tuple[int, float]] = []  # clips and seconds

    def timed(self, saves: Iterator[int]) -> Iterator[int]:
        """Passes on the count of clips in each save of the cache, and notes how long it took."""
        since = time.monotonic()
        for clips in saves:
            self.saves.append((clips, time.monotonic() - since))
            yield clips
            since = time.monotonic()

    @property
    def is_known(self) -> bool:
        """Whether enough work has been timed for a forecast."""
        return len(self.saves) > TIMED_SAVES and time.monotonic() - self.started > FORECAST_AFTER_S

    def seconds_left(self, clips_left: float, share_read: float) -> float:
        """Returns the time to embed `clips_left` and to read all beyond `share_read` of the files.

        The first save is left out, because it loaded the encoder.
        """
        clips, seconds = np.sum(self.saves[1:], axis=0)
        reading_s = time.monotonic() - self.started - seconds - self.saves[0][1]
        return clips_left * seconds / clips + reading_s * (1 / share_read - 1)


def forecast(workspace: Workspace, share_read: float, pace: Pace) -> None:
    """Logs the time and disk that the rest will take, given the share of files read so far."""
    corpus = workspace.corpus()
    cache = corpus.vector_cache(vectoriser(workspace.settings.encoder))
    hours = (corpus.clips["stop"] - corpus.clips["start"]).sum() / RATE / 3600 / share_read
    held = cache.holds(corpus.keys).sum()
    left = len(corpus) / share_read - held
    if (seconds := pace.seconds_left(left, share_read)) < FORECAST_AFTER_S:
        return
    needed = sum(file.stat().st_size for file in cache.folder.iterdir()) / held * left
    free = shutil.disk_usage(workspace.folder).free
    say(
        f"About {hours:,.1f} hours of audio. The rest takes about {messages.duration(seconds)}, "
        f"and {needed / 2**30:,.2f} GiB of the {free / 2**30:,.0f} GiB free. "
        "A first batch is queued meanwhile."
    )
