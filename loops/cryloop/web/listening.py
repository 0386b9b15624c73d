"""Opens a port, and serves an application on it."""

import socket
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from cryloop_platform.errors import UserError


def open_port(host: str, port: int) -> socket.socket:
    """Returns a socket that listens. Port 0 stands for any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        is_dual = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server((host, port), family=family, dualstack_ipv6=is_dual)
    except (OSError, TypeError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise UserError(
            f"Cannot listen on {host}, port {port}: {cause}. "
            f"Choose another with {'--port' if 'in use' in cause else '--host or --port'}."
        ) from error


def url_of(host: str, listening: socket.socket, scheme: str = "http") -> str:
    """Returns the address of the page on a socket, as reached through `host`."""
    shown = f"[{host}]" if ":" in host else host
    return f"{scheme}://{shown}:{listening.getsockname()[1]}/"


def quiet_server(
    app: ASGIApp, certificate: Path | None = None, private_key: Path | None = None
) -> uvicorn.Server:
    """Returns a server that logs no request, since an address may hold the token.

    Start it with `run([listening])`. With a certificate it serves HTTPS.
    """
    config = uvicorn.Config(
        app,
        log_level="critical",
        access_log=False,
        timeout_graceful_shutdown=1,
        ssl_certfile=certificate,
        ssl_keyfile=private_key,
    )
    return uvicorn.Server(config)
