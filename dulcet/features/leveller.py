"""Causal levelling, for the features that are not level-free by construction."""

import numpy as np

from dulcet.features.kernels import Float32s, Float64s, kernel

# Speech peaks some 20 dB above this, which still fits in 16 bits.
_TARGET_RMS = 0.04
_HEAD_SECONDS = 0.512
_STEP_SECONDS = 0.032


class Leveller:
    """Brings one utterance to a fixed level, using only the audio heard so far.

    The first half second is held back to set the first gain; after that the gain follows the
    level of everything since the start. Input at any other gain gives the same output.
    """

    def __init__(self, sample_rate: int) -> None:
        self._step = round(_STEP_SECONDS * sample_rate)
        self._head = round(_HEAD_SECONDS * sample_rate)
        self._held = np.empty(0, np.float32)
        self._state = np.zeros(3)

    def __call__(self, samples: Float32s) -> Float32s:
        """The levelled samples that are ready, in whole steps of 32 ms."""
        held = np.concatenate([self._held, samples])
        ready = len(held) - len(held) % self._step if len(held) >= self._head else 0
        self._held = held[ready:]
        if ready:
            _level(held[:ready], self._step, self._head, self._state)
            self._head = 0
        return held[:ready]


@kernel
def _level(samples: Float32s, step: int, head: int, state: Float64s) -> None:
    """Scale in place. `state` is (sum of the steps' RMS, sum of its squares, last gain)."""
    for start in range(0, head, step):
        _hear(samples[start : start + step], state)
    if head:
        state[2] = _gain(state)
    for start in range(0, len(samples), step):
        block = samples[start : start + step]
        if start >= head:
            _hear(block, state)
        gain = _gain(state)
        for index in range(step):
            block[index] *= state[2] + (gain - state[2]) * (index + 1) / step
        state[2] = gain


@kernel
def _hear(block: Float32s, state: Float64s) -> None:
    power = 0.0
    for index in range(len(block)):
        power += block[index] ** 2 / len(block)
    state[0] += np.sqrt(power)
    state[1] += power


@kernel
def _gain(state: Float64s) -> float:
    # Weighting each step by its own RMS keeps pauses from dragging the level down.
    return float(_TARGET_RMS * state[0] / max(state[1], 1e-20))
