"""One stream's session, run turn by turn in the pool."""

import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dulcet.errors import DulcetError
from dulcet.protocols.adapter import End, Flush, SetListeners, Skip
from dulcet.server.inbox import Inbox
from dulcet.server.pool import WorkerPool
from dulcet.stream.events import Event
from dulcet.stream.session import Session

_log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """What a turn gave. An error ends the session, and its events then end with the summaries."""

    events: list[Event]
    is_last: bool = False
    error: DulcetError | None = None


async def outcomes(session: Session, inbox: Inbox, pool: WorkerPool) -> AsyncIterator[Outcome]:
    """Each outcome that has something to tell, until an `End` or an error."""
    take_turn, outcome = partial(_take_turn, session, inbox), Outcome(session.begin())
    with session:
        while not outcome.is_last:
            if outcome.events:
                yield outcome
            await inbox.wait(session.slack_seconds, session.leeway_seconds)
            outcome = await pool.run(take_turn, inbox.urgency if inbox.is_live else None)
    yield outcome


def named(error: Exception) -> DulcetError:
    """The error as a peer may hear it. A fault of our own is logged instead."""
    if isinstance(error, DulcetError):
        return error
    _log.error("A stream failed", exc_info=error)
    return DulcetError("the server failed on this stream", code="internal")


def _take_turn(session: Session, inbox: Inbox) -> Outcome:
    events: list[Event] = []
    turn = inbox.take()
    try:
        events += session.feed(turn.audio, arrived=turn.arrived)
        match turn.command:
            case Flush():
                events += session.flush(arrived=turn.arrived)
            case Skip(seconds):
                events += session.skip(seconds)
            case SetListeners(profiles):
                session.set_listeners(profiles)
            case End():
                return Outcome(events + session.finish(), is_last=True)
    except Exception as error:
        # What follows bad audio cannot be trusted, so skip to the summary.
        with suppress(Exception):
            events += session.finish()
        return Outcome(events, is_last=True, error=named(error))
    return Outcome(events)
