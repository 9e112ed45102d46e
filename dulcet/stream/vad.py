"""Silero VAD's network as one numba kernel.

onnxruntime spends most of each 32 ms block on overhead unless blocks are batched across streams,
which would tie streams together. The tests hold this kernel equal to Silero's own ONNX file.
"""

from functools import cache
from pathlib import Path

import numpy as np

from dulcet.features.kernels import Float32s, add_product, kernel

BLOCK_SECONDS = 0.032
SILERO_FOLDER = Path(__file__).parent / "silero"
_UNITS = 128

# A layer is a matrix whose last row is its bias.
_Weights = tuple[Float32s, Float32s, Float32s, Float32s, Float32s, Float32s, Float32s, Float32s]


@cache
def _weights(sample_rate: int) -> _Weights:
    with np.load(SILERO_FOLDER / "weights-6.3.npz") as archive:
        prefix = f"{sample_rate // 1000}k."
        tensors = {n.removeprefix(prefix): archive[n] for n in archive if n.startswith(prefix)}

    def layer(matrix: Float32s, bias: Float32s) -> Float32s:
        return _aligned(np.vstack([matrix, bias]))

    def convolution(index: int) -> Float32s:
        name = f"encoder.{index}.reparam_conv"
        return layer(np.vstack(tensors[f"{name}.weight"].T), tensors[f"{name}.bias"])

    # The basis is a windowed Fourier transform, symmetric about its centre, so half will do.
    basis = tensors["stft.forward_basis_buffer"][:, 0, :]
    cosines, sines = (part[:, basis.shape[1] // 2 :].T.copy() for part in np.split(basis, 2))
    cosines[0] /= 2
    recurrent = layer(
        np.vstack([tensors["decoder.rnn.weight_ih"].T, tensors["decoder.rnn.weight_hh"].T]),
        tensors["decoder.rnn.bias_ih"] + tensors["decoder.rnn.bias_hh"],
    )
    output = layer(tensors["decoder.decoder.2.weight"][0], tensors["decoder.decoder.2.bias"])
    first, second, third, fourth = (convolution(index) for index in range(4))
    return cosines, sines, first, second, third, fourth, recurrent, output


def _aligned(matrix: Float32s) -> Float32s:
    """A copy that begins on a cache line, so that no vector load straddles two."""
    spare = np.empty(matrix.size + 16, np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    copy = spare[start : start + matrix.size].reshape(matrix.shape)
    copy[:] = matrix
    return copy


class SpeechDetector:
    """The detector's state for one track. The weights are shared."""

    def __init__(self, sample_rate: int) -> None:
        self.block = round(BLOCK_SECONDS * sample_rate)
        self._weights = _weights(sample_rate)
        # A block, between the previous block's last eighth and its own reflected last eighth.
        self._window = np.zeros(self.block * 5 // 4, np.float32)
        self._memory = np.zeros((2, _UNITS), np.float32)

    def __call__(self, blocks: Float32s) -> Float32s:
        """The probability of speech in each row of `blocks`."""
        return _detect(blocks, self._weights, self._window, self._memory)


@kernel
def _detect(blocks: Float32s, weights: _Weights, window: Float32s, memory: Float32s) -> Float32s:
    cosines, sines, first, second, third, fourth, recurrent, output = weights
    size, bins = blocks.shape[1], cosines.shape[1]
    edge = size // 8
    # Activations are stored step after step, between steps of zero padding.
    magnitudes = np.zeros(5 * bins, np.float32)
    after_first, after_second = np.zeros(5 * 128, np.float32), np.zeros(3 * 64, np.float32)
    after_third = np.zeros(3 * 64, np.float32)
    inputs, gates = np.empty(2 * _UNITS, np.float32), np.empty(4 * _UNITS, np.float32)
    scratch = np.empty((3, bins), np.float32)
    used = np.empty(3 * 128 + 4, np.uint32)
    probabilities = np.empty(len(blocks), np.float32)
    for block in range(len(blocks)):
        for index in range(edge):
            window[index] = window[size + index]
            window[edge + size + index] = blocks[block, size - 2 - index]
        for index in range(size):
            window[edge + index] = blocks[block, index]
        for step in range(4):
            frame = window[step * size // 4 :]
            _magnitudes(frame, cosines, sines, scratch, magnitudes[(step + 1) * bins :])
        _first_layer(magnitudes, first, after_first)
        for step in range(2):
            _relu_layer(after_first[step * 256 :], second, used, after_second[(step + 1) * 64 :])
        _relu_layer(after_second, third, used, after_third[64:])
        _relu_layer(after_third, fourth, used, inputs)
        for unit in range(_UNITS):
            inputs[_UNITS + unit] = memory[0, unit]
        _layer(inputs, recurrent, used, gates)
        _remember(gates, memory)
        logit = output[_UNITS, 0]
        for unit in range(_UNITS):
            logit += max(memory[0, unit], np.float32(0)) * output[unit, 0]
        probabilities[block] = _sigmoid(logit)
    return probabilities


@kernel
def _magnitudes(
    frame: Float32s, cosines: Float32s, sines: Float32s, scratch: Float32s, out: Float32s
) -> None:
    half, bins = cosines.shape
    even, odd, imaginary, real = scratch[0, :half], scratch[1, :half], scratch[2], out[:bins]
    for offset in range(half):
        even[offset] = frame[half + offset] + frame[half - offset]
        odd[offset] = frame[half + offset] - frame[half - offset]
    real[:] = 0
    imaginary[:] = 0
    add_product(real, even, cosines)
    add_product(imaginary, odd, sines)
    for index in range(bins):
        real[index] = np.sqrt(real[index] ** 2 + imaginary[index] ** 2)


@kernel
def _first_layer(inputs: Float32s, layer: Float32s, out: Float32s) -> None:
    """The convolution of all four steps at once, which reads each weight only once."""
    bins, columns = (layer.shape[0] - 1) // 3, 128
    for step in range(1, 5):
        for column in range(columns):
            out[step * columns + column] = layer[3 * bins, column]
    for row in range(bins):
        a, b = inputs[bins + row], inputs[2 * bins + row]
        c, d = inputs[3 * bins + row], inputs[4 * bins + row]
        earlier, same, later = layer[row], layer[bins + row], layer[2 * bins + row]
        for column in range(columns):
            p, q, r = earlier[column], same[column], later[column]
            out[columns + column] += a * q + b * r
            out[2 * columns + column] += a * p + b * q + c * r
            out[3 * columns + column] += b * p + c * q + d * r
            out[4 * columns + column] += c * p + d * q
    for index in range(columns, 5 * columns):
        out[index] = max(out[index], np.float32(0))


@kernel
def _layer(inputs: Float32s, layer: Float32s, used: np.ndarray, out: Float32s) -> None:
    """An affine layer that skips zero inputs, which after a ReLU are most of them."""
    rows, columns = layer.shape[0] - 1, layer.shape[1]
    count = 0
    for row in range(rows):
        used[count] = row
        count += inputs[row] != 0
    for column in range(columns):
        out[column] = layer[rows, column]
    for quad in range(count // 4):
        p, q, r, s = used[4 * quad], used[4 * quad + 1], used[4 * quad + 2], used[4 * quad + 3]
        a, b, c, d = inputs[p], inputs[q], inputs[r], inputs[s]
        for column in range(columns):
            out[column] += (
                a * layer[p, column]
                + b * layer[q, column]
                + c * layer[r, column]
                + d * layer[s, column]
            )
    for rest in range(count - count % 4, count):
        p = used[rest]
        a = inputs[p]
        for column in range(columns):
            out[column] += a * layer[p, column]


@kernel
def _relu_layer(inputs: Float32s, layer: Float32s, used: np.ndarray, out: Float32s) -> None:
    _layer(inputs, layer, used, out)
    for column in range(layer.shape[1]):
        out[column] = max(out[column], np.float32(0))


@kernel
def _remember(gates: Float32s, memory: Float32s) -> None:
    """One LSTM step. `memory` holds the hidden state and the cell."""
    one, two = np.float32(1), np.float32(2)
    for unit in range(_UNITS):
        # tanh(x) is 2·sigmoid(2x) − 1.
        candidate = two * _sigmoid(two * gates[2 * _UNITS + unit]) - one
        cell = _sigmoid(gates[_UNITS + unit]) * memory[1, unit] + _sigmoid(gates[unit]) * candidate
        memory[1, unit] = cell
        memory[0, unit] = _sigmoid(gates[3 * _UNITS + unit]) * (two * _sigmoid(two * cell) - one)


@kernel
def _sigmoid(value: np.float32) -> np.float32:
    """To within 1e-6, by arithmetic alone: a call to `exp` would keep loops from vectorising."""
    one = np.float32(1)
    # exp(x) is exp(x / 32) squared five times, and that is near enough to its Taylor series.
    x = min(max(-value, np.float32(-16)), np.float32(16)) * np.float32(1 / 32)
    less_one = x * (one + x * np.float32(1 / 7))
    less_one = x * (one + less_one * np.float32(1 / 6))
    less_one = x * (one + less_one * np.float32(1 / 5))
    less_one = x * (one + less_one * np.float32(1 / 4))
    less_one = x * (one + less_one * np.float32(1 / 3))
    less_one = x * (one + less_one * np.float32(1 / 2))
    for _ in range(5):
        less_one *= less_one + np.float32(2)
    return np.float32(one / (less_one + np.float32(2)))
