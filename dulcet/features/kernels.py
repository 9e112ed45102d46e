"""What every numba kernel shares: compiler settings, array types and the matrix product."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]
Mask = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., object])

# numba notices a change to a kernel's own file, but not to the kernels that it calls.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE_TAG = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: _Function) -> _Function:
    """Compile `function` on first use, cached on disk, to run without the GIL."""
    function.__qualname__ += f"_{_CACHE_TAG}"
    # Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    compiler = numba.njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")
    return cast(_Function, compiler(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait. numba sends this event only for a kernel that its cache lacks."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__qualname__.endswith(_CACHE_TAG):
            _log_compiling_once()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _log_compiling_once() -> None:
    logging.getLogger(__name__).info("Compiling for this machine, once. It takes some 15 s.")


event.register("numba:compile", _CompileNotice())


@kernel
def add_product(total: Float32s, vector: Float32s, matrix: Float32s) -> None:
    """`total += vector @ matrix`. numba's own product would need scipy's BLAS."""
    rows, columns = len(vector), len(total)
    # Four rows a pass quarter the loads and stores of `total`.
    for quad in range(rows // 4):
        row = 4 * quad
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for column in range(columns):
            total[column] += (
                a * matrix[row, column]
                + b * matrix[row + 1, column]
                + c * matrix[row + 2, column]
                + d * matrix[row + 3, column]
            )
    for row in range(rows - rows % 4, rows):
        for column in range(columns):
            total[column] += vector[row] * matrix[row, column]


@kernel
def dot(first: Float32s, second: Float32s) -> float:
    """The inner product over the length of `first`."""
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)
