"""Binds the port and runs an app on it. All that depends on uvicorn's internals is here."""

import asyncio
import gc
import ipaddress
import signal
import socket
from contextlib import AsyncExitStack
from pathlib import Path
from types import FrameType
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from dulcet.errors import DulcetError
from dulcet.server.peers import Link, Peers, unlinked
from dulcet.server.service import StreamService
from dulcet.server.shortcut import (
    GOODBYE_SECONDS,
    MESSAGES_PER_YIELD,
    SHORTCUT,
    WAKE,
    FrameReader,
    Hear,
)

_BACKLOG = 2048
_LINGER_SECONDS = 60
# Hundreds of streams' short-lived objects pass Python's own threshold all the time.
_OBJECTS_PER_COLLECTION = 10_000


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    """A listening socket. Only a loopback address may go without a token."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise DulcetError(f"set DULCET_TOKEN to serve on {host}, which is not loopback")
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        raise DulcetError(f"cannot listen on {host} port {port}: {error.strerror}") from error


class _Protocol(WebSocketsSansIOProtocol):
    """Adds the shortcut, and drops a closed socket whose peer leaves data unread."""

    _reader: FrameReader | None = None
    _passed_on = 0

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader is None:
            # uvicorn's HTTP protocol passes on the whole request, and nothing after it.
            self._reader = FrameReader(self.config.ws_max_size)
            super().data_received(data)
            return
        if left := reader.left_of_frame:
            self._parse(reader, data[:left])
            data = data[left:]
        if (hear := self._shortcut()) is not None:
            messages, data = reader.simple_messages(data)
            pause = hear(messages) if messages else 0
            if pause == WAKE:
                self._wake_app()
            elif pause and not data:
                self.transport.pause_reading()
                self.loop.call_later(pause, self._resume)
        if data and not self.transport.is_closing():
            self._parse(reader, data)

    def _parse(self, reader: FrameReader, data: bytes) -> None:
        reader.pass_over(data)
        super().data_received(data)

    async def run_asgi(self) -> None:
        await super().run_asgi()
        self._abort_if_unread(_LINGER_SECONDS)

    def shutdown(self) -> None:
        super().shutdown()
        self._abort_if_unread(GOODBYE_SECONDS)

    def handle_bytes(self, event: Frame) -> None:
        if not (event.fin and self._pass_on(bytes(event.data))):
            super().handle_bytes(event)

    def handle_text(self, event: Frame) -> None:
        # Only other text can be invalid, and uvicorn deals with that.
        data = bytes(event.data)
        if not (event.fin and data.isascii() and self._pass_on(data.decode())):
            super().handle_text(event)

    def _pass_on(self, content: str | bytes) -> bool:
        if (hear := self._shortcut()) is None:
            return False
        self._passed_on += 1
        if hear([content]) == WAKE or self._passed_on % MESSAGES_PER_YIELD == 0:
            self._wake_app()
        return True

    def _shortcut(self) -> Hear | None:
        """None while earlier messages are queued, or a fragmented one is under way."""
        if self.frames or self.close_sent or not self.queue.empty():
            return None
        return self.scope["state"].get(SHORTCUT)

    def _wake_app(self) -> None:
        self.queue.put_nowait(cast(Any, {"type": "websocket.receive"}))
        self.read_paused = True
        self.transport.pause_reading()

    def _resume(self) -> None:
        if not (self.read_paused or self.transport.is_closing()):
            self.transport.resume_reading()

    def _abort_if_unread(self, seconds: float) -> None:
        if not self.disconnected and self.transport.get_write_buffer_size():
            self.loop.call_later(seconds, self.transport.abort)


class StreamServer(uvicorn.Server):
    """Serves `app` until a signal. SIGTERM lets calls finish; Ctrl-C ends them with a summary."""

    def __init__(
        self,
        app: ASGIApp,
        service: StreamService,
        tls: tuple[Path, Path | None] | None = None,
        peers: Peers | None = None,
    ) -> None:
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            ws=_Protocol,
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
        self.service = service
        self.peers = peers or Peers()
        self.ignores_second_sigterm = False
        self.link: Link = unlinked
        """Joins this server to the other workers or replicas while it runs."""
        self._hurry = asyncio.Event()

    async def before_serving(self) -> None:
        """Finish all set-up. Nothing is answered, not even `/healthz`, until this returns."""

    async def after_streams(self) -> None:
        """The last stream has ended, and other connections are still open."""

    async def after_serving(self) -> None:
        """Every connection is closed."""

    async def adopt(self, connection: socket.socket) -> None:
        """Serve a connection that another process accepted."""

        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(  # type: ignore[call-arg]
                config=self.config, server_state=self.server_state, app_state=self.lifespan.state
            )

        connection.setblocking(False)
        try:
            await self._loop.connect_accepted_socket(protocol, connection, ssl=self.config.ssl)
        except OSError:
            connection.close()

    @property
    def undecided_connections(self) -> int:
        """Connections that have not yet said what they want."""
        return sum(
            not each.handshake_complete
            if isinstance(each, _Protocol)
            else getattr(each, "cycle", None) is None
            for each in self.server_state.connections
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop, self._linked = asyncio.get_running_loop(), AsyncExitStack()
        await self.before_serving()
        await super().startup(sockets)
        self.peers.send = await self._linked.enter_async_context(self.link(self.peers.deliver))
        # Walking numba's many long-lived objects would stall every stream for 100 ms.
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        is_again = self.should_exit and not self.ignores_second_sigterm
        if self.started and (sig == signal.SIGINT or is_again):
            self._loop.call_soon_threadsafe(self._hurry.set)
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        async with self._linked:
            try:
                await self.service.drain(self._hurry)
                await self.after_streams()
                await super().shutdown(sockets)
            finally:
                await self.after_serving()
