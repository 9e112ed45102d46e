"""A stream from its audio to its utterances' features, fed alone or together with others."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dulcet.audio.decoding import Decoder
from dulcet.engine.activity import ActivityReporter
from dulcet.engine.conversation import ConversationMeter
from dulcet.engine.defaults import END_SILENCE_MS
from dulcet.engine.format_check import FormatCheck
from dulcet.engine.talker_track import TalkerTrack
from dulcet.engine.timed_track import Stages, TimedTrack, TrackEvent
from dulcet.engine.timeline import Timeline, fill
from dulcet.engine.track import OnMeasured, Track
from dulcet.engine.whole_take import WholeTake
from dulcet.errors import AudioError, ModelError
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.models.familiarity import FaultClassifier
from dulcet.talkers.attribution import Expected
from dulcet.talkers.bleed import BleedJudge

MIN_END_SILENCE_MS, MAX_END_SILENCE_MS = 100, 5000
NEEDS_SCRIPT = "needs each take's script for its features, so it cannot score audio alone"
# Long chunks are taken in slices, so that scratch memory does not grow with them.
_SLICE_SECONDS = 2
# Whoever feeds this much at once, as a file does, gains more from cheap scores than from ones a
# millisecond sooner. Several such feeds are then measured together.
_BULK_SECONDS, _BULK_FEEDS = 0.25, 5
_DONE = object()
_NO_SAMPLES = np.empty(0, np.float32)

Audio = bytes | bytearray | memoryview | ArrayLike
_Reported = TypeVar("_Reported")


class SessionBase(Generic[_Reported]):
    """Everything up to the features, which scoring and training therefore share.

    Args:
        script: The words, for features that need them. Each channel is then one utterance.
        expected: What is known of each channel. With it, talkers are told apart, bleed is left
            out and every channel is timed.
    """

    def __init__(
        self,
        extractor: Extractor,
        sample_rate: int,
        *,
        encoding: str = "pcm_s16le",
        channels: int = 1,
        channel: int | None = None,
        end_silence_ms: int = END_SILENCE_MS,
        script: str | None = None,
        on_measured: OnMeasured | None = None,
        expected: Callable[[int], Expected] | None = None,
        conversation: ConversationMeter | None = None,
        classifier: FaultClassifier | None = None,
    ) -> None:
        if extractor.needs_script and script is None:
            raise ModelError(NEEDS_SCRIPT)
        self._decode = Decoder(sample_rate, encoding, channels)
        if channel is not None and not 0 <= channel < channels:
            raise AudioError(
                f"there is no channel {channel}: the channels are 0 to {channels - 1}",
                code="bad_format",
            )
        if not MIN_END_SILENCE_MS <= end_silence_ms <= MAX_END_SILENCE_MS:
            raise AudioError(
                f"the end silence must be {MIN_END_SILENCE_MS} to {MAX_END_SILENCE_MS} ms",
                code="bad_format",
            )
        self.sample_rate, self.encoding, self.channels = int(sample_rate), encoding, channels
        self._conversation, self._closed = conversation or ConversationMeter(), False
        self._activity: ActivityReporter | None = None
        scored = list(range(channels)) if channel is None else [channel]
        is_whole = extractor.needs_script and script is not None
        timed = [n for n in range(channels) if expected and not is_whole and n not in scored]
        timelines = {
            n: Timeline(self.sample_rate, extractor.plan.band, is_scored=n in scored)
            for n in scored + timed
        }
        self._timelines = list(timelines.values())
        self._tracks: list[Track] = []
        self._takes: list[WholeTake] = []
        self._channels: list[TimedTrack | WholeTake] = []
        for rank, (index, timeline) in enumerate(timelines.items()):
            if is_whole:
                self._takes.append(WholeTake(index, timeline, extractor, script or ""))
                continue
            bleed = None
            if expected and channels > 1:
                levels = [timelines[n].levels for n in range(channels)]
                bleed = BleedJudge(levels, index, list(timelines)[:rank])
            basics = index, timeline, end_silence_ms / 1000, self._conversation, bleed
            if index in timed:
                self._channels.append(TimedTrack(*basics))
                continue
            check = FormatCheck(classifier, self.sample_rate) if classifier else None
            new_track = partial(TalkerTrack, expected=expected(index)) if expected else Track
            self._tracks.append(
                new_track(*basics, extractor=extractor, format_check=check, on_measured=on_measured)
            )
        self._channels += [*self._tracks, *self._takes]

    def begin(self) -> list[_Reported]:
        """The events that come before any audio."""
        return []

    def feed(self, audio: Audio, *, arrived: float | None = None) -> list[_Reported]:
        """Take the next audio, in a chunk of any size, and return the events that it causes.

        Args:
            audio: Bytes in the session's encoding, or an int16 or float array, either
                interleaved or of shape (samples, channels).
            arrived: The `time.perf_counter` time from which `latency_ms` counts; default now.

        Raises:
            AudioError: The chunk is not audio in the session's format. None of it was used.
        """
        (result,) = feed_together([Feed(self, audio, arrived)])
        if isinstance(result, Exception):
            raise result
        return result

    def flush(self, *, arrived: float | None = None) -> list[_Reported]:
        """End the current utterance now. The stream goes on."""
        arrived = self._arrival(arrived)
        for track in self._channels:
            track.receive(_NO_SAMPLES, drain=True)
        fill(self._timelines)
        events: list[_Reported] = []
        for _ in self._advance(events, arrived, flush=True):
            pass
        return events

    def skip(self, seconds: float) -> list[_Reported]:
        """Flush, then move the clock past a stretch of audio that will never come."""
        if not 0 <= seconds < float("inf"):
            raise AudioError(f"cannot skip {seconds} seconds")
        events = self.flush()
        for track in self._channels:
            track.skip(seconds)
        return events

    def finish(self) -> list[_Reported]:
        """Flush and close."""
        events = self.flush()
        for track in self._tracks or self._takes:
            events += (self._report(event, time.perf_counter()) for event in track.finish())
        self.close()
        return events

    def close(self) -> None:
        """Drop any utterance in progress. Safe to repeat."""
        self._closed = True
        for track in self._tracks or self._takes:
            track.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _arrival(self, arrived: float | None) -> float:
        if self._closed:
            raise AudioError("the session has finished: open a new one")
        return time.perf_counter() if arrived is None else arrived

    def _receive(self, samples: Float32s) -> None:
        for track in self._channels:
            track.receive(np.array(samples[: _SLICE_SECONDS * self.sample_rate, track.channel]))

    def _advance(self, events: list[_Reported], arrived: float, *, flush: bool = False) -> Stages:
        found: list[tuple[int, TrackEvent]] = []
        for track in self._channels:
            yield from track.advance(found, flush=flush)
        if found:
            yield
            # By time and then channel, so that their order does not depend on the chunks.
            found.sort(key=itemgetter(0))
            events += (self._report(event, arrived) for _, event in found)
        if self._activity:
            self._activity.update()

    def _work_ahead(self, fed_seconds: float) -> Stages:
        """Do what would otherwise hold up the next report."""
        least = _BULK_FEEDS * fed_seconds if fed_seconds >= _BULK_SECONDS else 0.0
        for track in self._tracks:
            if track.unmeasured_seconds >= least and (features := track.work_ahead()) is not None:
                yield
                self._expect(track.channel, features)

    def _expect(self, channel: int, features: Float32s) -> None:
        """An utterance with these features is about to be reported."""

    def _report(self, event: TrackEvent, arrived: float) -> _Reported:
        raise NotImplementedError


class Feed(NamedTuple, Generic[_Reported]):
    """The arguments of one session's `feed`."""

    session: SessionBase[_Reported]
    audio: Audio
    arrived: float | None = None


def feed_together(
    feeds: Sequence[Feed[_Reported]], *, work_ahead: bool = True
) -> list[list[_Reported] | Exception]:
    """`feed` several sessions of one model, running each stage once for them all.

    Each result is what that session's own `feed` would have returned or raised.

    Args:
        work_ahead: Otherwise an utterance is measured only when it ends, or at a later feed. Long
            pieces cost less, but the score then comes a few milliseconds later.
    """
    events: list[list[_Reported]] = [[] for _ in feeds]
    faults: dict[int, Exception] = {}
    decoded = []
    for index, (session, audio, arrived) in enumerate(feeds):
        try:
            decoded.append((index, session, session._arrival(arrived), session._decode(audio)))
        except AudioError as error:
            faults[index] = error
    waiting, start = decoded, 0
    while waiting:
        for _, session, _, samples in waiting:
            session._receive(samples[start * session.sample_rate :])
        fill([timeline for each in waiting for timeline in each[1]._timelines])
        running = [
            (index, session._advance(events[index], arrived))
            for index, session, arrived, _ in waiting
        ]
        _run_in_turn(running, faults)
        start += _SLICE_SECONDS
        waiting = [
            (index, session, arrived, samples)
            for index, session, arrived, samples in waiting
            if len(samples) > start * session.sample_rate and index not in faults
        ]
    if work_ahead:
        running = [
            (index, session._work_ahead(len(samples) / session.sample_rate))
            for index, session, _, samples in decoded
            if index not in faults
        ]
        _run_in_turn(running, faults)
    return [faults.get(index, each) for index, each in enumerate(events)]


def _run_in_turn(running: list[tuple[int, Stages]], faults: dict[int, Exception]) -> None:
    while running:
        paused = []
        for index, stages in running:
            try:
                if next(stages, _DONE) is not _DONE:
                    paused.append((index, stages))
            except Exception as error:  # One stream's fault must not reach the others.
                faults[index] = error
        running = paused


class FeatureSession(SessionBase[TrackEvent]):
    """A session without a model: it reports every `Utterance`, whoever spoke it."""

    def _report(self, event: TrackEvent, arrived: float) -> TrackEvent:
        return event
