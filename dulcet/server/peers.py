"""How a server tells the other workers and replicas what happens on it.

A bulletin is one line of bytes, whose meaning is up to the app. It may be lost.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

Send = Callable[[bytes], None]
Link = Callable[[Send], AbstractAsyncContextManager[Send | None]]
"""Takes where to deliver the others' bulletins. Gives how to send one, if there can be others."""


class Peers:
    """Lives on the event loop. Each receiver gets every bulletin, and ignores foreign kinds."""

    def __init__(self) -> None:
        self.send: Send | None = None
        self.receivers: list[Send] = []

    def deliver(self, bulletin: bytes) -> None:
        for receive in self.receivers:
            receive(bulletin)


@asynccontextmanager
async def unlinked(deliver: Send) -> AsyncIterator[None]:
    """The link of a server that is alone."""
    yield None
