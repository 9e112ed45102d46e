"""A server in this process whose streams a test can see, and calls to send it."""

import asyncio
import math
import signal
import threading
from contextlib import contextmanager
from functools import partial

from starlette.applications import Starlette

from dulcet.protocols.adapter import Credentials
from dulcet.protocols.player import replay
from dulcet.server.limits import Limits
from dulcet.server.observer import Observer
from dulcet.server.runner import StreamServer, listen
from dulcet.server.service import StreamService
from tests.servers import wait_for

OPEN = Credentials()


class Switchboard(Observer):
    def __init__(self, url):
        self.url, self.events, self.ended, self.refusals = url, [], [], []
        self.refused_calls = []

    def event(self, stream, event):
        self.events.append(event)

    def closed(self, stream):
        self.ended.append(stream)

    def refused(self, code):
        self.refusals.append(code)

    def refused_call(self, stream, error):
        self.refused_calls.append((stream, error.code))

    def replay(self, call, platform, credentials=OPEN):
        """What the server said to the platform."""
        replies = []
        asyncio.run(
            replay(call, platform, self.url, credentials, speed=math.inf, on_reply=replies.append)
        )
        return replies


@contextmanager
def switchboard(scorer, credentials=OPEN, limits=None):
    """Once the block has ended, every stream has been summed up."""
    socket = listen("127.0.0.1", 0, has_token=False)
    board = Switchboard(f"ws://127.0.0.1:{socket.getsockname()[1]}")
    service = StreamService(scorer, credentials, limits or Limits(), board)
    server = StreamServer(Starlette(routes=service.routes()), service)
    board.shut_down = partial(server.handle_exit, signal.SIGINT, None)
    thread = threading.Thread(target=server.run, args=([socket],))
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield board
        wait_for(lambda: not service.streams)
    finally:
        if not server.should_exit:
            board.shut_down()
        thread.join()
