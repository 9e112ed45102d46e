"""The matrix product of the kernels.

numba's own needs scipy's BLAS, whose sums also depend on how many rows it is given. Here each sum
is taken in one order, so that results do not depend on how the audio was chunked. numba cannot
keep a tile of sums in vector registers, so that one loop is written for LLVM directly.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from numpy.typing import ArrayLike

from dulcet.features.kernels import Float32s, kernel

# Floats in a cache line. A matrix's columns come in multiples of this.
LINE = 16
_HEIGHT = 4
# A tile fills eight vector registers, which keeps the multipliers busy.
_WIDTH = 2 * LINE if "+avx512f" in codegen.get_host_cpu_features() else LINE
_ROW_WIDTH = _HEIGHT * _WIDTH


def padded(matrix: ArrayLike) -> Float32s:
    """`matrix` as `add_product` wants it: each row in whole cache lines, filled up with zeros."""
    rows, columns = np.shape(matrix)
    size = rows * (columns + -columns % LINE)
    spare = np.zeros(size + LINE, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LINE
    copy = spare[start : start + size].reshape(rows, -1)
    copy[:, :columns] = matrix
    return copy


def _tile_adder(height: int, width: int) -> Any:
    """A function that does `add_product` for one tile of `totals`, given its first cell."""
    vector = ir.VectorType(ir.FloatType(), width)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        totals, rows, matrix = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        top, left = arguments[3:]
        tile_rows = [builder.add(top, top.type(offset)) for offset in range(height)]

        def cell(array: Any, row: Any, column: Any) -> Any:
            offset = builder.mul(row, builder.extract_value(array.strides, 0))
            start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
            return builder.gep(builder.bitcast(start, array.data.type), [column])

        def run_at(array: Any, row: Any) -> Any:
            return builder.bitcast(cell(array, row, left), vector.as_pointer())

        sums = [
            cgutils.alloca_once_value(builder, builder.load(run_at(totals, row), align=4))
            for row in tile_rows
        ]
        with cgutils.for_range(builder, builder.extract_value(matrix.shape, 0)) as loop:
            weights = builder.load(run_at(matrix, loop.index), align=4)
            for row, total in zip(tile_rows, sums, strict=True):
                value = builder.load(cell(rows, row, loop.index))
                lanes = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                lanes = builder.shuffle_vector(lanes, lanes, first_lane)
                product = builder.fmul(lanes, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in zip(tile_rows, sums, strict=True):
            builder.store(builder.load(total), run_at(totals, row), align=4)

    def add_tile(_: Any, totals: Any, rows: Any, matrix: Any, top: Any, left: Any) -> Any:
        return types.void(totals, rows, matrix, types.intp, types.intp), generate

    return intrinsic(add_tile)


_add_tile, _add_narrow_tile = _tile_adder(_HEIGHT, _WIDTH), _tile_adder(_HEIGHT, LINE)
_add_row, _add_narrow_row = _tile_adder(1, _ROW_WIDTH), _tile_adder(1, LINE)
_add_half_row = _tile_adder(1, 4 * LINE)


@kernel
def add_product(totals: Float32s, rows: Float32s, matrix: Float32s) -> None:
    """`totals += rows[:, : len(matrix)] @ matrix`. Each row of each must be contiguous."""
    count, columns = totals.shape
    # The tiles read memory unchecked.
    fits = count <= len(rows) and len(matrix) <= rows.shape[1] and columns <= matrix.shape[1]
    is_contiguous = totals.strides[1] == rows.strides[1] == matrix.strides[1] == totals.itemsize
    if count and (columns % LINE or not fits or not is_contiguous):
        raise ValueError("the shapes do not fit, or a row is not contiguous")
    tiled, wide = count - count % _HEIGHT, columns - columns % _WIDTH
    for left in range(0, wide, _WIDTH):
        for top in range(0, tiled, _HEIGHT):
            _add_tile(totals, rows, matrix, top, left)
    for left in range(wide, columns, LINE):
        for top in range(0, tiled, _HEIGHT):
            _add_narrow_tile(totals, rows, matrix, top, left)
    for top in range(tiled, count):
        left = 0
        while left + _ROW_WIDTH <= columns:
            _add_row(totals, rows, matrix, top, left)
            left += _ROW_WIDTH
        while left + 4 * LINE <= columns:
            _add_half_row(totals, rows, matrix, top, left)
            left += 4 * LINE
        while left < columns:
            _add_narrow_row(totals, rows, matrix, top, left)
            left += LINE
