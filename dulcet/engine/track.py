"""Measures and judges each span of speech on one channel."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from dulcet.engine import gates
from dulcet.engine.conversation import ConversationMeter
from dulcet.engine.events import Skipped, SkipReason, SpeechStart, Utterance
from dulcet.engine.faint import STRETCH_BLOCKS, FaintSpeechFinder
from dulcet.engine.format_check import LOUD_DBFS, FormatCheck
from dulcet.engine.segmenter import HISTORY_BLOCKS
from dulcet.engine.timed_track import Stages, TimedTrack
from dulcet.engine.timed_track import TrackEvent as TrackEvent
from dulcet.engine.timeline import POWER, Timeline
from dulcet.features.cues import Cues
from dulcet.features.extractor import Extraction, Extractor, Measurement
from dulcet.features.kernels import Float32s
from dulcet.features.vad import BLOCK_SECONDS
from dulcet.talkers.bleed import BleedJudge

# Is given the event of each span that was measured, scored or not, with its measurement.
OnMeasured = Callable[[Skipped | Utterance, Measurement], object]

_LEAST_SPEECH_BLOCKS = math.ceil(gates.MIN_SPEECH_SECONDS / BLOCK_SECONDS)
_LOUD_POWER = 10 ** (LOUD_DBFS / 10)
# Extractors cost less per second when fed several blocks at once, but a flush waits for them.
_BATCH_BLOCKS = 4
# Measuring this close to the end of the silence is seldom undone by speech resuming.
_ADVANCE_BLOCKS = 2
# Of what a call costs a server, as profiled.
_MEASURING_SHARE = 0.35


class Track(TimedTrack):
    """Feeds each of a channel's utterances to the extractor while it is spoken.

    Every utterance is talker 0's. `TalkerTrack` tells talkers apart.

    Args:
        format_check: Tells a person from a misread format. Without it nothing is `unfamiliar`.
    """

    def __init__(
        self,
        channel: int,
        timeline: Timeline,
        end_silence_seconds: float,
        conversation: ConversationMeter,
        bleed: BleedJudge | None,
        *,
        extractor: Extractor,
        format_check: FormatCheck | None,
        on_measured: OnMeasured | None,
    ) -> None:
        super().__init__(channel, timeline, end_silence_seconds, conversation, bleed)
        # Whether the latest utterance went unreported, as a copy of another channel's.
        self.is_copy = False
        self._extractor, self._format = extractor, format_check
        self._on_measured = on_measured
        self._gate = gates.Gate()
        self._faint = FaintSpeechFinder(extractor.plan.band.sample_rate)
        # The first block that neither the extractor nor the search for faint speech has had.
        self._unread = 0
        self._extraction: Extraction | None = None
        self._measurement: Measurement | None = None
        self._measures_in_pauses = False

    def receive(self, samples: Float32s, *, drain: bool = False) -> None:
        if self._format:
            self._format.keep(samples)
        self.timeline.receive(samples, drain=drain)

    def finish(self) -> list[TrackEvent]:
        """What is left to report after the last flush."""
        return self._report_no_speech(ended=True)

    def _report_no_speech(self, *, ended: bool = False) -> list[TrackEvent]:
        """The hint for a channel that is loud but never speech, if it is due."""
        if not (hint := self._format.missing_speech_hint(ended=ended) if self._format else None):
            return []
        now = self._segmenter.blocks
        return [replace(self._skipped(now, now, "unfamiliar"), hint=hint)]

    def work_ahead(self) -> Float32s | None:
        """Measure the open utterance so far, and give its features if it is about to end."""
        segmenter = self._segmenter
        if not segmenter.is_open:
            return None
        self._hand_over(at_least=1 if segmenter.is_settled else _BATCH_BLOCKS)
        may_end = self._measures_in_pauses or segmenter.blocks_to_end <= _ADVANCE_BLOCKS
        nearly_over = segmenter.is_settled and may_end
        if not (nearly_over and self._is_worth_measuring):
            return None
        measurement = self._measure()
        if self._format:
            self._format.log_odds(measurement.native)
        return measurement.features

    @property
    def unmeasured_seconds(self) -> float:
        """How much of an open utterance is left for `work_ahead`, or else for its end."""
        segmenter = self._segmenter
        return (segmenter.span.end - self._unread) * BLOCK_SECONDS if segmenter.is_open else 0.0

    @property
    def owed_seconds(self) -> float:
        """The work that an open utterance has put off, as seconds of audio that cost as much."""
        segmenter = self._segmenter
        if self._extractor.works_at_end and segmenter.is_open and not self._measurement:
            return (segmenter.span.end - segmenter.span.start) * BLOCK_SECONDS
        return _MEASURING_SHARE * self.unmeasured_seconds

    @property
    def bufferable_seconds(self) -> float:
        """How much audio may pile up before `feed` is called, without making a score later."""
        blocks = min(max(self._segmenter.blocks_to_end - _ADVANCE_BLOCKS, 1), _BATCH_BLOCKS)
        return self._seconds_until(blocks)

    @property
    def seconds_to_possible_score(self) -> float:
        """The least further audio with which an utterance could be scored."""
        return self._seconds_until(self._segmenter.blocks_to_end_with(_LEAST_SPEECH_BLOCKS))

    def close(self) -> None:
        if self._extraction is not None:
            self._extraction.close()
        self._extraction = self._measurement = None

    def _seconds_until(self, blocks: int) -> float:
        blocks = min(blocks, self._segmenter.blocks_to_cut)
        return blocks * BLOCK_SECONDS - self.timeline.unfilled_seconds

    def _open(self) -> list[TrackEvent]:
        start = self._segmenter.span.start
        events = self._report_hidden(start, ends=True)
        self._unread, self._extraction = start, Extraction(self._extractor)
        self.is_copy = self._copies_another()
        if not self.is_copy:
            events.append(SpeechStart(channel=self.channel, start=self._seconds(start)))
        return events

    def _pass_over(self, power: float, is_hidden: bool) -> list[TrackEvent]:
        now, events = self._segmenter.blocks, []
        if is_hidden:
            self._unread = max(self._unread, now - HISTORY_BLOCKS)
        elif self._format and power > _LOUD_POWER and not self.is_copy:
            self._format.loud_seconds += BLOCK_SECONDS
        # A later utterance may reach back to the last few blocks.
        if now - HISTORY_BLOCKS >= self._unread + STRETCH_BLOCKS:
            self._unread += STRETCH_BLOCKS
            events = self._report_faint(self._unread - STRETCH_BLOCKS, self._unread)
        events += self._report_no_speech()
        return events + self._report_hidden(now, ends=False) if self._bleed else events

    def _flushed(self) -> list[TrackEvent]:
        self._unread = max(self._unread, self._segmenter.blocks - HISTORY_BLOCKS)
        # A sender that has flushed once may do so in any pause.
        self._measures_in_pauses = not self._extractor.is_slow
        return self._report_hidden(self._segmenter.blocks, ends=True)

    def _release(self) -> None:
        first = self._segmenter.span.start if self._segmenter.is_open else self._unread
        self.timeline.release(first, first)

    def _report_hidden(self, block: int, *, ends: bool) -> list[TrackEvent]:
        run = self._bleed and self._bleed.take_hidden(block, ends=ends)
        return self._announced(self._skipped(run.start, run.stop, "bleed")) if run else []

    def _announced(self, event: Skipped | Utterance) -> list[TrackEvent]:
        return [SpeechStart(channel=self.channel, start=event.start), event]

    def _skipped(
        self, start: int, end: int, reason: SkipReason, cues: Cues | None = None
    ) -> Skipped:
        times = self._seconds(start), self._seconds(end)
        return Skipped(channel=self.channel, start=times[0], end=times[1], reason=reason, cues=cues)

    def _report_faint(self, start: int, end: int) -> list[TrackEvent]:
        blocks = self.timeline.samples(start, end)
        if not self._faint.is_speech(blocks) or self._copies_another():
            return []
        if self._is_bleed(start, end):
            return self._announced(self._skipped(start, end, "bleed"))
        measurement = self._measure_anew(blocks, (0.0, 0.0))
        event = self._skipped(start, end, "too_quiet", measurement.cues)
        event = replace(event, talker=self._faint_talker(start, end))
        self._tell_measured(event, measurement)
        return self._announced(event)

    def _faint_talker(self, start: int, end: int) -> int | None:
        """Tell the conversation of faint speech. Returns whose voice it is, if that is known."""
        self._conversation.add_speech((self.channel, 0), self._seconds(start), self._seconds(end))
        return None

    def _measure_anew(self, blocks: Float32s, damage: tuple[float, float]) -> Measurement:
        with closing(Extraction(self._extractor)) as extraction:
            extraction.push(blocks.ravel())
            return extraction.measure(*damage)

    def _tell_measured(self, event: Skipped | Utterance, measurement: Measurement | None) -> None:
        if self._on_measured and measurement:
            self._on_measured(event, measurement)

    def _hand_over(self, at_least: int) -> None:
        """Extract from the blocks that are surely speech. A pause is held back until it ends."""
        end = self._segmenter.span.end
        if end - self._unread >= at_least:
            self._push(self.timeline.samples(self._unread, end))
            self._unread, self._measurement = end, None

    def _push(self, blocks: Float32s) -> None:
        assert self._extraction is not None
        self._extraction.push(blocks.ravel())

    def _measure(self) -> Measurement:
        self._hand_over(at_least=1)
        if self._measurement is None:
            assert self._extraction is not None
            span = self._segmenter.span
            self._measurement = self._extraction.measure(*self._damage(span.start, span.end))
        return self._measurement

    def _damage(self, start: int, end: int) -> tuple[float, float]:
        """The shares of these blocks that are clipped, and that are glitches."""
        return self.timeline.clipped_fraction(start, end), self.timeline.glitch_fraction(start, end)

    def _prepare(self) -> Stages:
        span, is_due = self._segmenter.span, self._is_worth_measuring and not self._measurement
        if is_due and not self._is_bleed(span.start, span.end):
            yield
            self._hand_over(at_least=1)
            yield
            self._measure()
            yield

    def _conclude(self) -> list[TrackEvent]:
        events: list[TrackEvent] = []
        if not (self.is_copy and self._copies_another()):
            whole = self._judge()
            is_bleed = whole.type == "skipped" and whole.reason == "bleed"
            parts = [whole] if is_bleed else self._attributed(whole)
            # The first part was announced when it began, unless it then seemed to be a copy.
            events = [event for part in parts for event in self._announced(part)]
            events, self.is_copy = events if self.is_copy else events[1:], False
        self._unread = self._segmenter.span.end
        self.close()
        return events

    def _attributed(self, whole: Skipped | Utterance) -> list[Skipped | Utterance]:
        """The events of the span that has ended, given what it would be as one person's."""
        self._tell_measured(whole, self._measurement)
        self._note_span(is_speech=self._is_speech(whole))
        return [whole]

    def _is_speech(self, whole: Skipped | Utterance) -> bool:
        return whole.type == "utterance" or (self._seems_speech and whole.reason != "not_speech")

    def _judge(self) -> Skipped | Utterance:
        span = self._segmenter.span
        confidence, check = self._confidence, self._format
        is_bleed = self._is_bleed(span.start, span.end)
        is_unmeasured = is_bleed or self._speech_seconds < gates.MIN_SPEECH_SECONDS
        if check and not (is_unmeasured and self._seems_speech):
            loud = np.count_nonzero(
                self.timeline.figures(span.start, span.end)[:, POWER] > _LOUD_POWER
            )
            check.loud_seconds += BLOCK_SECONDS * int(loud)
        if is_unmeasured:
            return self._skipped(span.start, span.end, "bleed" if is_bleed else "too_short")
        measurement, end = self._measure(), self._seconds(span.end)
        reason = self._gate.check(measurement, confidence, end)
        # A synthesiser's stops are digital silence, which passes for glitches.
        is_examined = reason is None or (reason == "glitches" and self._seems_speech)
        if check and is_examined:
            if fault := check.fault(measurement.native, self._speech_seconds):
                skipped = self._skipped(span.start, span.end, "unfamiliar")
                return replace(skipped, hint=check.hint(fault))
        elif check and self._seems_speech:
            check.note_refused(measurement.native)
        if reason:
            return self._skipped(span.start, span.end, reason, measurement.cues)
        self._faint.follow(measurement.cues.level_dbfs)
        start = self._seconds(span.start)
        return Utterance.of(measurement, self.channel, 0, start, end, self._speech_seconds)

    @property
    def _is_worth_measuring(self) -> bool:
        return not self.is_copy and self._speech_seconds >= gates.MIN_SPEECH_SECONDS

    @property
    def _speech_seconds(self) -> float:
        return round(self._segmenter.span.speech_blocks * BLOCK_SECONDS, 3)
