"""One channel of a stream: samples in, measured utterances out."""

from collections import deque

import numpy as np

from dulcet.features.extractor import Extraction, Extractor, Measurement
from dulcet.features.kernels import Float32s
from dulcet.stream import gates
from dulcet.stream.events import Skipped, SpeechStart, Utterance
from dulcet.stream.faint import STRETCH_BLOCKS, FaintSpeechFinder
from dulcet.stream.front_end import FrontEnd
from dulcet.stream.segmenter import HISTORY_BLOCKS, MAX_BLOCKS, Change, Segmenter
from dulcet.stream.vad import BLOCK_SECONDS, SpeechDetector

TrackEvent = SpeechStart | Skipped | Utterance

# Extractors cost less per second when fed several blocks at once, but a flush waits for them.
_BATCH_BLOCKS = 4
# Measuring this close to the end of the silence is seldom undone by speech resuming.
_ADVANCE_BLOCKS = 2


class Track:
    """Finds one channel's utterances and feeds each to the extractor while it is spoken."""

    def __init__(
        self, extractor: Extractor, channel: int, sample_rate: int, end_silence_seconds: float
    ) -> None:
        self.channel = channel
        self._extractor = extractor
        self._front_end = FrontEnd(sample_rate, extractor.plan.band)
        self._detector = SpeechDetector(extractor.plan.band.sample_rate)
        self._segmenter = Segmenter(end_silence_seconds)
        self._gate = gates.Gate()
        self._faint = FaintSpeechFinder(extractor.plan.band.sample_rate)
        # The latest blocks that no extractor has had, each with its clipped share.
        self._waiting: deque[tuple[Float32s, float]] = deque()
        self._extraction: Extraction | None = None
        self._clipped_sum = 0.0
        self._measurement: Measurement | None = None
        self.skipped_seconds = 0.0

    def feed(self, samples: Float32s, *, flush: bool = False) -> list[TrackEvent]:
        """Take contiguous samples. With `flush`, any open utterance then ends."""
        blocks, for_detector = self._front_end(samples, drain=flush)
        segmenter = self._segmenter
        events: list[TrackEvent] = []
        probabilities = self._detector(for_detector).tolist()
        powers = np.vecdot(blocks, blocks).tolist()
        for block, probability, power in zip(blocks, probabilities, powers, strict=True):
            self._waiting.append((block, self._front_end.take_clipped_share(segmenter.blocks)))
            change = segmenter.step(probability, power)
            if change is Change.OPENED:
                events.append(self._open())
            elif change is Change.CLOSED:
                events.append(self._conclude())
            elif not segmenter.is_open:
                events += self._release_unused()
        if flush and segmenter.close():
            events.append(self._conclude())
        if flush:
            self._faint.restart()
        if segmenter.is_open:
            self._work_ahead()
        return events

    @property
    def slack_seconds(self) -> float:
        """How much audio may pile up before `feed` is called, without making a score later."""
        blocks = min(max(self._segmenter.blocks_to_end - _ADVANCE_BLOCKS, 1), _BATCH_BLOCKS)
        return self._seconds_until(blocks)

    @property
    def leeway_seconds(self) -> float:
        """The least further audio with which an utterance could end."""
        return self._seconds_until(self._segmenter.blocks_to_end)

    def close(self) -> None:
        if self._extraction is not None:
            self._extraction.close()
        self._extraction = self._measurement = None

    def _seconds_until(self, blocks: int) -> float:
        blocks = min(blocks, self._segmenter.blocks_to_cut)
        return blocks * BLOCK_SECONDS - self._front_end.held_seconds

    def _open(self) -> SpeechStart:
        start = self._segmenter.span.start
        self._keep_latest(self._segmenter.blocks - start)
        self._extraction = Extraction(self._extractor, MAX_BLOCKS * self._detector.block)
        self._clipped_sum = 0.0
        self._faint.restart()
        return SpeechStart(channel=self.channel, start=self._seconds(start))

    def _release_unused(self) -> list[TrackEvent]:
        """Let go of the blocks that no utterance can reach back to, and report faint speech."""
        events: list[TrackEvent] = []
        while len(self._waiting) > HISTORY_BLOCKS:
            if (samples := self._faint.take(self._waiting.popleft()[0])) is not None:
                events += self._report_faint(samples, self._segmenter.blocks - len(self._waiting))
        return events

    def _report_faint(self, samples: Float32s, end_block: int) -> list[TrackEvent]:
        extraction = Extraction(self._extractor, len(samples))
        extraction.push(samples)
        cues = extraction.measure(clipped_fraction=0.0).cues
        extraction.close()
        start, end = self._seconds(end_block - STRETCH_BLOCKS), self._seconds(end_block)
        return [
            SpeechStart(channel=self.channel, start=start),
            Skipped(channel=self.channel, start=start, end=end, reason="too_quiet", cues=cues),
        ]

    def _keep_latest(self, count: int) -> None:
        while len(self._waiting) > count:
            self._waiting.popleft()

    def _work_ahead(self) -> None:
        segmenter = self._segmenter
        self._hand_over(at_least=1 if segmenter.is_settled else _BATCH_BLOCKS)
        nearly_over = segmenter.is_settled and segmenter.blocks_to_end <= _ADVANCE_BLOCKS
        if nearly_over and self._speech_seconds >= gates.MIN_SPEECH_SECONDS:
            self._measure()

    def _hand_over(self, at_least: int) -> None:
        """Extract from the blocks that are surely speech. A pause is held back until it ends."""
        count = len(self._waiting) - (self._segmenter.blocks - self._segmenter.span.end)
        if count >= at_least:
            assert self._extraction is not None
            blocks, clipped = zip(*(self._waiting.popleft() for _ in range(count)), strict=True)
            self._extraction.push(np.concatenate(blocks))
            self._clipped_sum = sum(clipped, self._clipped_sum)
            self._measurement = None

    def _measure(self) -> Measurement:
        self._hand_over(at_least=1)
        if self._measurement is None:
            assert self._extraction is not None
            span = self._segmenter.span
            self._measurement = self._extraction.measure(
                self._clipped_sum / (span.end - span.start)
            )
        return self._measurement

    def _conclude(self) -> Skipped | Utterance:
        span = self._segmenter.span
        start, end = self._seconds(span.start), self._seconds(span.end)
        measurement = self._measure() if self._speech_seconds >= gates.MIN_SPEECH_SECONDS else None
        self.close()
        if measurement is None:
            return Skipped(channel=self.channel, start=start, end=end, reason="too_short")
        if reason := self._gate.check(measurement, span.probability_sum / span.speech_blocks, end):
            return Skipped(
                channel=self.channel, start=start, end=end, reason=reason, cues=measurement.cues
            )
        self._faint.follow(measurement.cues.level_dbfs)
        return Utterance(
            channel=self.channel,
            start=start,
            end=end,
            speech_seconds=self._speech_seconds,
            features=measurement.features,
            native=measurement.native,
            cues=measurement.cues,
            syllables=measurement.syllables,
        )

    @property
    def _speech_seconds(self) -> float:
        return round(self._segmenter.span.speech_blocks * BLOCK_SECONDS, 3)

    def _seconds(self, block: int) -> float:
        return round(self.skipped_seconds + block * BLOCK_SECONDS, 3)
