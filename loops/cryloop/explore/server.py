"""Serves the page from a thread, so that a notebook can go on meanwhile."""

import threading
from pathlib import Path
from typing import Self

from cryloop.explore.explorer import Explorer
from cryloop.explore.routes import application
from cryloop.web.access import read_token
from cryloop.web.listening import open_port, quiet_server, url_of
from cryloop.workspace.core import Workspace

_LOOPBACK = "127.0.0.1"
_TOKEN = ".explore-token"  # in the project's folder
_CLOSE_WITHIN_S = 5


class ExplorePage:
    """The page of a project, served until `close`, the end of a `with` block, or of the program.

    Attributes:
        url: Its address, at which a browser is asked for the token.
        link: The address with the token in it. Keep it out of logs and shared notebooks.
        token_file: Where the token is kept.
    """

    def __init__(self, workspace: Workspace, port: int = 0, round: str | int | None = None) -> None:
        listening = open_port(_LOOPBACK, port)  # first, since the map may take a while
        try:
            self.token_file: Path = workspace.folder / _TOKEN
            token = read_token(self.token_file)
            self._server = quiet_server(application(Explorer(workspace, round), token))
        except BaseException:
            listening.close()
            raise
        self.url = url_of(_LOOPBACK, listening)
        self.link = f"{self.url}?token={token}"
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Blocks until the page is closed, or the user interrupts."""
        while self._thread.is_alive():
            self._thread.join(1)  # a wait without end cannot be interrupted on Windows

    def close(self) -> None:
        """Stops serving."""
        self._server.should_exit = True
        self._thread.join(_CLOSE_WITHIN_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<cryloop explore at {self.url}; `.link` opens it without asking for the token>"
