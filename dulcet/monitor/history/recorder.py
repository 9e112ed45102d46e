"""Queues history in memory and writes it in batches from a thread of its own."""

import gc
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dulcet.errors import DulcetError
from dulcet.monitor.alerts import Alert
from dulcet.monitor.calls import EARLIER_READINGS, Call, now_ms
from dulcet.monitor.feed import Health
from dulcet.monitor.history.errors import HistoryError
from dulcet.monitor.metrics import Metrics
from dulcet.monitor.rules import Reading
from dulcet.monitor.scale import Scale
from dulcet.monitor.settings import MonitorSettings
from dulcet.stream.events import Score

if TYPE_CHECKING:
    from dulcet.monitor.history.store import Store

MAX_QUEUED = 100_000
_MAX_RECALLS = 1000
_BATCH_ROWS = 500
_WRITE_SECONDS = 0.5
_EXPIRY_SECONDS = 600
_CLOSING_SECONDS = 15
# Importing SQLAlchemy would compete with the first score for the interpreter.
_FIRST_USE_SECONDS = 1.5

_log = logging.getLogger(__name__)

_Row = dict[str, Any]
_Recall = tuple[Call, int, Callable[[list[list[Reading]]], object]]


class Recorder:
    """`add_score`, `add_alert` and `recall` never block, whatever the database is doing.

    Attributes:
        refusal: Set if the database turned out, when first opened, to be unusable.
    """

    def __init__(self, settings: MonitorSettings, scale: Scale, metrics: Metrics) -> None:
        self._settings, self._scale, self._metrics = settings, scale, metrics
        self._queue: deque[tuple[_Row, _Row | None]] = deque()
        self._batch: list[tuple[_Row, _Row | None]] = []
        self._recalls: deque[_Recall] = deque(maxlen=_MAX_RECALLS)
        self._store: Store | None = None
        self._opening = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dulcet-history", daemon=True)
        self._is_prepared = self._is_failing = False
        self._dropped = 0
        self._expire_at = 0.0
        self.refusal: HistoryError | None = None

    def start(self) -> None:
        self._thread.start()

    def add_score(self, call: Call, score: Score) -> None:
        stream, running, cues = call.stream, score.running, score.cues
        voice = call.voices[score.channel, score.talker]
        common = {
            "stream": stream.id,
            "channel": call.shown_channel(score.channel),
            "speaker": stream.speaker or "",
            "call": stream.call or "",
            "model": self._scale.id,
            "time_ms": now_ms(),
        }
        row = common | {
            "utterance": voice.utterances,
            "start": score.start,
            "end": score.end,
            "speech_seconds": score.speech_seconds,
            "likability": score.likability,
            "percentile": score.percentile,
            "attractiveness": score.attractiveness,
            "listeners": score.listeners,
            "pitch_hz": cues.pitch_hz,
            "pitch_range_st": cues.pitch_range_st,
            "syllables_per_s": cues.syllables_per_s,
            "level_dbfs": cues.level_dbfs,
            "snr_db": cues.snr_db,
            "clipped_fraction": cues.clipped_fraction,
        }
        totals = common | {
            "protocol": stream.protocol,
            "started_ms": call.started_ms,
            "utterances": voice.utterances,
            "seconds": score.end,
            "speech_seconds": running.speech_seconds,
            "likability": running.likability,
            "stderr": running.stderr,
        }
        self._add(row, totals)

    def add_alert(self, call: Call, alert: Alert) -> None:
        row = {name: getattr(alert, name) for name in ("stream", "kind", "at", "about")}
        row["channel"] = call.shown_channel(alert.channel)
        self._add(row | {"speaker": alert.speaker or "", "time_ms": now_ms()}, None)

    def recall(
        self, call: Call, channel: int, then: Callable[[list[list[Reading]]], object]
    ) -> None:
        """Have `then` called, from the thread, with a watch that has heard the earlier calls."""
        self._recalls.append((call, channel, then))

    def health(self) -> Health:
        return Health(self._is_failing, len(self._queue) + len(self._batch), self._dropped)

    def store(self) -> "Store":
        """The database, opened if need be. It blocks, and raises as `Store` does."""
        with self._opening:
            if self._store is None:
                from dulcet.monitor.history.store import Store

                self._store = Store(self._settings.database)
                # Or every full collection would walk SQLAlchemy's objects and stall the streams.
                gc.freeze()
        if not self._is_prepared:
            self._store.prepare(self._settings.retention_days)
            self._is_prepared = True
        return self._store

    def close(self) -> None:
        """Write what is queued, waiting a while for a database that is down."""
        self._closing.set()
        self._thread.join(_CLOSING_SECONDS)
        if (unwritten := self.health().queued) and not self.refusal:
            _log.error("%d rows of history are lost: the database did not take them", unwritten)

    def _add(self, row: _Row, totals: _Row | None) -> None:
        if len(self._queue) + len(self._batch) < MAX_QUEUED:
            self._queue.append((row, totals))
            return
        if not self._dropped:
            _log.error("The history queue is full, so new scores are not being kept")
        self._dropped += 1
        self._metrics.drops.labels("history").inc()

    def _run(self) -> None:
        self._closing.wait(_FIRST_USE_SECONDS)
        is_first_try = True
        while not (self._closing.is_set() and not self.health().queued):
            try:
                self._work(self.store())
                self._note(None)
            except Exception as error:
                if isinstance(error, HistoryError) and is_first_try:
                    self.refusal = error
                    break
                self._note(error)
                # What comes back may be a new database, without the tables.
                self._is_prepared = False
                time.sleep(_WRITE_SECONDS)
            is_first_try = False
            self._closing.wait(_WRITE_SECONDS)
        if self._store is not None:
            self._store.close()

    def _work(self, store: "Store") -> None:
        while self._batch or self._queue:
            self._write_batch(store)
        while self._recalls and not self._closing.is_set():
            self._answer(store, *self._recalls[0])
            self._recalls.popleft()
        if time.monotonic() >= self._expire_at and not store.expire():
            self._expire_at = time.monotonic() + _EXPIRY_SECONDS

    def _write_batch(self, store: "Store") -> None:
        while self._queue and len(self._batch) < _BATCH_ROWS:
            self._batch.append(self._queue.popleft())
        calls = {(row["stream"], row["channel"]): totals for row, totals in self._batch if totals}
        scores = [row for row, totals in self._batch if totals]
        alerts = [row for row, totals in self._batch if not totals]
        store.write(self._scale, list(calls.values()), scores, alerts)
        self._batch = []

    def _answer(
        self,
        store: "Store",
        call: Call,
        channel: int,
        then: Callable[[list[list[Reading]]], object],
    ) -> None:
        from dulcet.monitor.history.queries import earlier_readings

        speaker = call.stream.speaker or ""
        with store.transaction() as connection:
            readings = earlier_readings(
                connection, speaker, channel, self._scale.id, call.started_ms, EARLIER_READINGS
            )
        then([readings] if readings else [])

    def _note(self, error: Exception | None) -> None:
        if error and not self._is_failing:
            trace = None if isinstance(error, DulcetError) else error
            _log.warning("History is queued until it can be written: %s", error, exc_info=trace)
        elif self._is_failing and not error:
            _log.warning("History is being written again")
        self._is_failing = error is not None
