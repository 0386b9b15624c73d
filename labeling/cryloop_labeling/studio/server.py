"""The Label Studio that cryloop installs and runs for a project, or the team's own."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import platformdirs
from filelock import FileLock, Timeout

from cryloop_platform.config.settings import StudioSettings
from cryloop_platform.errors import UserError
from cryloop_platform.system.files import atomic_write, private_folder
from cryloop_platform.system.progress import say

VERSION = "1.23.2"
TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_INSIDE = Path(__file__).parent / "inside"
_START_WITHIN_S = 600  # the first start builds the database, which is slow on a busy machine
_PORTS_TRIED = 200  # from the first choice upwards
_LOCAL_PORT = 8080
_LOCAL_PORT_WHEN_SHARED = 18080  # leaves the usual one free for HTTPS
_SHARED_PORT = 8443
_HIGHEST_PORT = 65535
_INHERITED = ("PATH", "HOME", "LANG", "SYSTEMROOT", "TMPDIR")  # it would also read HOST or DEBUG


@dataclass(frozen=True)
class Access:
    """How to reach a Label Studio. Its token is never printed."""

    url: str  # for cryloop
    token: str
    public_url: str  # for people
    login_file: Path | None = None

    def __repr__(self) -> str:
        return f"Access({self.public_url})"


def install() -> Path:
    """Installs Label Studio once, and returns the Python of its environment.

    It needs an environment of its own, because it pins older libraries than cryloop uses.
    """
    home = platformdirs.user_cache_path("cryloop", ensure_exists=True) / f"label-studio-{VERSION}"
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    with FileLock(f"{home}.lock"):
        if not (home / "installed").exists():
            say(f"Installing Label Studio in {home}. This takes a few minutes and 1 GB, once.")
            _run_installer(sys.executable, "-m", "venv", home)
            _run_installer(
                python, "-m", "pip", "install", f"label-studio=={VERSION}", "cheroot>=11,<12"
            )
            (home / "installed").touch()
    return python


def _run_installer(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr or done.stdout).strip().splitlines()[-1]
        raise UserError(
            f"Installing Label Studio failed: {cause}\nCheck the connection and run this again."
        )


def _free_port(host: str, ports: Sequence[int]) -> int:
    """The first of `ports` that nothing listens on."""
    for port in ports:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
                return port
            except OSError as error:
                cause = error.strerror
    raise UserError(
        f"Cannot listen on {host}, port {port}: {cause}. "
        "Free it, or choose another with --set studio.port=N."
    )


def _local_ports(settings: StudioSettings, is_shared: bool) -> Sequence[int]:
    if settings.port and not is_shared:
        return [settings.port]
    first = _LOCAL_PORT_WHEN_SHARED if is_shared else _LOCAL_PORT
    return range(first, first + _PORTS_TRIED)


def _interface(host: str) -> str:
    """What to listen on for a name. A machine's own name often resolves to loopback there."""
    if host.endswith("localhost"):
        return "127.0.0.1"
    return host if re.fullmatch(r"[\d.]+", host) else "0.0.0.0"


def _login(folder: Path) -> dict[str, str]:
    """The lead's address, password and token, drawn on first use."""
    if not (path := folder / "login.json").exists():
        login = {
            "username": "lead@cryloop.invalid",
            "password": secrets.token_urlsafe(18),
            "user_token": secrets.token_hex(20),
        }
        with atomic_write(path) as partial:
            partial.touch(0o600)
            partial.write_text(json.dumps(login, indent=2))
    return json.loads(path.read_text())


class Server:
    """A child process on loopback. With `share`, it also serves that host name over HTTPS."""

    def __init__(self, folder: Path, settings: StudioSettings, share: str | None) -> None:
        self.folder = folder
        login = _login(folder)
        self.variables = {name.upper(): value for name, value in login.items()}
        self.variables |= {
            "BASE_DATA_DIR": str(folder / "data"),
            "ALLOWED_HOSTS": "127.0.0.1,localhost",
        }
        https = self._https(settings, share) if share else []
        port = _free_port("127.0.0.1", _local_ports(settings, bool(share)))
        self.command = [
            str(install()),
            str(_INSIDE / "serve.py"),
            "127.0.0.1",
            str(port),
            "--with-parent",
            *https,
        ]
        url = f"http://127.0.0.1:{port}"
        self.access = Access(
            url, login["user_token"], self.variables.get("HOST", url), folder / "login.json"
        )
        self.process: subprocess.Popen[bytes] | None = None

    def _https(self, settings: StudioSettings, share: str) -> list[str]:
        """Sets the variables for serving HTTPS, and returns the arguments for it."""
        paths = (settings.certificate, settings.private_key)
        files = [str(path.absolute()) for path in paths if path and path.is_file()]
        if len(files) < 2:
            raise UserError(
                "--share serves HTTPS only. "
                "Set studio.certificate and studio.private_key to the lab's PEM files."
            )
        address = re.fullmatch(r"(?:https://)?([\w.-]+)(?::(\d+))?/?", share)
        if not address or int(address[2] or 0) > _HIGHEST_PORT:
            raise UserError(
                "--share takes this machine's name, such as cry.lab.example or "
                f"cry.lab.example:8443, not {share!r}."
            )
        host = address[1]
        interface = _interface(host)
        port = _free_port(interface, [int(address[2] or 0) or settings.port or _SHARED_PORT])
        public = f"https://{host}:{port}"
        self.variables |= {
            "HOST": public,
            "CSRF_TRUSTED_ORIGINS": public,
            "SESSION_COOKIE_SECURE": "1",
            "ALLOWED_HOSTS": f"127.0.0.1,{host}",
        }
        return ["--https", interface, str(port), *files]

    def ensure_running(self) -> None:
        """Starts the server unless it is running, and waits until it answers."""
        if self.process and self.process.poll() is None:
            return
        say(
            "Label Studio stopped; starting it again." if self.process else "Starting Label Studio."
        )
        private_folder(self.folder / "data")
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {f"LABEL_STUDIO_{name}": value for name, value in self.variables.items()}
        log_file = self.folder / "server.log"
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        deadline = time.monotonic() + _START_WITHIN_S
        while not _is_up(self.access.url):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise UserError(f"Label Studio did not start. Its last words are in {log_file}.")
            time.sleep(0.2)

    def stop(self) -> None:
        """Ends the server and waits for it."""
        if self.process:
            self.process.terminate()
            self.process.communicate()


def _is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _access_to_own_server(url: str, public_url: str | None) -> Access:
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise UserError(
            f"studio.url is set, so put a token of that Label Studio in {TOKEN_VARIABLE}."
        )
    return Access(url.rstrip("/"), token, (public_url or url).rstrip("/"))


@contextmanager
def reach(
    folder: Path, settings: StudioSettings, share: str | None = None
) -> Iterator[tuple[Access, Server | None]]:
    """Yields access to a project's Label Studio, and the server if this block had to start it.

    That is the team's own server, or the one that another cryloop is running, or else a new one.
    """
    if settings.url:
        yield _access_to_own_server(settings.url, settings.public_url), None
        return
    address = private_folder(folder) / "address.json"
    lock = FileLock(folder / "server.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        if not address.exists():
            raise UserError(
                "Another cryloop is starting Label Studio for this project. Try again in a moment."
            ) from None
        token = _login(folder)["user_token"]
        urls = json.loads(address.read_text())
        yield Access(token=token, login_file=folder / "login.json", **urls), None
        return
    server = None
    try:
        address.unlink(missing_ok=True)
        server = Server(folder, settings, share)
        server.ensure_running()
        with atomic_write(address) as partial:
            partial.write_text(
                json.dumps({"url": server.access.url, "public_url": server.access.public_url})
            )
        yield server.access, server
    finally:
        if server:
            server.stop()
        address.unlink(missing_ok=True)
        lock.release()
