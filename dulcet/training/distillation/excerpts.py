"""Equal excerpts of each speaker's speech: as recorded, as another voice, and spoilt."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soxr

from dulcet.engine.events import Utterance
from dulcet.engine.feature_session import FeatureSession
from dulcet.features.band import TELEPHONE, Filter, band_pass
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.features.sets import FeaturePlan
from dulcet.stream.files import read_audio
from dulcet.training import degradations as spoil
from dulcet.training.pitch_shift import at_pitch

RATE = TELEPHONE.sample_rate
EXCERPT_SAMPLES = 6 * RATE
LEVEL_RMS = 0.05
# More of one person would teach less than a changed copy of somebody else.
_MOST_PLAIN_EXCERPTS = 8


def speech_of(files: Iterable[Path]) -> Float32s:
    """The utterances that the engine finds in every channel, at one level, joined at `RATE`."""
    extractor, parts = Extractor(FeaturePlan.parse("native")), [np.empty(0, np.float32)]
    for file in files:
        samples, rate = read_audio(file)
        for channel in soxr.resample(samples, rate, RATE).T:
            with FeatureSession(extractor, RATE) as session:
                events = session.feed(np.ascontiguousarray(channel)) + session.finish()
            for event in events:
                if isinstance(event, Utterance):
                    part = channel[round(event.start * RATE) : round(event.end * RATE)]
                    parts.append((part - part.mean()) * (LEVEL_RMS / in_band(part).std()))
    return np.concatenate(parts)


def in_band(samples: Float32s) -> Float32s:
    """`samples` as the engine hands them to a feature set."""
    return Filter(band_pass(TELEPHONE))(np.ascontiguousarray(samples, np.float32))


def plain_excerpts(speech: Float32s) -> list[Float32s]:
    """Excerpts spread evenly over `speech`."""
    count = int(np.clip(np.ceil(len(speech) / EXCERPT_SAMPLES - 0.25), 1, _MOST_PLAIN_EXCERPTS))
    starts = np.linspace(0, max(len(speech) - EXCERPT_SAMPLES, 0), count).astype(int)
    return [_looped(speech, start, EXCERPT_SAMPLES) for start in starts]


def changed_excerpt(speech: Float32s, random: np.random.Generator) -> Float32s:
    """An excerpt as somebody else might say it: formants, pitch and speed are changed apart."""
    formants = np.exp(random.uniform(-0.17, 0.17))
    # Resampling alone leaves no artefacts, so many excerpts keep the pitch or speed that it gives.
    tempo = np.exp(random.uniform(-0.2, 0.2)) / formants if random.random() < 0.5 else 1.0
    needed = round(1.05 * EXCERPT_SAMPLES * formants * tempo)
    excerpt = _looped(speech, int(random.integers(len(speech))), needed)
    if random.random() < 0.5:
        excerpt = at_pitch(excerpt, RATE, random.uniform(-4, 4) - 6 * np.log2(formants))
    excerpt = soxr.resample(excerpt, RATE * formants, RATE)
    if tempo != 1:
        excerpt = spoil.at_tempo(excerpt, RATE, tempo)
    return _looped(excerpt, 0, EXCERPT_SAMPLES)


def spoilt(excerpt: Float32s, random: np.random.Generator) -> Float32s:
    """`excerpt` in a room, through a line, or both. Its sounds stay at the same times."""
    has_room = random.random() < 0.65
    if has_room:
        room = spoil.furnished_room(RATE, random.uniform(0.15, 0.8), random.uniform(-3, 12), random)
        excerpt = spoil.convolved(excerpt, room)
    line = random.integers(12 if has_room else 5)
    if line < 2:
        excerpt = spoil.through_line(excerpt, RATE, "gsm")
    elif line == 2:
        excerpt = spoil.through_opus(excerpt, RATE, int(random.integers(8000, 20000)))
    elif line == 3:
        excerpt = spoil.through_line(excerpt, RATE, "mulaw")
    elif line == 4:
        excerpt = spoil.with_packet_loss(excerpt, RATE, random.uniform(0.02, 0.1), random)
    return _looped(excerpt, 0, EXCERPT_SAMPLES)


def _looped(samples: Float32s, start: int, count: int) -> Float32s:
    return samples.take(np.arange(start, start + count), mode="wrap")
