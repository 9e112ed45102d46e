import numpy as np
import pytest

from dulcet.features.band import BANDS
from dulcet.features.sets import SETS
from tests.features import golden

STORED = np.load(golden.FILE)
# WavLM rounds to 8 bits in every layer, so its values differ a little between processors.
TOLERANCES = {"wavlm": {"rtol": 0.05, "atol": 0.1}}


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("name", SETS)
def test_a_sets_values_change_only_with_its_version(name, band):
    assert golden.key(name, band) in STORED, "run python -m tests.features.golden"
    tolerance = TOLERANCES.get(name, {"rtol": 2e-3, "atol": 1e-4})
    np.testing.assert_allclose(
        golden.measure(name, band), STORED[golden.key(name, band)], **tolerance
    )
