"""Binds the port and runs an app on it with uvicorn, over the `websockets` protocol."""

import asyncio
import gc
import ipaddress
import signal
import socket
from pathlib import Path
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from dulcet.errors import DulcetError
from dulcet.server.protocol import Protocol
from dulcet.server.service import StreamService

_BACKLOG = 2048


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    """A listening socket. Only a loopback address may go without a token."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise DulcetError(f"set DULCET_TOKEN to serve on {host}, which is not loopback")
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        raise DulcetError(f"cannot listen on {host} port {port}: {error.strerror}") from error


class StreamServer(uvicorn.Server):
    """Serves `app` until a signal. SIGTERM lets calls finish; Ctrl-C ends them with a summary."""

    def __init__(
        self, app: ASGIApp, service: StreamService, tls: tuple[Path, Path | None] | None = None
    ) -> None:
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            ws=Protocol,
            ws_max_size=service.limits.max_message_bytes,
            ws_per_message_deflate=False,
            # Under back-pressure a pong waits behind the audio. The idle limit finds dead peers.
            ws_ping_timeout=None,
            backlog=_BACKLOG,
            # At "info" uvicorn logs each URL, and with it any token in the query.
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=10,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        super().__init__(config)
        self._service = service
        self._hurry = asyncio.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        await super().startup(sockets)
        # Walking numba's many long-lived objects would stall every stream for 100 ms.
        gc.freeze()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.started and (sig == signal.SIGINT or self.should_exit):
            self._loop.call_soon_threadsafe(self._hurry.set)
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.drain(self._hurry)
        await super().shutdown(sockets)
