"""ASGI websockets on `picows`, whose parser is compiled. uvicorn hands over each upgrade request.

Through `websockets` and ASGI's `receive`, a 20 ms frame costs more to receive than to analyse.
So an app may also take the `Socket` from its scope, and be called back with each read's messages.
"""

import asyncio
import logging
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from urllib.parse import unquote

import httptools
import picows
from picows import WSCloseCode, WSMsgType, WSUpgradeResponse
from starlette.types import ASGIApp, Message, Scope

from dulcet.server.handover import Handover

SOCKET = "dulcet.socket"
"""The key of the `Socket` in a scope's `extensions`."""
GOODBYE_SECONDS = 2.0

_CLOSING_SECONDS = 10.0
# Proxies end a connection on which nothing is sent.
_PING_SECONDS = 20.0
# picows takes all that the system holds in one read, so this bounds a fast sender's read.
_RECEIVE_BUFFER_BYTES = 2**17
_READ_BUFFER_BYTES = 2**13
# A crowd's handshakes take turns with the running calls.
_HANDSHAKES_AT_ONCE = 4
_BINARY, _TEXT = WSMsgType.BINARY, WSMsgType.TEXT

_log = logging.getLogger(__name__)
# picows logs each peer's mistake as an error, so anyone could fill the log.
_parser_log = logging.getLogger(f"{__name__}.parser")
_parser_log.setLevel(logging.CRITICAL)


class Socket(picows.WSListener):
    """One websocket, from its handshake on.

    Attributes:
        messages: Whole messages that nobody has taken yet.
        on_read: Is called when messages have come, or the socket has closed. It takes them all,
            or pauses the reading. Without it, reading is paused until `receive` has taken them.
        close_code: Is set once no more messages will come.
    """

    def __init__(self, transport: asyncio.Transport, max_message_bytes: int) -> None:
        super().__init__()
        self.messages: deque[str | bytes] = deque()
        self.on_read: Callable[[], None] | None = None
        self.close_code: int | None = None
        self._transport, self._max_bytes = transport, max_message_bytes
        self._frames: picows.WSTransport | None = None
        self._fragments: bytearray | None = None
        self._is_text = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return self._frames is not None and self.close_code is None

    @property
    def has_room(self) -> bool:
        """Whether `send` would return without waiting."""
        return self._writable.is_set()

    def pause_reading(self) -> None:
        if self.is_open and not self._transport.is_closing():
            self._transport.pause_reading()

    def resume_reading(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    async def receive(self) -> Message:
        while not self.messages:
            if self.close_code is not None:
                return {"type": "websocket.disconnect", "code": self.close_code}
            self._readable.clear()
            self.resume_reading()
            await self._readable.wait()
        content = self.messages.popleft()
        return {"type": "websocket.receive", "text" if type(content) is str else "bytes": content}

    async def send(self, content: str | bytes) -> None:
        await self._writable.wait()
        if self._frames is None or self.close_code is not None:
            raise ConnectionResetError("the websocket is closed")
        if isinstance(content, str):
            self._frames.send(_TEXT, content.encode())
        else:
            self._frames.send(_BINARY, content)

    def close(self, code: int, reason: str = "", seconds: float = _CLOSING_SECONDS) -> None:
        """Begin the closing handshake, and drop the connection if that takes over `seconds`."""
        if self._frames is not None and self.close_code is None:
            self._frames.send_close(WSCloseCode(code), reason.encode())
            self._closed(code)
            self.resume_reading()
        if self._frames is None or not self._frames.is_disconnected:
            self._set_timer(seconds, self._transport.abort)

    async def wait_closed(self) -> None:
        if self._frames is not None:
            await self._frames.wait_disconnected()

    def on_ws_connected(self, transport: picows.WSTransport) -> None:
        self._frames = transport
        self._set_timer(_PING_SECONDS, self._ping)

    def on_ws_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        """This runs for every 20 ms of every call, so whole messages come first."""
        kind = frame.msg_type
        try:
            if frame.payload_size > self._max_bytes and kind in (_BINARY, _TEXT):
                self.close(WSCloseCode.MESSAGE_TOO_BIG.value)
            elif not frame.fin or self._fragments is not None or self.close_code is not None:
                self._on_other_frame(transport, frame)
            elif kind == _BINARY:
                self.messages.append(frame.get_payload_as_bytes())
            elif kind == _TEXT:
                self.messages.append(frame.get_payload_as_utf8_text())
            else:
                self._on_other_frame(transport, frame)
        except UnicodeDecodeError:
            self.close(WSCloseCode.INVALID_TEXT.value)
        if frame.last_in_buffer and self.messages and self.close_code is None:
            self._notify()

    def on_ws_disconnected(self, transport: picows.WSTransport) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._closed(WSCloseCode.ABNORMAL_CLOSURE.value)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def _on_other_frame(self, transport: picows.WSTransport, frame: picows.WSFrame) -> None:
        kind = frame.msg_type
        if kind == WSMsgType.CLOSE:
            self.close(WSCloseCode.OK.value)
            transport.disconnect()
        elif self.close_code is not None or kind == WSMsgType.PONG:
            return
        elif kind == WSMsgType.PING:
            if self._writable.is_set():
                transport.send_pong(frame.get_payload_as_bytes())
        elif (kind == WSMsgType.CONTINUATION) == (self._fragments is None):
            self.close(WSCloseCode.PROTOCOL_ERROR.value)
        else:
            if self._fragments is None:
                self._fragments, self._is_text = bytearray(), kind == _TEXT
            self._fragments += frame.get_payload_as_memoryview()
            if len(self._fragments) > self._max_bytes:
                self.close(WSCloseCode.MESSAGE_TOO_BIG.value)
            elif frame.fin:
                whole, self._fragments = bytes(self._fragments), None
                self.messages.append(whole.decode() if self._is_text else whole)

    def _notify(self) -> None:
        self._readable.set()
        (self.on_read or self.pause_reading)()

    def _closed(self, code: int) -> None:
        if self.close_code is None and self._frames is not None:
            # picows may have closed first, on a frame that is malformed or too big.
            sent = self._frames.close_handshake and self._frames.close_handshake.sent
            self.close_code = WSCloseCode(sent.code).value if sent else code
            self._writable.set()
            self._notify()

    def _ping(self) -> None:
        if self._frames is not None and self._writable.is_set():
            self._frames.send_ping()
        self._set_timer(_PING_SECONDS, self._ping)

    def _set_timer(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, callback)


class _Upgrade(asyncio.Protocol):
    """Holds a connection from its upgrade request until the app has answered that."""

    transport: asyncio.Transport

    def __init__(self, serve: Callable[["_Upgrade"], None]) -> None:
        self._serve = serve
        self.request, self.target = b"", b""
        self.headers: list[tuple[bytes, bytes]] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.http_protocol = transport.get_protocol()

    def data_received(self, data: bytes) -> None:
        """uvicorn passes on the whole request, which it has checked, and nothing after it."""
        self.transport.pause_reading()
        self.request = data
        with suppress(httptools.HttpParserUpgrade):
            httptools.HttpRequestParser(cast(Any, self)).feed_data(data)
        self._serve(self)

    def on_url(self, url: bytes) -> None:
        self.target += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))

    def scope(self) -> Scope:
        path, _, query = self.target.partition(b"?")
        offers = (value for name, value in self.headers if name == b"sec-websocket-protocol")
        info = self.transport.get_extra_info
        return {
            "type": "websocket",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "scheme": "wss" if info("sslcontext") else "ws",
            "server": info("sockname")[:2],
            "client": info("peername")[:2],
            "path": unquote(path),
            "raw_path": path,
            "query_string": query,
            "headers": self.headers,
            "subprotocols": b" ".join(offers).decode("latin-1").replace(",", " ").split(),
        }


class WebSockets:
    """Runs `app` for each websocket. `protocol` is for uvicorn's `ws` setting."""

    def __init__(self, app: ASGIApp, max_message_bytes: int) -> None:
        self._app, self._max_bytes = app, max_message_bytes
        self._sockets: dict[asyncio.Task[None], Socket] = {}
        self._turns = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        self._answer: picows.WSUpgradeResponseWithListener | None = None

    async def start(self) -> None:
        self._handover = Handover()
        self._server = await picows.ws_create_server(
            lambda _: self._answer,
            sock=self._handover,
            max_frame_size=self._max_bytes,
            read_buffer_init_size=_READ_BUFFER_BYTES,
            enable_auto_pong=False,
            logger_name=_parser_log,
            use_aiofastnet=False,
        )

    async def stop(self) -> None:
        """Close the sockets that are still open, and wait for their apps."""
        while self._sockets:
            for each in self._sockets.values():
                each.close(WSCloseCode.SERVICE_RESTART.value, seconds=GOODBYE_SECONDS)
            await asyncio.wait(self._sockets, timeout=2 * GOODBYE_SECONDS)
        self._server.close()

    def protocol(self, **_: object) -> asyncio.Protocol:
        return _Upgrade(self._begin)

    def _begin(self, upgrade: _Upgrade) -> None:
        opened = Socket(upgrade.transport, self._max_bytes)
        task = asyncio.create_task(self._serve(upgrade, opened))
        self._sockets[task] = opened
        task.add_done_callback(self._sockets.pop)

    async def _serve(self, upgrade: _Upgrade, opened: Socket) -> None:
        first: list[Message] = [{"type": "websocket.connect"}]
        status, body = 403, b""

        async def receive() -> Message:
            return first.pop() if first else await opened.receive()

        async def send(message: Message) -> None:
            nonlocal status, body
            match message["type"].removeprefix("websocket."):
                case "send":
                    await opened.send(message.get("text") or message.get("bytes") or "")
                case "accept":
                    name = message.get("subprotocol")
                    headers = {"Sec-WebSocket-Protocol": name} if name else None
                    self._reply(upgrade, WSUpgradeResponse.create_101_response(headers), opened)
                case "close":
                    opened.close(message["code"], message.get("reason") or "")
                case "http.response.start":
                    status = message["status"]
                case "http.response.body":
                    body += message["body"]

        async with self._turns:
            await asyncio.sleep(0)
        try:
            if not upgrade.transport.is_closing():
                extensions = {"websocket.http.response": {}, SOCKET: opened}
                await self._app({**upgrade.scope(), "extensions": extensions}, receive, send)
        except Exception:
            status = 500
            if opened.close_code is None:
                _log.exception("A websocket failed")
        if upgrade.transport.get_protocol() is upgrade:
            self._reply(upgrade, WSUpgradeResponse.create_error_response(status, body), None)
        elif opened.is_open:
            opened.close(WSCloseCode.INTERNAL_ERROR.value)
        await opened.wait_closed()
        # Until it hears this, uvicorn's protocol is in a cycle that only a full collection frees.
        upgrade.http_protocol.connection_lost(None)

    def _reply(self, upgrade: _Upgrade, reply: WSUpgradeResponse, opened: Socket | None) -> None:
        """Give picows the connection and its request. It checks that, and sends the reply."""
        transport, unread = upgrade.transport, upgrade.request
        if not transport.is_closing():
            with suppress(OSError):
                raw = transport.get_extra_info("socket")
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
            self._answer = picows.WSUpgradeResponseWithListener(reply, opened)
            protocol = cast(asyncio.BufferedProtocol, self._handover.protocol_factory())
            transport.set_protocol(protocol)
            protocol.connection_made(transport)
            while unread and not transport.is_closing():
                buffer = cast(memoryview, protocol.get_buffer(len(unread)))
                size = min(len(buffer), len(unread))
                buffer[:size], unread = unread[:size], unread[size:]
                protocol.buffer_updated(size)
            self._answer = None
        if opened is not None and not opened.is_open:
            opened.close_code = WSCloseCode.ABNORMAL_CLOSURE.value
            transport.close()
