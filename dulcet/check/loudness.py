"""Loudness and true peak as ITU-R BS.1770 defines them, from FFmpeg's `ebur128` filter."""

import math
from contextlib import suppress
from fractions import Fraction

import av
import av.filter
import numpy as np

from dulcet.check.frames import decibels
from dulcet.features.kernels import Float32s

# What the filter reports until something passes its gate.
_GATE_LUFS = -70


class LoudnessMeter:
    """Takes blocks of shape (samples, channels), at the file's own rate."""

    def __init__(self, sample_rate: int, channels: int) -> None:
        self._rate, self._channels = sample_rate, channels
        self._layout = av.AudioLayout(f"{channels}c" if channels <= 8 else f"{channels}C")
        self._graph = av.filter.Graph()
        source = self._graph.add_abuffer(
            sample_rate=sample_rate,
            format="dbl",
            layout=self._layout.name,
            time_base=Fraction(1, sample_rate),
        )
        meter = self._graph.add("ebur128", "metadata=1:peak=true")
        self._graph.link_nodes(source, meter, self._graph.add("abuffersink")).configure()
        self._latest: dict[str, str] = {}
        self._pushed = 0

    def push(self, block: Float32s) -> None:
        interleaved = block.astype(np.float64).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, format="dbl", layout=self._layout.name)
        frame.rate, frame.pts = self._rate, self._pushed
        self._pushed += len(block)
        self._graph.push(frame)
        with suppress(av.BlockingIOError):
            while True:
                self._latest = self._graph.pull().metadata or self._latest

    def finish(self) -> tuple[float, float]:
        """The integrated loudness in LUFS and the true peak in dBTP. Silence gives −inf."""
        # The filter reports every 100 ms, so silence pushes the last samples through.
        step = self._rate // 10
        self.push(np.zeros((step - self._pushed % step, self._channels), np.float32))
        loudness = float(self._latest["lavfi.r128.I"])
        peak = float(self._latest["lavfi.r128.true_peak"])
        return loudness if loudness > _GATE_LUFS else -math.inf, decibels(peak**2)
