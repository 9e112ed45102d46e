"""What the benchmark's streams say: real speech at 8 kHz, in utterances with known gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from dulcet.engine.feature_session import FeatureSession
from dulcet.engine.segmenter import FIRST_CUT_BLOCK
from dulcet.errors import AudioError
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.features.sets import FeaturePlan
from dulcet.features.vad import BLOCK_SECONDS
from dulcet.stream.decoding import encode
from dulcet.stream.files import open_audio

RATE = 8000
GAP_SECONDS = 0.8
# A longer utterance may be cut, at a moment that a client cannot work out.
MAX_UTTERANCE_SECONDS = FIRST_CUT_BLOCK * BLOCK_SECONDS - 0.5

_ENOUGH_SECONDS = 600
_VARIETY_SECONDS = 300
# Streams start and end over this long, so that their utterances do not end in step.
_RAMP_SECONDS = 4.0
_EDGE = round(0.1 * RATE)
_LINE_NOISE_RMS = 3e-4


@dataclass(frozen=True)
class Script:
    """One stream: 16-bit audio, when it starts, and the seconds at which it sends `flush`.

    A conversation has the same audio in `mulaw`, for a phone protocol.
    """

    pcm: bytes | memoryview
    delay: float = 0.0
    flushes: tuple[float, ...] = ()
    mulaw: bytes | memoryview = b""

    @property
    def seconds(self) -> float:
        return len(self.pcm) / (2 * RATE)


class Workload:
    """The utterances in the first channel of some files, up to ten minutes of audio."""

    def __init__(self, files: Sequence[str]) -> None:
        extractor = Extractor(FeaturePlan.parse("native"))
        self.utterances: list[Float32s] = []
        remaining = float(_ENOUGH_SECONDS)
        for file in files:
            if remaining <= 0:
                break
            samples = _read_start(file, remaining)
            remaining -= len(samples) / RATE
            with FeatureSession(extractor, RATE) as session:
                for event in session.feed(samples) + session.finish():
                    if event.type == "utterance":
                        end = min(event.end, event.start + MAX_UTTERANCE_SECONDS)
                        spoken = samples[round(event.start * RATE) : round(end * RATE)]
                        # One level for all, as a single speaker would have.
                        self.utterances.append(spoken * np.float32(0.05 / spoken.std()))
        if not self.utterances:
            raise AudioError(f"{', '.join(files[:3])}: no speech to benchmark with")

    def conversations(self, streams: int, seconds: float) -> list[Script]:
        """Utterances in random order, one gap apart. All streams run together for `seconds`."""
        random = np.random.default_rng(streams)
        parts: list[Float32s] = []
        starts = [0]
        while starts[-1] < (_VARIETY_SECONDS + _RAMP_SECONDS + seconds) * RATE:
            parts += [self.utterances[random.integers(len(self.utterances))], _gap(random)]
            starts.append(starts[-1] + len(parts[-2]) + len(parts[-1]))
        # The streams are views of one recording, so that thousands of them fit in memory.
        recording = np.concatenate(parts)
        pcm, mulaw = (memoryview(encode(recording, name)) for name in ("pcm_s16le", "mulaw"))
        chosen = random.choice([at for at in starts if at < _VARIETY_SECONDS * RATE], streams)
        delays = random.uniform(0, _RAMP_SECONDS, streams)
        delays -= delays.min()
        length = round((seconds + delays.max()) * RATE)
        return [
            Script(
                pcm[2 * start : 2 * (start + length)], delay, mulaw=mulaw[start : start + length]
            )
            for start, delay in zip(chosen, delays.tolist(), strict=True)
        ]

    def of_length(self, seconds: float, count: int, *, flush: bool) -> Script:
        """`count` utterances of unbroken speech, ended by silence or by `flush`."""
        random = np.random.default_rng(0)
        unbroken = np.concatenate([utterance[_EDGE:-_EDGE] for utterance in self.utterances])
        pieces = np.resize(unbroken, (count, round(seconds * RATE)))
        samples = np.concatenate([part for piece in pieces for part in (piece, _gap(random))])
        ends = tuple(index * (seconds + GAP_SECONDS) + seconds for index in range(count))
        return Script(encode(samples, "pcm_s16le"), flushes=ends if flush else ())


def _gap(random: np.random.Generator) -> Float32s:
    return random.normal(0, _LINE_NOISE_RMS, round(GAP_SECONDS * RATE)).astype(np.float32)


def _read_start(file: str, seconds: float) -> Float32s:
    parts: list[Float32s] = []
    with open_audio(file) as audio:
        for block in audio.blocks:
            parts.append(block[:, 0])
            seconds -= len(block) / audio.sample_rate
            if seconds <= 0:
                break
    samples: Float32s = soxr.resample(np.concatenate(parts), audio.sample_rate, RATE)
    return samples
