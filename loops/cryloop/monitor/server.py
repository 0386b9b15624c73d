"""The monitor's page and its WebSocket. Nothing is served without the token."""

import asyncio
import contextlib
import secrets
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.requests import HTTPConnection

from cryloop.monitor.listener import Listener
from cryloop_platform.errors import UserError

SEND_WITHIN_S = 5.0  # a client that takes longer to accept a message is dropped
_TICK_S = 0.05  # between looks at the listener's state
_HEARTBEAT_S = 0.5  # an unchanged state is sent this often, so that the page can tell it is live
_COOKIE = "cryloop_monitor"  # holds the token
_COOKIE_LIFE_S = 365 * 86400
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Frame-Options": "DENY",
}
_TOKEN_FORM = """<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1">
<title>cryloop monitor</title>
<form style="font: 1.2rem system-ui; margin: 2rem"><p>This monitor needs its token.</p>
<input name="token" type="password" aria-label="Token" style="font: inherit">
<button style="font: inherit">Open</button></form>"""


def read_token(path: Path) -> str:
    """Returns the token in `path`, and makes one if there is none.

    It is kept between runs, so that a phone reconnects by itself after a restart.
    """
    path.touch(0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()


def application(listener: Listener, token: str) -> FastAPI:
    """Returns the web application that shows the listener's state to those who have `token`."""
    app = FastAPI(openapi_url=None)

    def is_allowed(connection: HTTPConnection) -> bool:
        given = connection.query_params.get("token") or connection.cookies.get(_COOKIE, "")
        origin = connection.headers.get("origin")
        is_own_page = origin is None or urlsplit(origin).netloc == connection.headers.get("host")
        return is_own_page and secrets.compare_digest(given.encode(), token.encode())

    @app.get("/")
    def page(request: Request) -> Response:
        if not is_allowed(request):
            return HTMLResponse(_TOKEN_FORM, 401, _HEADERS)
        if "token" not in request.query_params:
            return HTMLResponse(
                (Path(__file__).parent / "page.html").read_text("utf-8"), headers=_HEADERS
            )
        moved = RedirectResponse("/", 303, _HEADERS)  # takes the token out of the address bar
        moved.set_cookie(_COOKIE, token, _COOKIE_LIFE_S, httponly=True, samesite="lax")
        return moved

    @app.websocket("/ws")
    async def alerts(client: WebSocket) -> None:
        if not is_allowed(client):
            await client.close(1008)
            return
        await client.accept()
        with contextlib.suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            await _feed(client, listener, listens="listen" in client.query_params)

    return app


async def _feed(client: WebSocket, listener: Listener, listens: bool) -> None:
    """Sends one client the state, and with `listens` the sound, until the monitor stops.

    Each message is the whole present state. Nothing queues up for a slow client, and no other waits
    for it.
    """
    sent = None
    sent_at = 0.0
    played = listener.sound[-1][0] if listener.sound else -1
    while not listener.stopping.is_set():
        async with asyncio.timeout(SEND_WITHIN_S):
            if (state := listener.state()) != sent or time.monotonic() - sent_at > _HEARTBEAT_S:
                await client.send_json(state)
                sent, sent_at = state, time.monotonic()
            for number, pcm in listener.sound.copy() if listens else ():
                if number > played:
                    await client.send_bytes(pcm)
                    played = number
        await asyncio.sleep(_TICK_S)


def serve(
    listener: Listener, token: str, host: str, port: int, on_ready: Callable[[str], Any]
) -> None:
    """Starts the listener and serves its page until interrupted.

    Args:
        listener: One that has not been started.
        token: What a client must show.
        host: The address to listen on.
        port: The port, or 0 for any free one.
        on_ready: Is given the page's address once the port is open.
    """
    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from error
    config = uvicorn.Config(
        application(listener, token),
        log_level="critical",
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    listener.start()
    try:
        shown_host = f"[{host}]" if is_ipv6 else host
        on_ready(f"http://{shown_host}:{listening.getsockname()[1]}/")
        uvicorn.Server(config).run([listening])
    finally:
        listener.stopping.set()
        listener.join(10)
