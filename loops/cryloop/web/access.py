"""Keeps a web application behind a token. Nothing is served without it."""

import hashlib
import html
import re
import secrets
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_POLICY_VIOLATION = 1008  # the WebSocket's code for a refusal
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def new_token() -> str:
    """Returns a secret that fits in an address."""
    return secrets.token_urlsafe(24)


def read_token(path: Path) -> str:
    """Returns the token in `path`, and makes one if there is none."""
    path.touch(0o600)
    if not path.read_text(errors="replace").strip():
        path.write_text(new_token())
    return path.read_text(errors="replace").strip()


def _tokens_in(pasted: str) -> list[str]:
    """Returns what may be the token in text that brought spaces or the whole address along."""
    return [pasted.strip(), *re.findall(r"[?&]token=([^&#\s]+)", pasted)[:1]]


class TokenGate:
    """Middleware that guards every route and WebSocket of an application.

    A client shows the token as `?token=`, or in the cookie that opening `/?token=` gives it.
    Use it as `app.add_middleware(TokenGate, token=token, title="cryloop monitor")`.

    Args:
        app: What is guarded.
        token: The secret.
        title: The heading of the form that asks for it.
        remember_s: How long a browser keeps the cookie. Default: until it closes.
    """

    def __init__(self, app: ASGIApp, token: str, title: str, remember_s: int | None = None) -> None:
        self.app = app
        self.token = token
        self.title = title
        self.remember_s = remember_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        handler = self.app if scope["type"] == "lifespan" else self._handler(HTTPConnection(scope))
        await handler(scope, receive, send_with_headers)

    def _handler(self, connection: HTTPConnection) -> ASGIApp:
        """Returns what answers a request: the application, a refusal or a redirect."""
        is_socket = connection.scope["type"] == "websocket"
        given = connection.query_params.get("token")
        if not self._is_allowed(connection, given):
            return WebSocketClose(_POLICY_VIOLATION) if is_socket else self._form(bool(given))
        if given and not is_socket and connection.scope["path"] == "/":
            return self._remember(connection)
        return self.app

    def _is_allowed(self, connection: HTTPConnection, given: str | None) -> bool:
        origin = connection.headers.get("origin")
        if origin is not None and urlsplit(origin).netloc != connection.headers.get("host"):
            return False
        shown = _tokens_in(given) if given else connection.cookies.values()
        return any(secrets.compare_digest(one.encode(), self.token.encode()) for one in shown)

    def _form(self, was_wrong: bool) -> Response:
        form = Template((Path(__file__).parent / "token.html").read_text("utf-8"))
        problem = "That token is wrong. Check it and try again." if was_wrong else ""
        return HTMLResponse(form.substitute(title=html.escape(self.title), problem=problem), 401)

    def _remember(self, connection: HTTPConnection) -> Response:
        """Moves the token from the address bar into a cookie."""
        scheme = connection.url.scheme
        # Cookies ignore ports, so each token needs a name of its own, or two pages would share one.
        name = f"cryloop_{scheme}_{hashlib.sha256(self.token.encode()).hexdigest()[:8]}"
        rest = connection.url.remove_query_params("token").query
        moved = RedirectResponse(f"/?{rest}" if rest else "/", 303)
        moved.set_cookie(
            name,
            self.token,
            self.remember_s,
            secure=scheme == "https",
            httponly=True,
            samesite="lax",
        )
        return moved
