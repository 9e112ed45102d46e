"""Turns one utterance's samples into the features of a plan, doing most of it as they arrive."""

import weakref
from dataclasses import dataclass

import numpy as np

from dulcet.features import cues, obuchi, smile
from dulcet.features.frames import FRAME_RATE, FrameAnalyser
from dulcet.features.kernels import Float32s
from dulcet.features.leveller import Leveller
from dulcet.features.native import NativeFeatures
from dulcet.features.sets import FeaturePlan, set_names

# The shortest utterance that every extractor accepts.
MIN_SECONDS = 0.512


@dataclass(frozen=True)
class Measurement:
    """An utterance's features in plan order, with what is needed to decide whether to trust it."""

    features: Float32s
    cues: cues.Cues
    voiced_seconds: float


class Extractor:
    """A checked plan, ready to run. Safe to share between threads."""

    def __init__(self, plan: FeaturePlan) -> None:
        plan.check()
        self.plan = plan
        used = list(dict.fromkeys(choice.set for choice in plan.choices))
        self.smile_sets = [name for name in used if name in smile.VERSIONS]
        self.uses_obuchi = "obuchi" in used
        own = [name for choice in plan.choices if choice.set == "native" for name in choice.names]
        self.native = NativeFeatures([*cues.SOURCES, *own])
        computed = [*cues.SOURCES, *own, *(obuchi.NAMES if self.uses_obuchi else ())]
        computed += [name for feature_set in self.smile_sets for name in set_names(feature_set)]
        position = {name: index for index, name in enumerate(computed)}
        self.picks = np.array([position[name] for name in plan.names], np.intp)


class Extraction:
    """One utterance in progress, of at most `capacity` samples. Call `close` at the end."""

    def __init__(self, extractor: Extractor, capacity: int) -> None:
        self._extractor = extractor
        band = extractor.plan.band
        self._frames = FrameAnalyser(band, capacity)
        self._leveller = Leveller(band.sample_rate)
        self._pcm = bytearray()
        self._streams: list[smile.SmileStream] = []
        # A session that is dropped without being closed must not strand openSMILE's threads.
        self.close = weakref.finalize(self, _close_all, self._streams)

    def push(self, samples: Float32s) -> None:
        """Take the utterance's next band-limited samples."""
        self._frames.push(samples)
        if not self._extractor.smile_sets:
            return
        pcm = smile.to_pcm(self._leveller(samples))
        self._pcm += pcm
        if pcm and not self._streams:
            # Either this is the start, or speech resumed after `measure` had ended the streams.
            rate, pcm = self._extractor.plan.band.sample_rate, bytes(self._pcm)
            self._streams.extend(smile.SmileStream(s, rate) for s in self._extractor.smile_sets)
        for stream in self._streams:
            stream.write(pcm)

    def measure(self, clipped_fraction: float) -> Measurement:
        """The result so far, after at least `MIN_SECONDS`. To repeat it, `push` more first."""
        for stream in self._streams:
            stream.end()
        contours = self._frames.contours()
        parts = [self._extractor.native(contours)]
        if self._extractor.uses_obuchi:
            parts.append(obuchi.obuchi_features(contours))
        measured_cues = cues.read_cues(parts[0][: len(cues.SOURCES)], contours, clipped_fraction)
        parts += [stream.result() for stream in self._streams]
        _close_all(self._streams)
        features = np.concatenate(parts)[self._extractor.picks]
        voiced_seconds = np.count_nonzero(contours.voiced) / FRAME_RATE
        return Measurement(features, measured_cues, float(voiced_seconds))


def _close_all(streams: list[smile.SmileStream]) -> None:
    while streams:
        streams.pop().close()
