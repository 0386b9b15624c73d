"""The Label Studio that cryloop installs and runs for a project, or the team's own."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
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
_START_WITHIN_S = 600


@dataclass(frozen=True)
class Access:
    url: str  # for cryloop
    token: str
    public_url: str  # for people
    login_file: Path | None = None

    def __repr__(self) -> str:
        return f"Access({self.public_url})"


def install() -> Path:
    """The Python of Label Studio's own environment, which pins older libraries than cryloop uses."""
    home = platformdirs.user_cache_path("cryloop", ensure_exists=True) / f"label-studio-{VERSION}"
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    with FileLock(f"{home}.lock"):
        if not (home / "installed").exists():
            say(
                f"Installing Label Studio {VERSION} in {home}. This takes a few minutes and 1 GB, once."
            )
            steps = (
                [sys.executable, "-m", "venv", home],
                [python, "-m", "pip", "install", f"label-studio=={VERSION}", "cheroot>=11,<12"],
            )
            for step in steps:
                if (
                    done := subprocess.run(list(map(str, step)), capture_output=True, text=True)
                ).returncode:
                    cause = (done.stderr or done.stdout).strip().splitlines()[-1]
                    raise UserError(
                        f"Installing Label Studio failed: {cause}\nCheck the connection and run this again."
                    )
            (home / "installed").touch()
    return python


def _free_port(host: str, wanted: int | None, first: int) -> int:
    for port in [wanted] if wanted else range(first, first + 200):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
                return port
            except OSError as error:
                cause = error.strerror
    raise UserError(
        f"Cannot listen on {host}, port {port}: {cause}. Free it, or choose another with --set studio.port=N."
    )


def _login(folder: Path) -> dict[str, str]:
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
        self.folder, login = folder, _login(folder)
        self.variables = {name.upper(): value for name, value in login.items()}
        self.variables |= {
            "BASE_DATA_DIR": str(folder / "data"),
            "ALLOWED_HOSTS": "127.0.0.1,localhost",
        }
        https = self._https(settings, share) if share else []
        port = _free_port("127.0.0.1", None if share else settings.port, 18080 if share else 8080)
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
        files = [
            str(path.absolute())
            for path in (settings.certificate, settings.private_key)
            if path and path.is_file()
        ]
        if len(files) < 2:
            raise UserError(
                "--share serves HTTPS only. Set studio.certificate and studio.private_key to the lab's PEM files."
            )
        if not (
            address := re.fullmatch(
                r"(?:https://)?([\w.-]+)(?::(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}))?/?", share
            )
        ):
            raise UserError(
                f"--share takes this machine's name, such as cry.lab.example or cry.lab.example:8443, not {share!r}."
            )
        host = address[1]
        # A machine's own name often resolves to loopback on the machine itself, so it is not what we bind to.
        interface = (
            "127.0.0.1"
            if host.endswith("localhost")
            else host
            if re.fullmatch(r"[\d.]+", host)
            else "0.0.0.0"
        )
        port = _free_port(interface, int(address[2] or settings.port or 8443), 0)
        public = f"https://{host}:{port}"
        self.variables |= {
            "HOST": public,
            "CSRF_TRUSTED_ORIGINS": public,
            "SESSION_COOKIE_SECURE": "1",
            "ALLOWED_HOSTS": f"127.0.0.1,{host}",
        }
        return ["--https", interface, str(port), *files]

    def ensure_running(self) -> None:
        if self.process and self.process.poll() is None:
            return
        say(
            "Label Studio stopped; starting it again." if self.process else "Starting Label Studio."
        )
        private_folder(self.folder / "data")
        # It also reads unprefixed names such as HOST and DEBUG, so it inherits next to nothing.
        environment = {
            name: os.environ[name]
            for name in ("PATH", "HOME", "LANG", "SYSTEMROOT", "TMPDIR")
            if name in os.environ
        }
        environment |= {f"LABEL_STUDIO_{name}": value for name, value in self.variables.items()}
        with (self.folder / "server.log").open("wb") as log:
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
                raise UserError(
                    f"Label Studio did not start. Its last words are in {self.folder / 'server.log'}."
                )
            time.sleep(0.2)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.communicate()


def _is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def reach(
    folder: Path, settings: StudioSettings, share: str | None = None
) -> Iterator[tuple[Access, Server | None]]:
    """The team's own server, the one that another cryloop runs for this project, or one started for this block."""
    if settings.url:
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise UserError(
                f"studio.url is set, so put a token of that Label Studio in the variable {TOKEN_VARIABLE}."
            )
        yield (
            Access(
                settings.url.rstrip("/"), token, (settings.public_url or settings.url).rstrip("/")
            ),
            None,
        )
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
        yield (
            Access(
                token=_login(folder)["user_token"],
                login_file=folder / "login.json",
                **json.loads(address.read_text()),
            ),
            None,
        )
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
