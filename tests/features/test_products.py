import numpy as np
import pytest

from dulcet.features.kernels import log
from dulcet.features.products import add_product, padded


def product(rows, matrix):
    totals = np.ones((len(rows), matrix.shape[1]), np.float32)
    add_product(totals, rows, matrix)
    return totals


@pytest.mark.parametrize("columns", [1, 16, 40, 80, 129, 220, 512])
def test_a_product_equals_numpys_however_many_rows_come_together(columns):
    random = np.random.default_rng(columns)
    rows, matrix = (
        random.normal(size=(11, 37)).astype(np.float32),
        random.normal(size=(37, columns)),
    )
    together = product(rows, padded(matrix))
    np.testing.assert_allclose(together[:, :columns], 1 + rows @ matrix, atol=2e-5)
    assert (together[:, columns:] == 1).all()
    for size in (1, 3, 4, 6):
        pieces = [product(rows[top : top + size], padded(matrix)) for top in range(0, 11, size)]
        np.testing.assert_array_equal(np.vstack(pieces), together)


@pytest.mark.parametrize(
    ("totals", "rows", "matrix", "order"),
    [
        ((2, 15), (2, 8), (8, 16), "C"),
        ((2, 32), (2, 8), (8, 16), "C"),
        ((3, 16), (2, 8), (8, 16), "C"),
        ((2, 16), (2, 7), (8, 16), "C"),
        ((2, 16), (2, 8), (8, 16), "F"),
    ],
)
def test_a_product_refuses_to_read_past_its_arrays(totals, rows, matrix, order):
    totals, rows = np.zeros(totals, np.float32), np.zeros(rows, np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        add_product(totals, rows, np.zeros(matrix, np.float32, order))


def test_the_kernels_logarithm_equals_numpys():
    values = np.float32([*np.geomspace(1e-36, 1e36, 2001), *np.linspace(0.5, 2, 1001)])
    found = [log(value) for value in values]
    np.testing.assert_allclose(found, np.log(np.float64(values)), rtol=2e-7, atol=2e-7)
