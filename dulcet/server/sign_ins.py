"""Supervisors' sessions. A signed cookie begins one, and a shared list says which have ended."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable
from typing import Protocol

import itsdangerous

from dulcet.errors import DulcetError
from dulcet.server.peers import Peers

COOKIE = "dulcet_session"
SESSION_SECONDS = 12 * 3600
_BULLETIN = b"signed out "
# A database that is slower than this is down, and pages must go on loading.
_DATABASE_SECONDS = 2.0
_RETRY_SECONDS = 1.0


class EndedSessions(Protocol):
    """Storage that workers and replicas share. Its methods block, and raise `DulcetError`."""

    def end_session(self, session: str, expires_ms: int) -> None: ...

    def ended_sessions(self) -> dict[str, int]: ...


class SignIns:
    """An end is stored, for servers that start later, and told to peers, in case of an outage."""

    def __init__(self, token: str, storage: Callable[[], EndedSessions], peers: Peers) -> None:
        self._signer = itsdangerous.TimestampSigner(
            token, salt=COOKIE, digest_method=hashlib.sha256
        )
        self._storage, self._peers = storage, peers
        self._ended: dict[str, int] = {}
        self._unstored: dict[str, int] = {}
        self._retrying: asyncio.Task[None] | None = None
        peers.receivers.append(self._hear)

    def begin(self) -> str:
        """The cookie of a new session."""
        return self._signer.sign(f"supervisor.{secrets.token_urlsafe()}").decode()

    async def session(self, cookie: str) -> str | None:
        """The id of the cookie's session, if it is still valid."""
        try:
            session = self._signer.unsign(cookie, SESSION_SECONDS).decode()
        except itsdangerous.BadData:
            return None
        await self._sync()
        return None if self.has_ended(session) else session

    def has_ended(self, session: str) -> bool:
        return session in self._ended

    async def end(self, session: str) -> None:
        self._ended[session] = self._unstored[session] = _expiry_ms()
        if self._peers.send is not None:
            self._peers.send(_BULLETIN + session.encode())
        await self._sync()

    def _hear(self, bulletin: bytes) -> None:
        if bulletin.startswith(_BULLETIN):
            self._ended[bulletin.removeprefix(_BULLETIN).strip().decode()] = _expiry_ms()

    async def _sync(self) -> None:
        """Bring the list up to date. During an outage, go on without waiting for that."""
        if self._retrying is None and not await self._exchange():
            self._retrying = self._retrying or asyncio.create_task(self._retry())

    async def _retry(self) -> None:
        while not await self._exchange():
            await asyncio.sleep(_RETRY_SECONDS)
        self._retrying = None

    async def _exchange(self) -> bool:
        """Store our ended sessions and read the others'. Returns whether nothing is left over."""
        unstored = dict(self._unstored)

        def exchange() -> dict[str, int]:
            storage = self._storage()
            for session, expires_ms in unstored.items():
                storage.end_session(session, expires_ms)
            return storage.ended_sessions()

        try:
            stored = await asyncio.wait_for(asyncio.to_thread(exchange), _DATABASE_SECONDS)
        except (DulcetError, TimeoutError):
            return False
        now_ms = 1000 * time.time()
        self._ended = {key: ms for key, ms in (self._ended | stored).items() if ms > now_ms}
        self._unstored = {key: ms for key, ms in self._unstored.items() if key not in unstored}
        return not self._unstored


def _expiry_ms() -> int:
    return round(1000 * (time.time() + SESSION_SECONDS))
