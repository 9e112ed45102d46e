"""Imports each speaker's calls in order of date, so that each has the baseline it would have had.

A call is written in one transaction under an id made from its content, so an import that is
repeated, resumed or run twice at once leaves it there exactly once.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from typing import Literal, Protocol, TypeVar

from sqlalchemy import select

from dulcet.errors import AudioError
from dulcet.monitor.calls import IMPORT_PROTOCOL, Call, now_ms
from dulcet.monitor.history import schema
from dulcet.monitor.history.baseline import earlier_readings
from dulcet.monitor.history.batch import Batch
from dulcet.monitor.history.errors import OutageError
from dulcet.monitor.history.importing.archive import Recording, name_as_text
from dulcet.monitor.history.importing.scoring import ScoredCall, score_call, stream_id
from dulcet.monitor.history.naming import ChannelAndTalker
from dulcet.monitor.history.record import CallRecord, model_row
from dulcet.monitor.history.store import DAY_MS, Store
from dulcet.monitor.rules import Reading
from dulcet.monitor.scale import Scale
from dulcet.server.observer import StreamInfo
from dulcet.stream.scorer import Scorer
from dulcet.stream.voiceprints import recurring_voice

GROUP_CALLS = 100
"""A speaker's recurring voice is sought among at most this many of their calls at a time."""

_PATIENCE_SECONDS = 60

Outcome = Literal["imported", "unclear", "unscored", "present", "too_old", "erased", "failed"]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Progress(Protocol):
    def stage(self, name: str, total: int) -> None:
        """Some work on `total` recordings begins."""

    def advance(self, recording: Recording) -> None:
        """The current stage is done with one recording."""

    def outcome(self, outcome: Outcome, message: str = "") -> None:
        """What became of one recording."""

    def warn(self, message: str) -> None: ...


@dataclass(frozen=True)
class _Stored:
    stream: str
    speaker: str
    is_unclear: bool


@dataclass(eq=False)
class _Entry:
    """A recording, with the call that history already holds for it and its scores once read."""

    recording: Recording
    stream: str
    stored: _Stored | None
    scored: ScoredCall | None = None

    @property
    def is_new(self) -> bool:
        # Naming the channel settles a whole file whose talker was not clear.
        is_settled = (
            self.stored
            and self.stored.is_unclear
            and self.stream.startswith(f"{self.stored.stream}-")
        )
        return self.stored is None or bool(is_settled)


class Importer:
    """One run of an import. Raises as `Store` does, after waiting a minute for an outage to end."""

    def __init__(self, store: Store, scorer: Scorer, progress: Progress) -> None:
        self._store, self._scorer, self._progress = store, scorer, progress
        self._scale = Scale.of(scorer.card)
        self._received_ms = now_ms()
        # Threads are enough: hashing, decoding and the kernels release the GIL.
        self._threads = os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads)
        self._cancelled = threading.Event()

    def run(self, recordings: Sequence[Recording]) -> None:
        try:
            groups = list(_groups(self._identify(self._retained(recordings))))
            new = [entry.recording for group in groups for entry in group if entry.is_new]
            self._progress.stage("Scoring", len(new))
            results = self._in_order(self._score, new)
            while groups:
                # Letting go of each group frees its events and voiceprints.
                self._import_group(groups.pop(0), results)
        finally:
            self._cancelled.set()
            self._pool.shutdown(cancel_futures=True)

    def _retained(self, recordings: Sequence[Recording]) -> list[Recording]:
        days = patiently(self._store.retention_days)
        cutoff = now_ms() - days * DAY_MS
        for old in (each for each in recordings if each.started_ms < cutoff):
            day = datetime.fromtimestamp(old.started_ms / 1000).date()
            reason = f"its date, {day}, is older than the retention period of {days:g} days"
            self._progress.outcome("too_old", f"{old.file}: not imported: {reason}")
        return [each for each in recordings if each.started_ms >= cutoff]

    def _identify(self, recordings: list[Recording]) -> list[_Entry]:
        """An entry for each distinct call that can be read."""
        self._progress.stage("Checking", len(recordings))
        stored = patiently(self._stored_calls)
        listed: dict[str, list[_Stored]] = {}
        files: dict[str, Recording] = {}
        entries = []
        for recording, future in zip(
            recordings, self._in_order(stream_id, recordings), strict=True
        ):
            stream = self._result(future)
            self._progress.advance(recording)
            if stream is None:
                continue
            content, file = stream.partition("-")[0], recording.file
            if twin := _same_call(stream, recording, listed.get(content, [])):
                first = files[twin.stream].file
                self._progress.outcome("present", f"{file}: is the same call as {first}")
                continue
            files[stream] = recording
            listed.setdefault(content, []).append(_Stored(stream, recording.speaker, False))
            entry = _Entry(
                recording, stream, _same_call(stream, recording, stored.get(content, []))
            )
            if entry.stored and entry.stored.speaker != recording.speaker:
                other = entry.stored.speaker
                self._progress.outcome("present", f"{file}: is already stored under {other!r}")
                continue
            if not entry.is_new:
                self._progress.outcome("present")
            entries.append(entry)
        return entries

    def _stored_calls(self) -> dict[str, list[_Stored]]:
        """The calls that were imported before, by their content."""
        calls = schema.calls.c
        query = select(calls.stream, calls.speaker, calls.named_by.is_(None)).distinct()
        stored: dict[str, list[_Stored]] = {}
        with self._store.transaction() as connection:
            for row in connection.execute(query.where(calls.protocol == IMPORT_PROTOCOL)):
                stored.setdefault(row.stream.partition("-")[0], []).append(_Stored(*row))
        return stored

    def _import_group(self, group: list[_Entry], results: Iterator[Future[ScoredCall]]) -> None:
        """Calls with one talker are written as they come. From the first with more, all wait."""
        waiting: list[_Entry] = []
        for entry in (each for each in group if each.is_new):
            entry.scored = self._result(next(results))
            self._progress.advance(entry.recording)
            if entry.scored is None:
                continue
            for warning in entry.scored.warnings:
                self._progress.warn(warning)
            if waiting or entry.scored.talkers > 1:
                waiting.append(entry)
            else:
                self._write(entry, None)
        earlier = [entry for entry in group if not entry.is_new]
        unclear = [entry for entry in earlier if entry.stored and entry.stored.is_unclear]
        if not (waiting or (unclear and any(entry.scored for entry in group))):
            return
        # Voiceprints are never stored, so those of calls already imported are made again.
        again = self._in_order(self._score, [entry.recording for entry in earlier])
        for entry, future in zip(earlier, again, strict=True):
            entry.scored = None if isinstance(future.exception(), AudioError) else future.result()
        voiceprints = [entry.scored.voiceprints if entry.scored else {} for entry in group]
        for entry, named in zip(group, recurring_voice(voiceprints), strict=True):
            if entry in waiting or (named and entry in unclear):
                self._write(entry, named)

    def _write(self, entry: _Entry, voice: ChannelAndTalker | None) -> None:
        recording, scored = entry.recording, entry.scored
        assert scored is not None
        identity = entry.stream if entry.is_new or not entry.stored else entry.stored.stream
        stream = StreamInfo(
            identity, recording.speaker, recording.call, IMPORT_PROTOCOL, recording.team
        )
        call = Call(stream, self._scale, recording.started_ms)
        # The whole call is known, so its name is settled before the first alert.
        named = voice or _main_talker(call, scored)
        if named:
            call.name_voice(*named)
        record = CallRecord(
            call, file=name_as_text(recording.file.name), named_by="voice" if voice else "track"
        )
        rows = record.new_rows(self._received_ms)
        call.resume(patiently(lambda: self._earlier(recording)))
        for event in scored.events:
            alerts = call.hear(event)
            record.add_event(event, rows)
            for alert in alerts:
                record.add_alert(alert, rows)
        rows.channels = record.channel_rows()
        batch = Batch(model_row(self._scale), {identity: rows})
        replacing = [entry.stored.stream] if entry.stored else []
        if patiently(lambda: self._store.write(batch, replacing=replacing)):
            message = f"{recording.file}: not imported: its speaker was erased meanwhile"
            self._progress.outcome("erased", message)
        elif entry.is_new:
            outcome: Outcome = "imported" if named else "unclear" if scored.talkers else "unscored"
            self._progress.outcome(outcome)

    def _earlier(self, recording: Recording) -> list[list[Reading]]:
        with self._store.transaction() as connection:
            speaker, model = recording.speaker, self._scale.id
            return earlier_readings(connection, speaker, model, recording.started_ms)

    def _score(self, recording: Recording) -> ScoredCall:
        return score_call(self._scorer, recording, self._cancelled)

    def _result(self, future: Future[_Result]) -> _Result | None:
        try:
            return future.result()
        except AudioError as error:
            self._progress.outcome("failed", str(error))
            return None

    def _in_order(
        self, job: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[Future[_Result]]:
        """Futures in the items' order, with only a few started ahead."""
        submitted = (self._pool.submit(job, item) for item in items)
        ahead = deque(islice(submitted, 4 * self._threads))
        while ahead:
            ahead.extend(islice(submitted, 1))
            yield ahead.popleft()


def patiently(attempt: Callable[[], _Result]) -> _Result:
    """Try until the database answers: a server may be upgrading it, or `forget` rewriting it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return attempt()
        except OutageError:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def _same_call(stream: str, recording: Recording, others: list[_Stored]) -> _Stored | None:
    """Among calls of the same content: this channel, or the whole file under the same name."""
    overlapping = (
        other
        for other in others
        if other.speaker == recording.speaker and not ("-" in stream and "-" in other.stream)
    )
    return next((other for other in others if other.stream == stream), next(overlapping, None))


def _groups(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    """Each speaker's calls in order of date, in groups of even size."""
    entries.sort(key=lambda entry: (entry.recording.speaker, entry.recording.started_ms))
    for _, theirs in groupby(entries, lambda entry: entry.recording.speaker):
        calls = list(theirs)
        count = math.ceil(len(calls) / GROUP_CALLS)
        for index in range(count):
            yield calls[index * len(calls) // count : (index + 1) * len(calls) // count]


def _main_talker(call: Call, scored: ScoredCall) -> ChannelAndTalker | None:
    """Who bears the name by the live rule, at the end of the call."""
    rehearsal = Call(call.stream, call.scale, call.started_ms)
    for event in scored.events:
        rehearsal.hear(event)
    return rehearsal.named
