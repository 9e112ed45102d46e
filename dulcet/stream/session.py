"""The session: audio in, events out, with no I/O. Every source of audio drives one."""

import time
from collections.abc import Iterable
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dulcet.errors import AudioError, ModelError
from dulcet.features.extractor import Extractor
from dulcet.models.model import Model
from dulcet.models.profile import Panel, Profile
from dulcet.stream.decoding import Decoder
from dulcet.stream.defaults import END_SILENCE_MS
from dulcet.stream.events import Event, Ready, Utterance
from dulcet.stream.running import RunningScore
from dulcet.stream.track import Track, TrackEvent

MIN_END_SILENCE_MS, MAX_END_SILENCE_MS = 100, 5000
NEEDS_SCRIPT = "needs each take's script for its features, so it cannot score audio alone"
# Long chunks are taken in slices, so that scratch memory does not grow with them.
_SLICE_SECONDS = 2
_NO_SAMPLES = np.empty(0, np.float32)

_Reported = TypeVar("_Reported")


class _SessionBase(Generic[_Reported]):
    """Everything up to the features, which scoring and training therefore share."""

    def __init__(
        self,
        extractor: Extractor,
        sample_rate: int,
        *,
        encoding: str = "pcm_s16le",
        channels: int = 1,
        channel: int | None = None,
        end_silence_ms: int = END_SILENCE_MS,
    ) -> None:
        if extractor.needs_script:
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
        self._tracks = [
            Track(extractor, index, self.sample_rate, end_silence_ms / 1000)
            for index in (range(channels) if channel is None else [channel])
        ]
        self._closed = False

    def begin(self) -> list[_Reported]:
        """The events that come before any audio."""
        return []

    def feed(
        self, audio: bytes | bytearray | memoryview | ArrayLike, *, arrived: float | None = None
    ) -> list[_Reported]:
        """Take the next audio, in a chunk of any size, and return the events that it causes.

        Args:
            audio: Bytes in the session's encoding, or an int16 or float array, either
                interleaved or of shape (samples, channels).
            arrived: The `time.perf_counter` time from which `latency_ms` counts; default now.

        Raises:
            AudioError: The chunk is not audio in the session's format. None of it was used.
        """
        arrived = self._arrival(arrived)
        samples = self._decode(audio)
        events: list[_Reported] = []
        step = _SLICE_SECONDS * self.sample_rate
        for start in range(0, len(samples), step):
            for track in self._tracks:
                found = track.feed(np.array(samples[start : start + step, track.channel]))
                events += (self._report(event, arrived) for event in found)
        return events

    def flush(self, *, arrived: float | None = None) -> list[_Reported]:
        """End the current utterance now. The stream goes on."""
        arrived = self._arrival(arrived)
        found = (event for track in self._tracks for event in track.feed(_NO_SAMPLES, flush=True))
        return [self._report(event, arrived) for event in found]

    def skip(self, seconds: float) -> list[_Reported]:
        """Flush, then move the clock past a stretch of audio that will never come."""
        if not 0 <= seconds < float("inf"):
            raise AudioError(f"cannot skip {seconds} seconds")
        events = self.flush()
        for track in self._tracks:
            track.skipped_seconds += seconds
        return events

    def finish(self) -> list[_Reported]:
        """Flush and close."""
        events = self.flush()
        self.close()
        return events

    def close(self) -> None:
        """Drop any utterance in progress. Safe to repeat."""
        self._closed = True
        for track in self._tracks:
            track.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _arrival(self, arrived: float | None) -> float:
        if self._closed:
            raise AudioError("the session has finished: open a new one")
        return time.perf_counter() if arrived is None else arrived

    def _report(self, event: TrackEvent, arrived: float) -> _Reported:
        raise NotImplementedError


class FeatureSession(_SessionBase[TrackEvent]):
    """A session without a model: it reports each `Utterance` with its features."""

    def _report(self, event: TrackEvent, arrived: float) -> TrackEvent:
        return event


class Session(_SessionBase[Event]):
    """One stream being scored, for one thread at a time. `Scorer.session` makes it."""

    def __init__(
        self,
        model: Model,
        extractor: Extractor,
        panel: Panel,
        sample_rate: int,
        *,
        encoding: str,
        channels: int,
        channel: int | None,
        end_silence_ms: int,
    ) -> None:
        super().__init__(
            extractor,
            sample_rate,
            encoding=encoding,
            channels=channels,
            channel=channel,
            end_silence_ms=end_silence_ms,
        )
        self._model, self._panel = model, panel
        self._scores = {track.channel: RunningScore(model, track.channel) for track in self._tracks}

    def begin(self) -> list[Event]:
        """The `Ready` event, which states the model and the format as understood."""
        ready = Ready(
            model=self._model.card.name,
            sample_rate=self.sample_rate,
            encoding=self.encoding,
            channels=self.channels,
        )
        return [ready]

    def set_listeners(self, profiles: Iterable[Profile]) -> None:
        """Score for these profiles from now on, in place of any earlier ones."""
        self._panel = Panel(self._model.card, profiles)

    def finish(self) -> list[Event]:
        """Flush and close. The last events are one `Summary` per channel."""
        return super().finish() + [each.summary(self._panel) for each in self._scores.values()]

    def _report(self, event: TrackEvent, arrived: float) -> Event:
        if isinstance(event, Utterance):
            return self._scores[event.channel].score(event, self._panel, arrived)
        if event.type == "skipped":
            self._scores[event.channel].interrupt()
        return event
