"""Statistics that reduce a descriptor's contour to a few numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from dulcet.features.frames import FRAME_RATE
from dulcet.features.kernels import Float32s, Mask, kernel

FUNCTIONALS = ("mean", "sd", "trend", "peak_mean", "p10", "median", "p90", "iqr", "range")

_Frames = tuple[NDArray[np.intp], ...]


def summarise(
    values: Float32s, masks: tuple[Mask, Mask, Mask], jobs: NDArray[np.int64]
) -> Float32s:
    """One row of `FUNCTIONALS` per job: (row of `values`, index in `masks`).

    `trend` is the least-squares slope per second and `range` is p90 − p10. A contour with no
    frames gives zeros.
    """
    table = np.zeros((len(jobs), len(FUNCTIONALS)), np.float32)
    contours = np.full((len(jobs), values.shape[1]), np.inf, np.float32)
    frames = tuple(mask.nonzero()[0] for mask in masks)
    _summarise_in_time(values, frames, jobs, contours, table)
    # numpy's vectorised sort is ten times as quick as numba's. The padding sorts last.
    contours.sort()
    _summarise_sorted(contours, frames, jobs, table)
    return table


@kernel
def _summarise_in_time(
    values: Float32s, masked: _Frames, jobs: NDArray[np.int64], contours: Float32s, table: Float32s
) -> None:
    for job in range(len(jobs)):
        frames, row = masked[jobs[job, 1]], table[job]
        contour = contours[job, : len(frames)]
        for index in range(len(frames)):
            contour[index] = values[jobs[job, 0], frames[index]]
        if len(frames):
            row[0], row[1], row[2] = _moments(contour, frames)
            row[3] = _peak_mean(contour)


@kernel
def _summarise_sorted(
    contours: Float32s, masked: _Frames, jobs: NDArray[np.int64], table: Float32s
) -> None:
    for job in range(len(jobs)):
        ordered, row = contours[job, : len(masked[jobs[job, 1]])], table[job]
        if len(ordered):
            row[4], row[5] = _quantile(ordered, 0.1), _quantile(ordered, 0.5)
            row[6] = _quantile(ordered, 0.9)
            row[7] = _quantile(ordered, 0.75) - _quantile(ordered, 0.25)
            row[8] = row[6] - row[4]


@kernel
def _moments(contour: Float32s, frames: NDArray[np.intp]) -> tuple[float, float, float]:
    mean = middle = 0.0
    for index in range(len(contour)):
        mean += contour[index] / len(contour)
        middle += frames[index] / len(contour)
    squares = products = frame_squares = 0.0
    for index in range(len(contour)):
        squares += (contour[index] - mean) ** 2
        products += (contour[index] - mean) * (frames[index] - middle)
        frame_squares += (frames[index] - middle) ** 2
    return mean, math.sqrt(squares / len(contour)), FRAME_RATE * products / max(frame_squares, 1e-9)


@kernel
def _peak_mean(contour: Float32s) -> float:
    total, count = 0.0, 0
    for index in range(1, len(contour) - 1):
        is_peak = (contour[index] > contour[index - 1]) & (contour[index] >= contour[index + 1])
        total += is_peak * contour[index]
        count += is_peak
    return total / count if count else float(max(contour[0], contour[-1]))


@kernel
def _quantile(ordered: Float32s, share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (position - below) * (ordered[above] - ordered[below]))
