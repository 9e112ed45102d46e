"""Binds the port and runs an app on it: HTTP by uvicorn, and websockets by `sockets.py`."""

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

from dulcet.errors import DulcetError
from dulcet.server.handover import Handover, HandoverLoop
from dulcet.server.peers import Link, Peers, unlinked
from dulcet.server.service import StreamService
from dulcet.server.sockets import WebSockets

_BACKLOG = 2048
# Python collects garbage when objects have grown in number, and calls that come and go do not make
# them grow, so each collection would be long. New objects are collected on every tick of a tenth of
# a second instead. Walking them all stalls a full worker for two ticks, so that is seldom done, and
# a call must leave no reference cycle behind.
_COLLECTION_THRESHOLDS = 5000, 1, 2**30
_TICKS_BETWEEN_FULL_COLLECTIONS = 9000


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
        self,
        app: ASGIApp,
        service: StreamService,
        tls: tuple[Path, Path | None] | None = None,
        peers: Peers | None = None,
    ) -> None:
        certificate, key = tls or (None, None)
        self._websockets = WebSockets(app, service.limits.max_message_bytes)
        config = uvicorn.Config(
            app,
            ws=cast(Any, self._websockets.protocol),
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

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """With no `sockets`, it serves only the connections given to `adopt`."""
        self._handover = None if sockets else Handover()
        with asyncio.Runner(loop_factory=HandoverLoop) as runner:
            runner.run(self.serve([self._handover] if self._handover else sockets))

    async def adopt(self, connection: socket.socket) -> None:
        """Serve a connection that another process accepted."""
        assert self._handover is not None
        connection.setblocking(False)
        try:
            await self._loop.connect_accepted_socket(
                self._handover.protocol_factory, connection, ssl=self.config.ssl
            )
        except OSError:
            connection.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop, self._linked = asyncio.get_running_loop(), AsyncExitStack()
        await self.before_serving()
        await self._websockets.start()
        await super().startup(sockets)
        self.peers.send = await self._linked.enter_async_context(self.link(self.peers.deliver))
        # Walking numba's many long-lived objects would stall every stream for 100 ms.
        gc.freeze()
        gc.set_threshold(*_COLLECTION_THRESHOLDS)

    async def on_tick(self, counter: int) -> bool:
        gc.collect(1 if (counter + 1) % _TICKS_BETWEEN_FULL_COLLECTIONS else 2)
        return await super().on_tick(counter)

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
                await self._websockets.stop()
                await super().shutdown(sockets)
            finally:
                await self.after_serving()
