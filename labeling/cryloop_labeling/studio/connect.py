"""Reaching a project's Label Studio."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.server import Server, reach
from cryloop_platform.config.settings import Settings
from cryloop_platform.store import Store


@contextmanager
def open_studio(
    folder: Path, store: Store, settings: Settings, share: str | None = None
) -> Iterator[tuple[StudioAnnotator, Server | None]]:
    """The annotator of the project in `folder`, and its server if this call had to start one."""
    with reach(folder / "studio", settings.studio, share) as (access, server):
        yield StudioAnnotator(Client(access), store, settings, folder.name), server
