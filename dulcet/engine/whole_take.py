"""Measures all of a channel as one span, for features that follow a script."""

from dulcet.engine.events import Utterance
from dulcet.engine.timed_track import Stages, TrackEvent
from dulcet.engine.timeline import Timeline
from dulcet.features.extractor import MIN_SECONDS, Extraction, Extractor
from dulcet.features.kernels import Float32s
from dulcet.features.vad import BLOCK_SECONDS

_MIN_SPEECH_SECONDS = 0.3


class WholeTake:
    """Stands in for a `Track`. Its one `Utterance`, if there was speech, comes from `finish`."""

    def __init__(self, channel: int, timeline: Timeline, extractor: Extractor, script: str) -> None:
        self.channel, self.timeline = channel, timeline
        self._extraction = Extraction(extractor, script)
        self._blocks = 0
        self._speech: list[int] = []

    def receive(self, samples: Float32s, *, drain: bool = False) -> None:
        self.timeline.receive(samples, drain=drain)

    def advance(self, events: list[tuple[int, TrackEvent]], *, flush: bool = False) -> Stages:
        start, self._blocks = self._blocks, self.timeline.end
        self._speech += self.timeline.speech_blocks(start, self._blocks).tolist()
        if self._blocks > start:
            self._extraction.push(self.timeline.samples(start, self._blocks).ravel())
        self.timeline.release(self._blocks, 0)
        yield from ()

    def skip(self, seconds: float) -> None:
        """A take has no clock but its audio."""

    def finish(self) -> list[TrackEvent]:
        speech_seconds = len(self._speech) * BLOCK_SECONDS
        if speech_seconds < _MIN_SPEECH_SECONDS or self._blocks * BLOCK_SECONDS < MIN_SECONDS:
            return []
        span = 0, self._blocks
        measurement = self._extraction.measure(
            self.timeline.clipped_fraction(*span), self.timeline.glitch_fraction(*span)
        )
        if not measurement.is_finite:
            return []
        start, end = (round(n * BLOCK_SECONDS, 3) for n in (self._speech[0], self._speech[-1] + 1))
        return [Utterance.of(measurement, self.channel, 0, start, end, round(speech_seconds, 3))]

    def close(self) -> None:
        self._extraction.close()
