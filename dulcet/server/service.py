"""The audio endpoints and `/healthz`: who is let in, and how a worker winds down."""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from dulcet.engine.events import Error
from dulcet.errors import ProtocolError
from dulcet.parallel import usable_cores
from dulcet.protocols.adapter import Adapter, Credentials, Handshake, Labels
from dulcet.protocols.registry import ADAPTERS
from dulcet.server.admission import LUMPY, STEADY, Admission, worker_is_full
from dulcet.server.connection import Connection, Shared
from dulcet.server.errors import shutting_down
from dulcet.server.limits import Limits
from dulcet.server.observer import GuardedObserver, Observer, StreamInfo
from dulcet.server.scheduler import Scheduler
from dulcet.server.score_route import score_route
from dulcet.server.uploads import Uploads
from dulcet.stream.scorer import Scorer

SIGNED_IN = "dulcet.signed_in"
"""The ASGI scope key by which middleware vouches for a peer."""

_SLOW_THREADS = 4


class StreamService:
    """One worker's streams."""

    def __init__(
        self,
        scorer: Scorer,
        credentials: Credentials,
        limits: Limits,
        observer: Observer | None = None,
    ) -> None:
        scorer.warm_up()
        is_lumpy = scorer.extractor.works_at_end
        cores = min(usable_cores() / limits.workers, _SLOW_THREADS)
        threads = _SLOW_THREADS if scorer.extractor.is_slow else 0
        if is_lumpy:  # More threads than cores would only stretch each job, and hide the queue.
            threads = math.ceil(cores)
        scheduler = Scheduler(Admission(LUMPY if is_lumpy else STEADY), threads, cores)
        self._shared = Shared(scorer, scheduler, limits, GuardedObserver(observer or Observer()))
        self._credentials = credentials
        self._connections: dict[Connection, asyncio.Future[None]] = {}
        self._draining = False
        self.limits = limits
        self.on_stream: Callable[[tuple[str, int]], None] = lambda _: None
        """Is told the peer's address when a connection turns out to be a stream."""
        self.uploads = Uploads(scorer, limits, self._shared.observer.refused)

    def routes(self) -> list[BaseRoute]:
        sockets = (WebSocketRoute(f"/v1/{k.name}", partial(self._serve, k)) for k in ADAPTERS)
        scoring = score_route(self.uploads, self._shared.observer)
        return [Route("/healthz", self._health), scoring, *sockets]

    @property
    def streams(self) -> int:
        """Connections that count against the limit."""
        return len(self._connections)

    @property
    def room(self) -> int:
        """How many more streams would be admitted."""
        if self._refusal():
            return 0
        return int(min(self.limits.max_streams - self.streams, self._shared.scheduler.room))

    @property
    def backlog_seconds(self) -> float:
        """Audio received and not yet analysed, over all streams."""
        return sum(connection.backlog_seconds for connection in self._connections)

    async def drain(self, hurry: asyncio.Event) -> None:
        """Admit no more, let streams run for the grace period or until `hurry`, then end them."""
        self._draining = True
        finished: asyncio.Future[Any] = asyncio.gather(
            *self._connections.values(), *self.uploads.drain(), return_exceptions=True
        )
        hurried = asyncio.create_task(hurry.wait())
        await asyncio.wait(
            [finished, hurried], timeout=self.limits.grace_seconds, return_when="FIRST_COMPLETED"
        )
        hurried.cancel()
        for connection in self._connections:
            connection.stop(shutting_down())
            connection.hurry()
        await self.uploads.close()
        await finished
        self._shared.scheduler.close()

    async def _health(self, request: Request) -> Response:
        problem = "draining" if self._draining else self._shared.observer.failure()
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    async def _serve(self, kind: type[Adapter], socket: WebSocket) -> None:
        handshake = _handshake(socket)
        adapter = kind(handshake, self._credentials)
        if not adapter.authorised():
            self._shared.observer.refused("unauthorized")
            error = Error(code="unauthorized", message="the token or signature is missing or wrong")
            self._shared.observer.refused_call(StreamInfo.new(kind.name, Labels()), error)
            await socket.send_denial_response(PlainTextResponse("unauthorized\n", 401))
            return
        offered = (name for name in handshake.subprotocols if name in kind.subprotocols)
        await socket.accept(next(offered, None))
        self.on_stream(socket.scope["client"])
        connection = Connection(socket, adapter, self._shared)
        if refusal := self._refusal():
            connection.stop(refusal)
            await connection.run()
            return
        self._connections[connection] = asyncio.get_running_loop().create_future()
        try:
            await connection.run()
        finally:
            self._connections.pop(connection).set_result(None)

    def _refusal(self) -> ProtocolError | None:
        if self._draining:
            return shutting_down()
        if self.streams >= self.limits.max_streams:
            return worker_is_full(self.streams)
        return None


def _handshake(socket: WebSocket) -> Handshake:
    query = socket.scope["query_string"].decode()
    return Handshake(
        target=socket.scope["raw_path"].decode() + (f"?{query}" if query else ""),
        query=dict(socket.query_params),
        headers=dict(socket.headers),
        subprotocols=tuple(socket.scope["subprotocols"]),
        signed_in=socket.scope.get(SIGNED_IN, False),
    )
