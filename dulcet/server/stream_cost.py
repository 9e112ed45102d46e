"""Measures what a live stream costs this machine, by doing a little of the work."""

import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import numpy as np
import soxr
from websockets.frames import Frame, Opcode

from dulcet.protocols.adapter import Credentials, Handshake, Open
from dulcet.protocols.recorded_call import PHONE_RATE, Call
from dulcet.protocols.registry import ADAPTERS, PLATFORMS
from dulcet.server.limits import Limits
from dulcet.server.shortcut import FrameReader
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import SAMPLE_FILE, Scorer

# A full worker feeds each stream about this much at a time.
_BATCH_SECONDS = 0.25
_CALL_SECONDS = 2
_FAST_RATE = 48_000
# What the trials leave out: sockets, scheduling, the monitor, history, and caches that hundreds
# of streams share. benchmarks/admission.py holds the sum to the capacity that it finds.
_OVERHEAD = 2.2
# Beside a slow model those are small, but some measure a long utterance more than once.
_REPEAT_OVERHEAD = 1.6


@dataclass(frozen=True)
class StreamCost:
    """CPU seconds for each second of a stream.

    Attributes:
        scoring: One channel at a phone's rate, in which someone talks most of the time.
        resampling: The extra for each further sample a second.
        messages: Receiving a call, by the name of its protocol.
    """

    scoring: float
    resampling: float
    messages: dict[str, float]

    def of(self, protocol: str, opening: Open) -> float:
        channel = self.scoring + self.resampling * (opening.sample_rate - PHONE_RATE)
        scored = opening.channels if opening.channel is None else 1
        return self.messages[protocol] + scored * channel


class CostTrials:
    """`measure` takes as long as scoring the bundled sample does."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        scorer.warm_up()
        samples, rate = read_audio(SAMPLE_FILE)
        speech = soxr.resample(samples[:, 0], rate, PHONE_RATE)
        self._seconds = len(speech) / PHONE_RATE
        pieces = np.array_split(speech, round(self._seconds / _BATCH_SECONDS))
        self._batches = [encode(piece, "pcm_s16le") for piece in pieces]
        call = Call(np.zeros((_CALL_SECONDS * PHONE_RATE, 2), np.float32), PHONE_RATE, "trial")
        self._calls = {}
        for kind in ADAPTERS:
            script = PLATFORMS[kind.name](call, Credentials(), urlsplit(""))
            handshake = Handshake(query={name: str(each) for name, each in script.query.items()})
            self._calls[kind] = handshake, [_frame(step.message) for step in script.steps]

    def measure(self) -> StreamCost:
        return StreamCost(self._scoring(), self._resampling(), self._messages())

    def _scoring(self) -> float:
        # A slow feature set may have threads of its own.
        is_slow = self._scorer.extractor.is_slow
        clock = time.process_time if is_slow else time.thread_time
        started = clock()
        with self._scorer.session(PHONE_RATE) as session:
            for batch in self._batches:
                session.feed(batch)
            session.finish()
        repeats = any(each.works_at_end for each in self._scorer.extractor.sets)
        overhead = _REPEAT_OVERHEAD if repeats else 1 if is_slow else _OVERHEAD
        return (clock() - started) / self._seconds * overhead

    def _resampling(self) -> float:
        resampler = soxr.ResampleStream(_FAST_RATE, PHONE_RATE, 1)
        second = np.zeros(_FAST_RATE, np.float32)
        started = time.thread_time()
        resampler.resample_chunk(second)
        return (time.thread_time() - started) / _FAST_RATE

    def _messages(self) -> dict[str, float]:
        costs = {}
        for kind, (handshake, frames) in self._calls.items():
            adapter, reader = kind(handshake, Credentials()), FrameReader(Limits.max_message_bytes)
            started = time.thread_time()
            for frame in frames:
                for message in reader.simple_messages(frame)[0]:
                    list(adapter.receive(message))
            costs[kind.name] = _OVERHEAD * (time.thread_time() - started) / _CALL_SECONDS
        return costs


def _frame(message: str | bytes) -> bytes:
    if isinstance(message, str):
        return Frame(Opcode.TEXT, message.encode()).serialize(mask=True)
    return Frame(Opcode.BINARY, message).serialize(mask=True)
