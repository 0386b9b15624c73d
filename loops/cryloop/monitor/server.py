"""The monitor's page, and the WebSockets for its state, sound, picture and talk-back."""

import asyncio
import queue
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, WebSocket, WebSocketDisconnect
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles

from cryloop.monitor.camera import Camera
from cryloop.monitor.devices import cause_of
from cryloop.monitor.listener import Listener
from cryloop.monitor.speaker import Speaker
from cryloop.monitor.state_folder import Identity
from cryloop.web.access import TokenGate

SEND_WITHIN_S = 5.0  # a client that takes longer to accept a message is dropped
LONGEST_TALK_S = 60.0  # the monitor hears no cry meanwhile, so a stuck button must let go
_TALK_SILENCE_S = 3.0  # a talker who sends nothing for this long has gone
_TICK_S = 0.05  # between looks for something new to send
_HEARTBEAT_S = 0.5  # an unchanged state is sent this often, so that the page can tell it is live
_REMEMBER_S = 365 * 86400  # how long a phone keeps the token
_PAGE = Path(__file__).parent / "page"


def application(
    listener: Listener,
    identity: Identity,
    camera: Camera | None = None,
    speaker: Speaker | None = None,
    authority: bytes | None = None,
) -> FastAPI:
    """Returns the web application. Without a camera or a speaker, their routes refuse.

    `authority` is the certificate that a phone may install.
    """
    # A trace would carry the token, whatever the environment asks for.
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False, "tracing": False})
    app.add_middleware(
        TokenGate, token=identity.token, title="cryloop monitor", remember_s=_REMEMBER_S
    )
    about = {
        "monitor": identity.number,
        "name": identity.name,
        "has_camera": bool(camera),
        "has_speaker": bool(speaker),
        "has_certificate": bool(authority),
    }
    turn_to_talk = asyncio.Lock()

    @app.get("/history")
    def history() -> dict[str, Any]:
        return {
            "events": [event._asdict() for event in identity.history.events],
            "listening": [stretch._asdict() for stretch in identity.history.listening],
        }

    @app.get("/certificate.crt")
    def certificate() -> Response:
        return Response(authority, 200 if authority else 404, None, "application/x-x509-ca-cert")

    @app.websocket("/ws")
    async def state(client: WebSocket) -> None:
        async with _accepted(client):
            await _send_state(client, listener, about, "listen" in client.query_params)

    @app.websocket("/camera")
    async def pictures(client: WebSocket) -> None:
        if not camera:
            return await client.close()
        async with _accepted(client):
            with camera.watching():
                await _send_pictures(client, camera)

    @app.websocket("/talk")
    async def talk(client: WebSocket, rate: Annotated[int, Query(ge=8000, le=192_000)]) -> None:
        if not speaker:
            return await client.close()
        async with _accepted(client):
            if turn_to_talk.locked():
                return await client.close(reason="Someone else is talking.")
            async with turn_to_talk:
                with listener.talking():
                    reason = await _play_voice(client, speaker, rate)
            await client.close(reason=reason)

    @app.websocket("/{other:path}")
    async def unknown(client: WebSocket) -> None:
        await client.close()

    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


@asynccontextmanager
async def _accepted(client: WebSocket) -> AsyncIterator[None]:
    """Accepts a client, whose leaving or dawdling then ends the block quietly."""
    await client.accept()
    with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
        yield


async def _send_state(
    client: WebSocket, listener: Listener, about: dict[str, Any], listens: bool
) -> None:
    """Sends one client the state, and with `listens` the sound, until the monitor stops.

    Each message is the whole present state. Nothing queues up for a slow client, and no other waits
    for it. `clock` lets the page see that messages reach it late.
    """
    sent = None
    sent_at = 0.0
    played = listener.sound[-1][0] if listener.sound else -1
    while not listener.stopping.is_set():
        if (state := listener.state()) != sent or time.monotonic() - sent_at > _HEARTBEAT_S:
            sent, sent_at = state, time.monotonic()
            message = state | about | {"clock": sent_at}
            await asyncio.wait_for(client.send_json(message), SEND_WITHIN_S)
        for number, pcm in listener.sound.copy() if listens else ():
            if number > played:
                await asyncio.wait_for(client.send_bytes(pcm), SEND_WITHIN_S)
                played = number
        await asyncio.sleep(_TICK_S)


async def _send_pictures(client: WebSocket, camera: Camera) -> None:
    """Answers each message from a client with the latest JPEG, or with why there is none.

    Because the client asks for each, a slow link gets fewer pictures and never old ones.
    """
    sent = None
    while True:
        await asyncio.wait_for(client.receive_text(), SEND_WITHIN_S)
        asked_at = time.monotonic()
        while (picture := camera.picture) is None or picture is sent:
            if time.monotonic() - asked_at > _HEARTBEAT_S:
                await client.send_json({"trouble": camera.trouble})
                break
            await asyncio.sleep(_TICK_S / 2)
        else:
            await asyncio.wait_for(client.send_bytes(sent := picture), SEND_WITHIN_S)


async def _play_voice(client: WebSocket, speaker: Speaker, rate: int) -> str:
    """Plays a client's 16-bit mono sound until it stops. Returns why, if it was cut off."""
    pieces: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    playing = asyncio.create_task(asyncio.to_thread(speaker.play, iter(pieces.get, None), rate))
    ends_at = time.monotonic() + LONGEST_TALK_S
    bytes_left = round(2 * rate * LONGEST_TALK_S)
    reason = ""
    try:
        while not playing.done() and not reason:
            message = await asyncio.wait_for(client.receive(), _TALK_SILENCE_S)
            if not (piece := message.get("bytes")):
                break
            pieces.put(piece[:bytes_left])
            bytes_left -= len(piece)
            if bytes_left <= 0 or time.monotonic() > ends_at:
                reason = "Talking stops after a minute, so that the monitor can listen."
    except TimeoutError:
        reason = "Your voice is not reaching the monitor."
    finally:
        pieces.put(None)
    try:
        await playing
    except Exception as error:
        return f"The room's speaker does not work: {cause_of(error)[:60]}."
    return reason
