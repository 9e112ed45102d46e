"""Pitch tracking: peaks of the normalised cross-correlation, joined by the cheapest path.

The path's costs follow Boersma (1993). Its forward pass runs as frames arrive, so only the
backtrace waits for the end of the utterance.
"""

import math
from functools import cache

import numpy as np

from dulcet.features.band import RowFilter, butterworth, filter_rows, row_filter
from dulcet.features.kernels import Float32s, dot, kernel
from dulcet.features.products import LINE

FLOOR_HZ, CEILING_HZ = 55, 550

# A trellis has the shape (frames, STATES, FIELDS). State 0 is "unvoiced".
STATES, FIELDS = 5, 5
PERIOD, CORRELATION, _OCTAVE, _SCORE, _PREVIOUS = range(FIELDS)

_WINDOW_HOPS = 3
_VOICING_THRESHOLD = 0.55
_OCTAVE_COST = 0.03
_OCTAVE_JUMP_COST = 0.5
_VOICING_CHANGE_COST = 0.25


@cache
def fundamental_filter(rate: int) -> RowFilter:
    sections = np.vstack([butterworth("high", 2, 60, rate), butterworth("low", 2, 400, rate)])
    return row_filter(sections, rate // 100)


def restore_fundamental(hops: Float32s, state: Float32s, out: Float32s) -> None:
    """Make the signal in which periods are sought, a hop to a row. Updates the filter's `state`.

    A telephone line removes most voices' fundamental, and the harmonic nearest the first formant
    then passes for it. Rectifying brings the fundamental back, as the beat between harmonics.
    """
    rectified = np.abs(hops)
    rectified *= np.float32(4)
    rectified += hops
    filter_rows(rectified, fundamental_filter(100 * hops.shape[1]), state, out)


def new_products(hop: int) -> Float32s:
    """Scratch for `extend_paths`: the lagged products of the last few hops."""
    lags = 100 * hop // FLOOR_HZ + 2
    return np.zeros((_WINDOW_HOPS, lags + -lags % LINE), np.float32)


@kernel
def extend_paths(
    samples: Float32s, hop: int, first: int, stop: int, products: Float32s, trellis: Float32s
) -> Float32s:
    """Add frames `first` to `stop` to the trellis. Frame n starts at sample `n * hop`.

    Returns each one's period on the best path that ends there.
    """
    periods = np.empty(stop - first, np.float32)
    correlation = np.empty(products.shape[1], np.float32)
    for frame in range(first, stop):
        # Successive windows overlap, so each hop's products are computed once.
        for part in range(0 if frame == 0 else frame + _WINDOW_HOPS - 1, frame + _WINDOW_HOPS):
            _lagged_products(samples[part * hop :], hop, products[part % _WINDOW_HOPS])
        _normalise(samples[frame * hop :], _WINDOW_HOPS * hop, products, correlation)
        _pick_peaks(correlation, 100 * hop, trellis[frame])
        if frame > 0:
            _link(trellis[frame - 1], trellis[frame])
        periods[frame - first] = trellis[frame, _best_state(trellis[frame]), PERIOD]
    return periods


@kernel
def _best_state(states: Float32s) -> int:
    """The state in which the best path to this frame ends."""
    best = 0
    for state in range(1, STATES):
        if states[state, _SCORE] > states[best, _SCORE]:
            best = state
    return best


@kernel
def backtrace(trellis: Float32s) -> Float32s:
    """Each frame's (period in samples, correlation) on the best path; period 0 if unvoiced."""
    path = np.empty((len(trellis), 2), np.float32)
    state = _best_state(trellis[-1])
    for frame in range(len(trellis) - 1, -1, -1):
        path[frame, PERIOD] = trellis[frame, state, PERIOD]
        path[frame, CORRELATION] = trellis[frame, state, CORRELATION]
        state = int(trellis[frame, state, _PREVIOUS])
    return path


@kernel
def settled_frames(trellis: Float32s) -> int:
    """How many of the first frames no later audio can change, because all paths agree on them.

    `extend_paths` can go on from a trellis and samples that lack just that many.
    """
    # One bit for each state that some path goes through.
    states = 2**STATES - 1
    for frame in range(len(trellis) - 1, 0, -1):
        later, states = states, 0
        for state in range(STATES):
            if later >> state & 1:
                states |= 1 << int(trellis[frame, state, _PREVIOUS])
        if states & (states - 1) == 0:
            return frame - frame % _WINDOW_HOPS
    return 0


@kernel
def vertex(before: float, peak: float, after: float) -> tuple[float, float]:
    """Offset and height of the parabola through three equally spaced points."""
    curvature = before - 2 * peak + after
    offset = min(1.0, max(-1.0, 0.5 * (before - after) / curvature)) if curvature < 0 else 0.0
    return offset, peak - 0.25 * (before - after) * offset


@kernel
def _lagged_products(samples: Float32s, hop: int, products: Float32s) -> None:
    products[:] = 0
    # Samples a whole vector apart need the same loads, which the compiler then shares.
    for first in range(0, hop, 5 * LINE):
        for start in range(first, first + LINE):
            later = samples[start:]
            a, b, c = later[0], later[LINE], later[2 * LINE]
            d, e = later[3 * LINE], later[4 * LINE]
            for lag in range(len(products)):
                near = a * later[lag] + b * later[lag + LINE] + c * later[lag + 2 * LINE]
                products[lag] += near + d * later[lag + 3 * LINE] + e * later[lag + 4 * LINE]


@kernel
def _normalise(samples: Float32s, window: int, products: Float32s, correlation: Float32s) -> None:
    own_energy = energy = dot(samples[:window], samples)
    entering = samples[window:]
    for lag in range(len(correlation)):
        correlation[lag] = entering[lag] ** 2 - samples[lag] ** 2
    for lag in range(len(correlation)):
        correlation[lag], energy = energy, energy + correlation[lag]
    # The floor keeps a loud window followed by silence from dividing by rounding error.
    floor, scale = np.float32(1e-3 * own_energy + 1e-18), np.float32(own_energy + 1e-18)
    for lag in range(len(correlation)):
        total = products[0, lag] + products[1, lag] + products[2, lag]
        correlation[lag] = total / np.sqrt(scale * max(correlation[lag], floor))


@kernel
def _pick_peaks(correlation: Float32s, rate: int, states: Float32s) -> None:
    states[:] = 0
    states[:, _SCORE] = -1e3
    states[0, _SCORE] = _VOICING_THRESHOLD
    for lag in range(rate // CEILING_HZ, rate // FLOOR_HZ + 1):
        value = correlation[lag]
        if value < 0.3 or value <= correlation[lag - 1] or value < correlation[lag + 1]:
            continue
        offset, height = vertex(correlation[lag - 1], value, correlation[lag + 1])
        height = min(height, 1.0)
        octave = math.log2((lag + offset) * 200 / rate)
        score = height - _OCTAVE_COST * octave
        weakest = 1
        for state in range(2, STATES):
            if states[state, _SCORE] < states[weakest, _SCORE]:
                weakest = state
        if score > states[weakest, _SCORE]:
            states[weakest, PERIOD], states[weakest, CORRELATION] = lag + offset, height
            states[weakest, _OCTAVE], states[weakest, _SCORE] = octave, score
        states[0, CORRELATION] = max(states[0, CORRELATION], height)


@kernel
def _link(earlier: Float32s, states: Float32s) -> None:
    for state in range(STATES):
        best = -np.inf
        for source in range(STATES):
            if state == 0 or source == 0:
                cost = 0.0 if state == source else _VOICING_CHANGE_COST
            else:
                cost = _OCTAVE_JUMP_COST * abs(states[state, _OCTAVE] - earlier[source, _OCTAVE])
            if earlier[source, _SCORE] - cost > best:
                best = earlier[source, _SCORE] - cost
                states[state, _PREVIOUS] = source
        states[state, _SCORE] += best
