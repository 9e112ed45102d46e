"""Carries out streams' batches on their sessions, and turns any failure into an outcome."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from dulcet.engine.events import Event
from dulcet.engine.feature_session import Feed, feed_together
from dulcet.engine.session import Session
from dulcet.errors import DulcetError
from dulcet.protocols.adapter import End, Flush, SetListeners, Skip
from dulcet.server.errors import named
from dulcet.server.inbox import Batch


class Outcome(NamedTuple):
    """What a batch gave. An error ends the session, and its events then end with the summaries."""

    events: list[Event]
    is_last: bool = False
    error: DulcetError | None = None
    corrected: list[Event] | None = None


Timed = tuple[list[Outcome], float, float]
"""A job's outcomes, its wall time and its CPU time."""


def timed_feed(work: Sequence[tuple[Session, Batch]]) -> Timed:
    started, cpu_started = time.perf_counter(), time.thread_time()
    return feed(work), time.perf_counter() - started, time.thread_time() - cpu_started


def feed(work: Sequence[tuple[Session, Batch]], *, work_ahead: bool = True) -> list[Outcome]:
    results: Sequence[list[Event] | Exception]
    try:
        feeds = [Feed(session, each.audio, each.arrived) for session, each in work]
        results = feed_together(feeds, work_ahead=work_ahead)
    except Exception as error:
        results = [named(error)] * len(work)
    return [_outcome(*each, result) for each, result in zip(work, results, strict=True)]


def _outcome(session: Session, batch: Batch, fed: list[Event] | Exception) -> Outcome:
    """Carry out the command that follows the audio."""
    events: list[Event] = []
    try:
        if isinstance(fed, Exception):
            raise fed
        events = fed
        match batch.command:
            case None:
                pass
            case Flush():
                events += session.flush(arrived=batch.arrived)
            case Skip(seconds):
                events += session.skip(seconds)
            case SetListeners(profiles):
                session.set_listeners(profiles)
            case End():
                events += session.finish()
                return Outcome(events, is_last=True, corrected=session.corrected())
    except Exception as error:
        # What follows bad audio cannot be trusted, so skip to the summary.
        with suppress(Exception), session:
            events += session.finish()
        return Outcome(events, is_last=True, error=named(error))
    return Outcome(events)
