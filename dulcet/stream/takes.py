"""A take: a recording short enough to hold in memory and measure whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import soxr

from dulcet.engine.events import Utterance
from dulcet.engine.feature_session import FeatureSession
from dulcet.errors import AudioError
from dulcet.features.aligned import AlignedSet
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.stream.files import Audio, AudioSource, open_audio

TAKE_RATE = 16000
MAX_TAKE_SECONDS = 3600
# The limit on a take's length times the channels that are kept.
_MAX_CHANNEL_SECONDS = 2 * MAX_TAKE_SECONDS


class TakeBuffer:
    """Keeps one channel of an open file, or by default all, at `TAKE_RATE`."""

    def __init__(self, audio: Audio, channel: int | None = None) -> None:
        if channel is not None and not 0 <= channel < audio.channels:
            raise AudioError(
                f"there is no channel {channel}: the channels are 0 to {audio.channels - 1}",
                code="bad_format",
            )
        self.channels = list(range(audio.channels)) if channel is None else [channel]
        self._audio, self.seconds = audio, 0.0
        self._kept = bytearray()

    def blocks(self) -> Iterator[Float32s]:
        """The file's own blocks, each kept as it passes. Raises `AudioError` past the limit."""
        rate, width = self._audio.sample_rate, len(self.channels)
        resampler = soxr.ResampleStream(rate, TAKE_RATE, width)
        for block in self._audio.blocks:
            self.seconds += len(block) / rate
            self._check_length(round(self.seconds, 3))
            self._kept += resampler.resample_chunk(block.take(self.channels, axis=1)).tobytes()
            yield block
        self._kept += resampler.resample_chunk(np.empty((0, width), np.float32), True).tobytes()

    def read(self) -> Float32s:
        """All the `samples`."""
        for _ in self.blocks():
            pass
        return self.samples

    @property
    def samples(self) -> Float32s:
        """A column for each of `channels`, once `blocks` has ended."""
        return np.frombuffer(self._kept, np.float32).reshape(-1, len(self.channels))

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_TAKE_SECONDS:
            message = f"is longer than a take's limit of {MAX_TAKE_SECONDS // 60} minutes"
            raise AudioError(message, code="too_long")
        if seconds * len(self.channels) > _MAX_CHANNEL_SECONDS:
            message = f"is too long for a take of {len(self.channels)} channels: choose one"
            raise AudioError(message, code="too_long")


def words_not_said(source: AudioSource, text: str, *, channel: int | None = None) -> list[str]:
    """The words of `text` that a file leaves out or misreads: all, if the two do not match.

    Args:
        channel: By default the loudest.

    Raises:
        DulcetError: The file or the text is unusable, or the `align` extra is missing.
    """
    AlignedSet().load()
    from dulcet.features.aligned.conventions import written_words
    from dulcet.features.aligned.following import follow

    words = written_words(text)
    with open_audio(source) as audio:
        samples = TakeBuffer(audio, channel).read()
    times = follow(max(samples.T, key=lambda each: float(each @ each)), words).times
    return [w.text for w, time in zip(words, times, strict=True) if not (time or w.is_optional)]


def measure_file(
    extractor: Extractor, source: AudioSource, script: str, channel: int | None = None
) -> Utterance | None:
    """`measure_take` of one channel of a file: by default the one with the most speech."""
    with open_audio(source) as audio:
        buffer = TakeBuffer(audio, channel)
        samples = buffer.read()
    takes = (
        replace(take, channel=number)
        for number, column in zip(buffer.channels, samples.T, strict=True)
        if (take := measure_take(extractor, column, TAKE_RATE, script))
    )
    return max(takes, key=lambda take: take.speech_seconds, default=None)


def measure_take(
    extractor: Extractor, samples: Float32s, sample_rate: int, script: str
) -> Utterance | None:
    """The features of one whole channel, for a plan that needs a script. None without speech."""
    with FeatureSession(extractor, sample_rate, script=script) as session:
        events = session.feed(np.asarray(samples, np.float32)) + session.finish()
    return next((event for event in events if isinstance(event, Utterance)), None)
