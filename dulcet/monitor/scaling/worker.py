"""A worker process. Its parent hands it accepted connections and its peers' bulletins.

Two socket pairs join them. One carries file descriptors. The other carries lines: bulletins
both ways, and from the worker its `Load`.
"""

import asyncio
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType

import msgspec

from dulcet.errors import DulcetError
from dulcet.monitor.server import MonitoredServer
from dulcet.monitor.settings import MonitorSettings
from dulcet.protocols.adapter import Credentials
from dulcet.stream.scorer import Scorer

MAX_LINE_BYTES = 2**26


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker reads from its standard input, where no other user can see it."""

    settings: MonitorSettings
    replica: str
    connections_fd: int
    lines_fd: int


class Load(msgspec.Struct, array_like=True, frozen=True):
    """A JSON array, which tells it from a bulletin. The first one says that the worker is warm."""

    taken: int
    open: int
    is_draining: bool


def send_line(writer: asyncio.StreamWriter, line: bytes) -> None:
    """Write without waiting. A reader that has stalled misses lines, and later catches up."""
    if not writer.is_closing() and writer.transport.get_write_buffer_size() < MAX_LINE_BYTES:
        writer.write(line + b"\n")


class _Worker(MonitoredServer):
    def __init__(self, orders: WorkerConfig) -> None:
        scorer = Scorer(orders.settings.model, listeners=orders.settings.listeners)
        scorer.warm_up()
        super().__init__(orders.settings, scorer, Credentials.from_environment(), orders.replica)
        self._handed = socket.socket(fileno=orders.connections_fd)
        self._lines = socket.socket(fileno=orders.lines_fd)
        self._adopting: set[asyncio.Task[None]] = set()
        self._taken = 0
        self._reported: Load | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        reader, self._parent = await asyncio.open_connection(sock=self._lines, limit=MAX_LINE_BYTES)
        self.feed.send = lambda bulletin: send_line(self._parent, bulletin)
        await super().startup(sockets)
        self._following = asyncio.create_task(self._follow(reader))
        self._handed.setblocking(False)
        asyncio.get_running_loop().add_reader(self._handed, self._take)

    def tick(self) -> None:
        super().tick()
        # A connection that has not yet said what it wants is likely to be a stream.
        count = len(self.server_state.connections) + len(self._adopting) - self._subscribers.count
        load = Load(self._taken, count, self.should_exit)
        if load != self._reported:
            self._reported = load
            send_line(self._parent, msgspec.json.encode(load))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # A service manager may signal every process, and then the parent's SIGTERM is a second.
        if not (sig == signal.SIGTERM and self.should_exit):
            super().handle_exit(sig, frame)

    async def _follow(self, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            while line := await reader.readline():
                self.feed.receive(line)
        # The parent is dead: end the calls with their summaries and write their history.
        self.handle_exit(signal.SIGINT, None)

    def _take(self) -> None:
        try:
            byte, descriptors, *_ = socket.recv_fds(self._handed, 1, 1)
        except BlockingIOError:
            return
        if not byte:
            asyncio.get_running_loop().remove_reader(self._handed)
        self._taken += len(byte)
        for descriptor in descriptors:
            task = asyncio.create_task(self._adopt(socket.socket(fileno=descriptor)))
            self._adopting.add(task)
            task.add_done_callback(self._adopting.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(  # type: ignore[call-arg]
                config=self.config, server_state=self.server_state, app_state=self.lifespan.state
            )

        connection.setblocking(False)
        loop = asyncio.get_running_loop()
        try:
            await loop.connect_accepted_socket(protocol, connection, ssl=self.config.ssl)
        except OSError:
            connection.close()


if __name__ == "__main__":
    try:
        _Worker(msgspec.json.decode(sys.stdin.buffer.read(), type=WorkerConfig)).run([])
    except DulcetError as error:
        sys.exit(f"Error: {error}")
