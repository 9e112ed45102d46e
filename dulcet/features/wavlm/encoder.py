"""WavLM's first six layers (Chen et al. 2022) on onnxruntime, on the caller's thread."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dulcet.features.wavlm.conversion import NONLINEAR_CHANNELS, Converted, Tensors

GRAPH_FOLDER = Path(__file__).parent
SAMPLE_RATE = 16000
# Samples between frames, and samples that one frame hears.
_HOP, _WINDOW = 320, 400
_FIRST_STRIDE = 5
_NORM_EPSILON = 1e-5
# The convolutions run on this many frames at a time, so that their outputs stay in cache.
_TILE_FRAMES = 32
# Distances between frames share a bias in each direction: singly at first, then by their log.
_EXACT_DISTANCES, _BUCKETS, _FARTHEST = 80, 160, 800


class Encoder:
    """Safe to share between threads, and to use after a fork: it starts no thread."""

    def __init__(self, weights: Converted) -> None:
        self._weights = weights
        self._convolutions = _Graph("convolutions.onnx", weights.convolutions)
        self._transformer = _Graph("transformer.onnx", weights.transformer)

    def __call__(self, samples: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """For each of `LAYERS`, a row for every 20 ms of at least 25 ms of 16 kHz samples."""
        filters = self._split_filters(*self._normalised_filters(samples))
        span = (_TILE_FRAMES - 1) * _HOP + _WINDOW
        tiles = (
            self._convolutions(samples=samples[at : at + span], **filters)
            for at in range(0, len(samples) - _WINDOW + 1, _TILE_FRAMES * _HOP)
        )
        frames = np.concatenate([tile for (tile,) in tiles])
        return self._transformer(frames=frames, distance_bias=self._distance_bias(len(frames)))

    def _normalised_filters(
        self, samples: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The first convolution, with the standardising of each channel over time folded in.

        The channels' means and variances follow from those of the ten samples under the filter.
        """
        filters = self._weights.first_filters
        windows = sliding_window_view(samples, len(filters))[::_FIRST_STRIDE]
        taps = np.array(windows.T, np.float64, order="C")
        mean = taps.mean(axis=1)
        # einsum, unlike a matrix product, never wakes BLAS's threads.
        covariance = np.einsum("it,jt->ij", taps, taps) / len(windows) - np.outer(mean, mean)
        variances = np.einsum("ic,ij,jc->c", filters, covariance, filters)
        scaled = filters * self._weights.first_gains / np.sqrt(variances + _NORM_EPSILON)
        offsets = self._weights.first_offsets - np.einsum("i,ic->c", mean, scaled)
        return scaled.astype(np.float32), offsets.astype(np.float32)

    def _split_filters(self, filters: NDArray[np.float32], offsets: NDArray[np.float32]) -> Tensors:
        """The nonlinear channels' filters, and the others' joined with the second convolution."""
        taps, kept = self._weights.linear_taps, NONLINEAR_CHANNELS
        joined = np.zeros((len(filters) + 2 * _FIRST_STRIDE, taps.shape[2]), np.float32)
        for tap, part in enumerate(np.einsum("ic,cto->tio", filters[:, kept:], taps)):
            joined[tap * _FIRST_STRIDE :][: len(filters)] += part
        return {
            "filters": np.ascontiguousarray(filters[:, :kept]),
            "offsets": offsets[:kept],
            "linear_filters": joined,
            "linear_offsets": np.einsum("c,cto->o", offsets[kept:], taps),
        }

    def _distance_bias(self, count: int) -> NDArray[np.float32]:
        """What each head adds to its attention from one frame (row) to another (column)."""
        ahead = np.arange(1 - count, count)
        distance = np.abs(ahead)
        growth = np.log(np.maximum(distance / _EXACT_DISTANCES, 1))
        growth *= (_BUCKETS - _EXACT_DISTANCES) / np.log(_FARTHEST / _EXACT_DISTANCES)
        bucket = np.minimum(distance, _EXACT_DISTANCES) + growth.astype(int)
        bucket = np.minimum(bucket, _BUCKETS - 1) + _BUCKETS * (ahead > 0)
        by_distance = np.ascontiguousarray(self._weights.bucket_biases[:, bucket])
        return np.ascontiguousarray(sliding_window_view(by_distance, count, axis=1)[:, ::-1])


class _Graph:
    """One of the graphs that scripts/make_wavlm_graphs.py writes, with its weights put in."""

    def __init__(self, file: str, tensors: Tensors) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # Every utterance has another length, so plans for memory would pile up unused.
        options.enable_mem_pattern = False
        # onnxruntime may go on reading these buffers.
        self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(t) for t in tensors.values()]
        options.add_external_initializers(list(tensors), self._values)
        graph = (GRAPH_FOLDER / file).read_bytes()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        outputs: list[NDArray[np.float32]] = self._session.run(None, inputs)
        return outputs
