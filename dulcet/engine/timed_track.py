"""Cuts one channel's timeline into spans of speech, and tells the conversation when they were."""

from collections.abc import Iterator

from dulcet.engine import gates
from dulcet.engine.conversation import PAUSE_SECONDS, ConversationMeter
from dulcet.engine.events import Skipped, SpeechStart, Utterance
from dulcet.engine.segmenter import Change, Segmenter
from dulcet.engine.timeline import Timeline
from dulcet.features.kernels import Float32s
from dulcet.features.vad import BLOCK_SECONDS
from dulcet.talkers.bleed import BleedJudge

TrackEvent = SpeechStart | Skipped | Utterance
# Work that pauses between its stages. Each stage fills the processor's cache with its own code and
# weights, so several streams do one stage before any goes on to the next.
Stages = Iterator[None]

# Sound that may be hold music is this loud, and this many times the noise between the words.
_LEAST_SOUND_LEVEL, _SOUND_OVER_NOISE = 10 ** (-55 / 20), 3.0
_SOUND_GAP_BLOCKS, _LONGEST_SOUND_BLOCKS = round(1 / BLOCK_SECONDS), round(5 / BLOCK_SECONDS)


class TimedTrack:
    """A channel of which only the timing is wanted. `Track` adds the measuring.

    Args:
        bleed: Compares the channel with the stream's others, if there are any.
    """

    def __init__(
        self,
        channel: int,
        timeline: Timeline,
        end_silence_seconds: float,
        conversation: ConversationMeter,
        bleed: BleedJudge | None = None,
    ) -> None:
        self.channel, self.timeline, self.skipped_seconds = channel, timeline, 0.0
        self._conversation, self._bleed = conversation, bleed
        self._segmenter = Segmenter(end_silence_seconds)
        self._sound_level = _LEAST_SOUND_LEVEL
        self._sound_start = self._sound_end = 0

    def receive(self, samples: Float32s, *, drain: bool = False) -> None:
        """Take contiguous samples as they arrived. `fill` the timeline next, and `advance`."""
        self.timeline.receive(samples, drain=drain)

    def advance(self, events: list[tuple[int, TrackEvent]], *, flush: bool = False) -> Stages:
        """Go through the timeline's new blocks. With `flush`, any open span then ends.

        Each event is added with the number of blocks that had been heard when it was decided.
        """
        segmenter, bleed = self._segmenter, self._bleed
        figures = self.timeline.figures(segmenter.blocks, self.timeline.end)
        for probability, power, level in figures.tolist():
            is_hidden = bleed is not None and bleed.hides(
                segmenter.blocks, probability, segmenter.is_open
            )
            change = segmenter.step(0.0 if is_hidden else probability, power)
            if change is Change.OPENED:
                found = self._open()
            elif change is Change.CLOSED:
                yield from self._prepare()
                found = self._conclude()
            elif segmenter.is_open:
                continue
            else:
                if level > self._sound_level:
                    self._note_sound(segmenter.blocks - 1, segmenter.blocks)
                found = self._pass_over(power, is_hidden)
            for event in found:
                events.append((segmenter.blocks, event))
        if flush:
            found = self._conclude() if segmenter.close() else []
            events += ((segmenter.blocks, event) for event in found + self._flushed())
            self._report_sound()
        self._release()

    def skip(self, seconds: float) -> None:
        """Move the clock on, after a flush."""
        now = self._seconds(self._segmenter.blocks)
        self._conversation.add_unheard(now, now + seconds)
        self.skipped_seconds += seconds

    @property
    def spoke_until(self) -> float:
        """The end of the latest span, or now if one is open."""
        segmenter = self._segmenter
        return self._seconds(segmenter.blocks if segmenter.is_open else segmenter.span.end)

    @property
    def sounded_until(self) -> float:
        """The end of any sound that may be hold music, and has yet to reach the conversation."""
        is_long = self._sound_end - self._sound_start > _SOUND_GAP_BLOCKS
        return self._seconds(self._sound_end) if is_long else 0.0

    def _open(self) -> list[TrackEvent]:
        """A span has begun."""
        return []

    def _prepare(self) -> Stages:
        """Do the heavy part of `_conclude` first."""
        yield from ()

    def _conclude(self) -> list[TrackEvent]:
        """The span has ended."""
        span = self._segmenter.span
        if not (self._copies_another() or self._is_bleed(span.start, span.end)):
            self._note_span(is_speech=self._seems_speech)
        return []

    def _pass_over(self, power: float, is_hidden: bool) -> list[TrackEvent]:
        """The latest block is in no span. It `is_hidden` if it holds another channel's speech."""
        return []

    def _flushed(self) -> list[TrackEvent]:
        return []

    def _release(self) -> None:
        """Let go of the samples that are no longer needed."""

    def _note_span(self, *, is_speech: bool) -> None:
        """Tell the conversation of the span that has ended."""
        span = self._segmenter.span
        if not is_speech:
            self._note_sound(span.start, span.end)
            return
        self._follow_noise()
        for start, end in self._speech_runs(span.start, span.end):
            self._conversation.add_speech(
                (self.channel, 0), self._seconds(start), self._seconds(end)
            )

    def _follow_noise(self) -> None:
        noise = min(self.timeline.levels(self._segmenter.span.start, self._segmenter.span.end))
        self._sound_level = max(_LEAST_SOUND_LEVEL, _SOUND_OVER_NOISE * noise)

    def _speech_runs(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The stretches of speech in these blocks, without their margins and long pauses."""
        spoken = self.timeline.speech_blocks(start, end).tolist()
        first = 0
        for index, block in enumerate(spoken, 1):
            if index == len(spoken) or (spoken[index] - block - 1) * BLOCK_SECONDS >= PAUSE_SECONDS:
                yield spoken[first], block + 1
                first = index

    def _note_sound(self, start: int, end: int) -> None:
        is_apart = start > self._sound_end + _SOUND_GAP_BLOCKS
        if is_apart or self._sound_end - self._sound_start > _LONGEST_SOUND_BLOCKS:
            self._report_sound()
        if self._sound_start == self._sound_end:
            self._sound_start = start
        self._sound_end = max(end, self._sound_end)

    def _report_sound(self) -> None:
        # A click or a breath is too short to matter.
        if self._sound_end - self._sound_start > _SOUND_GAP_BLOCKS:
            self._conversation.add_sound(*map(self._seconds, (self._sound_start, self._sound_end)))
        self._sound_start = self._sound_end

    def _copies_another(self) -> bool:
        return self._bleed is not None and self._bleed.is_copy(self._segmenter.blocks)

    def _is_bleed(self, start: int, end: int) -> bool:
        return self._bleed is not None and self._bleed.is_bleed(start, end)

    @property
    def _confidence(self) -> float:
        return self._segmenter.span.probability_sum / self._segmenter.span.speech_blocks

    @property
    def _seems_speech(self) -> bool:
        return self._confidence >= gates.MIN_CONFIDENCE

    def _seconds(self, block: int) -> float:
        return round(self.skipped_seconds + block * BLOCK_SECONDS, 3)
