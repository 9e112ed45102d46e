"""How a connection takes its messages straight from the socket, and not through ASGI.

Through `websockets` and ASGI, receiving a 20 ms frame costs more than analysing it. The compiled
websocket libraries cannot share a port with an ASGI app. So the one kind of frame that audio
comes in, whole and under 64 kB, is unmasked here, and `websockets` keeps the rest of the protocol.
"""

import math
from collections.abc import Callable

from websockets.frames import apply_mask  # type: ignore[attr-defined]

GOODBYE_SECONDS = 2.0
# A sender whose messages are already buffered would otherwise never give up the event loop.
MESSAGES_PER_YIELD = 32

SHORTCUT = "dulcet.shortcut"
"""A key of the scope's `state`. While it holds a `Hear`, whole messages go there, in order."""

Hear = Callable[[list[str | bytes]], float]
"""Takes messages, and returns the seconds for which the socket may then be left unread."""

WAKE = math.inf
"""From a `Hear`: wake the app's `receive`, with a message that has no content, and wait for it."""

# The first two bytes of a frame, by RFC 6455 section 5.2.
_WHOLE_TEXT, _WHOLE_BINARY = 0x81, 0x82
_MASKED = 0x80
_LENGTH_IN_2_BYTES, _LENGTH_IN_8_BYTES = 126, 127
_MASK_BYTES = 4
# More than this in one read is a fast sender, which is taken message by message and held back.
_MOST_BYTES_AT_ONCE = 8192


class FrameReader:
    """Follows the frames' boundaries in what a client sends after its handshake."""

    def __init__(self, max_message_bytes: int) -> None:
        self._max_bytes = max_message_bytes
        self._header = b""
        self.left_of_frame = 0

    def simple_messages(self, data: bytes) -> tuple[list[str | bytes], bytes]:
        """The messages of the simple frames that begin `data`, and the rest for `pass_over`."""
        messages: list[str | bytes] = []
        if self._header or self.left_of_frame:
            return messages, data
        start, size = 0, len(data)
        while size - start >= 6 and start < _MOST_BYTES_AT_ONCE:
            first, length, mask = data[start], data[start + 1] - _MASKED, start + 2
            if length == _LENGTH_IN_2_BYTES:
                length, mask = data[mask] << 8 | data[mask + 1], mask + 2
            elif not 0 <= length < _LENGTH_IN_2_BYTES:
                break
            body = mask + _MASK_BYTES
            if body + length > size or length > self._max_bytes:
                break
            payload = apply_mask(data[body : body + length], data[mask:body])
            if first == _WHOLE_BINARY:
                messages.append(payload)
            elif first == _WHOLE_TEXT and payload.isascii():
                messages.append(payload.decode())
            else:
                break
            start = body + length
        return messages, data[start:]

    def pass_over(self, data: bytes) -> None:
        """Follow bytes that `websockets` is given."""
        data, self._header = self._header + data, b""
        start = self.left_of_frame
        while start < len(data):
            size = _frame_size(data[start : start + 10])
            if size is None:
                self._header, start = data[start:], len(data)
            else:
                start += size
        self.left_of_frame = start - len(data)


def _frame_size(header: bytes) -> int | None:
    """None if too little of the header is here to tell."""
    if len(header) < 2:
        return None
    length = header[1] & ~_MASKED
    end = 2 + {_LENGTH_IN_2_BYTES: 2, _LENGTH_IN_8_BYTES: 8}.get(length, 0)
    if len(header) < end:
        return None
    if end > 2:
        length = int.from_bytes(header[2:end])
    return end + (_MASK_BYTES if header[1] & _MASKED else 0) + length
