"""Sends a platform's script over a real websocket."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import websockets

from dulcet.errors import DulcetError
from dulcet.protocols.adapter import Credentials
from dulcet.protocols.recorded_call import Call, Script
from dulcet.protocols.registry import PLATFORMS
from dulcet.stream.client import endpoint, open_socket


async def replay(
    call: Call,
    platform: str,
    url: str,
    credentials: Credentials,
    *,
    speed: float = 1.0,
    on_reply: Callable[[str], object],
) -> None:
    """Play `call` to the server at `url`. Raises `DulcetError` if it refuses or breaks off."""
    script = PLATFORMS[platform](call, credentials, endpoint(url, platform, {}))
    await play(script, platform, url, speed=speed, on_reply=on_reply)


async def play(
    script: Script, platform: str, url: str, *, speed: float, on_reply: Callable[[str], object]
) -> None:
    """Send `script` at `speed` times real time, and pass on all that the server says."""
    address = endpoint(url, platform, script.query)
    socket = await open_socket(address, script.headers, subprotocol=script.subprotocol)
    replied = asyncio.Event()
    async with socket:
        sending = asyncio.create_task(_send(socket, script, speed, replied))
        # A sender that fails would otherwise leave the call open until the server's idle limit.
        sending.add_done_callback(partial(_abort_on_fault, socket))
        try:
            async for reply in socket:
                replied.set()
                on_reply(str(reply))
        except websockets.ConnectionClosedError as error:
            code = socket.close_reason or "disconnected"
            raise DulcetError(f"the server ended the call: {code}", code=code) from error
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError, websockets.ConnectionClosed):
                await sending


def _abort_on_fault(socket: websockets.ClientConnection, sending: asyncio.Task[None]) -> None:
    fault = None if sending.cancelled() else sending.exception()
    if fault is not None and not isinstance(fault, websockets.ConnectionClosed):
        socket.transport.abort()


async def _send(
    socket: websockets.ClientConnection, script: Script, speed: float, replied: asyncio.Event
) -> None:
    started = time.monotonic()
    for step in script.steps:
        await asyncio.sleep(max(0.0, started + step.seconds / speed - time.monotonic()))
        replied.clear()
        await socket.send(step.message)
        if step.awaits_reply:
            await replied.wait()
    if script.hangs_up:
        # The answer to a ping comes after the server has read the audio ahead of it.
        await (await socket.ping())
        await socket.close()
