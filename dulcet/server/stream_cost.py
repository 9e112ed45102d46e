"""Measures what a live stream costs this machine, by doing a little of the work."""

import socket
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import numpy as np
import soxr

from dulcet.protocols.adapter import Credentials, Handshake, Open
from dulcet.protocols.recorded_call import PHONE_RATE, Call
from dulcet.protocols.registry import ADAPTERS, PLATFORMS
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import SAMPLE_FILE, Scorer

# A full worker feeds each stream about this much at a time.
_BATCH_SECONDS = 0.25
_CALL_SECONDS = 2
_FAST_RATE = 48_000
# What the trials leave out: framing, scheduling, the monitor, history, and caches that hundreds
# of streams share. benchmarks/admission.py holds the sum to the capacity that it finds.
_MESSAGE_OVERHEAD = 3.0
_SCORING_OVERHEAD = 1.3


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
            self._calls[kind] = handshake, [step.message for step in script.steps]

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
        return (clock() - started) / self._seconds * (1 if is_slow else _SCORING_OVERHEAD)

    def _resampling(self) -> float:
        resampler = soxr.ResampleStream(_FAST_RATE, PHONE_RATE, 1)
        second = np.zeros(_FAST_RATE, np.float32)
        started = time.thread_time()
        resampler.resample_chunk(second)
        return (time.thread_time() - started) / _FAST_RATE

    def _messages(self) -> dict[str, float]:
        costs = {}
        sender, receiver = socket.socketpair()
        with sender, receiver:
            for kind, (handshake, messages) in self._calls.items():
                adapter = kind(handshake, Credentials())
                started = time.thread_time()
                for message in messages:
                    sender.send(b"+")
                    receiver.recv(1)
                    list(adapter.receive(message))
                spent = time.thread_time() - started
                costs[kind.name] = _MESSAGE_OVERHEAD * spent / _CALL_SECONDS
        return costs
