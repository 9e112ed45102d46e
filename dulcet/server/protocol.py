"""uvicorn's `websockets` protocol, with a way round its queue and an end to its patience.

On the usual way each message pauses the socket, wakes a task and resumes the socket, which for
20 ms frames costs as much as analysing them. And a closed socket stays open for as long as its
peer leaves data unread.
"""

from collections.abc import Callable
from typing import Any, cast

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

GOODBYE_SECONDS = 2.0
_LINGER_SECONDS = 60

SHORTCUT = "dulcet.shortcut"
"""A key of the scope's `state`. While it holds a `Hear`, whole messages go there, in order."""

Hear = Callable[[str | bytes], bool]
"""Takes a message. True wakes the app's `receive`, with a message that has no content."""


class Protocol(WebSocketsSansIOProtocol):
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
        hear: Hear | None = self.scope["state"].get(SHORTCUT)
        if hear is None or not self.queue.empty():
            return False
        if hear(content):
            self.queue.put_nowait(cast(Any, {"type": "websocket.receive"}))
        return True

    def _abort_if_unread(self, seconds: float) -> None:
        if not self.disconnected and self.transport.get_write_buffer_size():
            self.loop.call_later(seconds, self.transport.abort)
