"""`monitor`: puts a source, a detector and the page together, and runs them."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from cryloop.monitor.audio_source import AudioSource
from cryloop.monitor.camera import open_camera
from cryloop.monitor.listener import Listener
from cryloop.monitor.speaker import Speaker
from cryloop.serving.predictor import Predictor
from cryloop_platform.errors import UserError, needs_extra
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.arguments import Overrides, Within, checked
from cryloop_platform.system.progress import say

if TYPE_CHECKING:
    import uvicorn

    from cryloop.monitor.collector import Collector


@checked
def listen(
    model: str | Path,
    source: str | Path = "mic",
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Within(0, 65535)] = 8765,
    name: str | None = None,
    camera: str | Path | None = None,
    speaker: str | None = None,
    certificate: str | Path | None = None,
    private_key: str | Path | None = None,
    state: str | Path | None = None,
    speed: Annotated[float, Within(0.1)] = 1,
    target: str | None = None,
    collect: bool = False,
    infant: str | None = None,
    project: str | Path = ".",
    preset: str | Path | None = None,
    overrides: Overrides = (),
    on_ready: Callable[[dict[str, Any]], object] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Listens for crying and serves the alarm's page, until Ctrl-C or `stop`. It is `monitor`.

    Args:
        model: A folder from `export model`.
        source: mic, mic:DEVICE, a stream's address or a file.
        host: The address to serve on. Beyond loopback the page is served over HTTPS.
        port: The port, or 0 for any free one.
        name: What the page calls this monitor, such as the room's name.
        camera: What the page may look through: source, cam, cam:DEVICE, an address or a file.
        speaker: The sound card that the page may talk through, such as "default".
        certificate: A PEM certificate for HTTPS. Default: one that cryloop makes.
        private_key: The PEM key of `certificate`.
        state: Where the token and the history are kept. Default: the user's state folder.
        speed: Plays a file this many times faster.
        target: The class to detect. Default: the one that the model was exported for.
        collect: Adds uncertain windows to the pool of `project`.
        infant: With `collect`, the training infant who is heard.
        project: The project's folder, for `collect`.
        preset: A preset that changes only the `clips` settings.
        overrides: The same as assignments, such as "clips.hop_s=1".
        on_ready: Is given the result as soon as the port is open. Default: it is logged.
        stop: Ends the monitor when another thread sets it.

    Returns:
        `url`; `other_urls`, on the machine's other networks; `token_file`; `link_file`, which holds
        the address with its token and as a QR code; `is_loopback`; and for HTTPS the certificate's
        `fingerprint` and whether it `is_self_signed`.
    """
    with needs_extra("monitor"):
        from cryloop.monitor import network, state_folder
        from cryloop.monitor.invitation import invitation, write_link
        from cryloop.monitor.server import application
        from cryloop.web.listening import open_port, quiet_server, url_of

    overrides = list(overrides)
    audio_source = AudioSource(str(source), speed)
    tls = network.given_certificate(_path(certificate), _path(private_key))
    eye = open_camera(str(camera), audio_source) if camera else None
    voice = Speaker(speaker) if speaker else None
    with ExitStack() as stack:
        collector = _collector(collect, infant, project, preset, overrides)
        if collector:
            stack.callback(collector.close)
        predictor = Predictor(Path(model), preset, overrides)
        _, threshold = predictor.detects(target)
        if not threshold <= 1:  # which is also true of NaN
            raise UserError(
                f"No probability reaches the threshold of {model}, so the alarm would never sound. "
                "Export it again, with more --false-alarms-per-hour."
            )
        predictor.predict([np.zeros(RATE, np.float32)])  # loads the weights before the first cry
        listening = stack.enter_context(open_port(host, port))
        hosts = network.reachable_hosts(host, listening)
        folder = Path(state).absolute() if state else state_folder.default_folder()
        identity = stack.enter_context(state_folder.claim(folder, name, audio_source.key, port))
        if not tls and not network.is_loopback(listening):
            with state_folder.setting_up(folder):
                tls = network.own_certificate(folder, hosts)
        url, *other_urls = (url_of(one, listening, "https" if tls else "http") for one in hosts)
        result = {
            "url": url,
            "other_urls": other_urls,
            "is_loopback": network.is_loopback(listening),
            "token_file": str(folder / "token"),
            "link_file": str(write_link(folder, identity.number, f"{url}?token={identity.token}")),
            "fingerprint": network.fingerprint(tls) if tls else None,
            "is_self_signed": bool(tls and tls.authority),
        }
        listener = Listener(predictor, audio_source, identity.history, target, collector)
        app = application(listener, identity, eye, voice, tls.authority if tls else None)
        server = quiet_server(app, tls.chain, tls.private_key) if tls else quiet_server(app)
        stop = stop or threading.Event()
        with suppress(KeyboardInterrupt), _serving(server, listening, stop), listener.running():
            if on_ready:
                on_ready(result)
            else:
                say(invitation(result, shows_token=False))
            while not stop.wait(1):  # in steps, or Windows would not notice Ctrl-C
                pass
    return result


def _path(path: str | Path | None) -> Path | None:
    return Path(path) if path else None


def _collector(
    collect: bool,
    infant: str | None,
    project: str | Path,
    preset: str | Path | None,
    overrides: list[str],
) -> "Collector | None":
    if not collect:
        if infant is not None:
            raise UserError(
                "--infant says whose windows are collected: add --collect. "
                "To name this monitor, use --name."
            )
        return None
    if not infant or not infant.strip():
        raise UserError("--collect needs to know who is heard: add --infant NAME.")
    from cryloop.monitor.collector import Collector
    from cryloop.workspace.core import Workspace

    return Collector(Workspace(project, preset, overrides), infant)


@contextmanager
def _serving(
    server: "uvicorn.Server", listening: socket.socket, stop: threading.Event
) -> Iterator[None]:
    """Serves during the block, in a thread, since a notebook's own thread has an event loop."""

    def serve() -> None:
        try:
            server.run([listening])
        finally:
            if not server.should_exit:  # a monitor with no page must not seem to be running
                stop.set()

    thread = threading.Thread(target=serve, name="server", daemon=True)
    thread.start()
    try:
        yield
        if not thread.is_alive():
            raise UserError("The monitor's server stopped. Start it again.")
    finally:
        server.should_exit = True
        thread.join(10)
