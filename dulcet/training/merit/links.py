"""From a difference in attractiveness to the probability of a preference."""

from typing import Literal

import numpy as np
from scipy import special

from dulcet.training.arrays import Float64s

Link = Literal["bradley-terry", "thurstone"]

# The slope of the log-odds at zero. Penalties scale by its square, to shrink both links alike.
STEEPNESS: dict[Link, float] = {"bradley-terry": 1.0, "thurstone": 4 / np.sqrt(np.pi)}

_HOPELESS = -700  # exp overflows beyond this margin


def log_probability(link: Link, margins: Float64s) -> tuple[Float64s, Float64s]:
    """The log of Obuchi's f (equations 2 and 3) at each margin, and that log's derivative."""
    if link == "thurstone":
        logs = special.log_ndtr(np.sqrt(2) * margins)
        return logs, np.exp(-(margins**2) - logs) / np.sqrt(np.pi)
    # Three times as fast as SciPy's log_expit, and this is where a fit spends its time.
    odds_against = np.exp(-np.maximum(margins, _HOPELESS))
    total = 1 + odds_against
    return -np.log(total), odds_against / total
