"""Servers on loopback that misbehave in known ways, for testing clients."""

import asyncio
import json
import socket
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.server import ServerProtocol
from websockets.sync.server import serve

READY = {"type": "ready", "model": "m", "sample_rate": 8000, "encoding": "pcm_s16le", "channels": 1}
SUMMARY = {"type": "summary", "channel": 0, "utterances": 0, "speech_seconds": 0}
FROM_A_NEWER_SERVER = [
    {"type": "laughter", "channel": 0},
    READY | {"added": True},
    {"type": "laughter", "channel": 0},
    {"type": "skipped", "channel": 0, "start": 0, "end": 1, "reason": "singing"},
    SUMMARY,
]


@contextmanager
def scripted(events):
    """Sends `events` at once, and closes on `end`. Gives its address and the paths asked for."""
    paths = []

    def answer(peer):
        paths.append(peer.request.path)
        with suppress(ConnectionClosed):
            for event in events:
                peer.send(json.dumps(event))
            while not (isinstance(message := peer.recv(), str) and '"end"' in message):
                pass

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", paths


@contextmanager
def frozen(event):
    """Opens one websocket and sends `event`, then reads nothing, not even a request to close."""
    peers = []

    def answer(listener):
        with suppress(OSError):
            peers.append(peer := listener.accept()[0])
            protocol = ServerProtocol()
            while not (requests := protocol.events_received()):
                protocol.receive_data(peer.recv(4096))
            protocol.send_response(protocol.accept(requests[0]))
            protocol.send_text(json.dumps(event).encode())
            peer.sendall(b"".join(protocol.data_to_send()))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        yield f"ws://127.0.0.1:{listener.getsockname()[1]}"
    for peer in peers:
        peer.close()


@contextmanager
def silent():
    """Takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"ws://127.0.0.1:{listener.getsockname()[1]}"


class Relay:
    """Carries connections to a real server, until a test breaks them."""

    def __init__(self, target):
        self.url, self.is_down, self.attempts = "", False, 0
        self._port = urlsplit(target).port
        self._writers, self._frozen = set(), set()

    def cut(self):
        """Drop the open connections, as a crash does."""
        while self._writers:
            self._writers.pop().transport.abort()

    def freeze(self):
        """Let the open connections swallow all that is sent, as a broken route does."""
        self._frozen |= self._writers

    async def carry(self, reader, writer):
        self.attempts += 1
        if self.is_down:
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers |= {writer, far_writer}
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if writer not in self._frozen:
                    writer.write(data)
        if writer not in self._frozen:
            writer.close()


@asynccontextmanager
async def relay(target):
    made = Relay(target)
    server = await asyncio.start_server(made.carry, "127.0.0.1", 0)
    made.url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield made
    finally:
        server.close()
        made.cut()


async def until(condition):
    """The limit only stops a hang."""
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)
