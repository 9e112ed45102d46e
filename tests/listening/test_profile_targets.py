"""Smaller runs of what benchmarks/profiles.py measures in full."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from dulcet.training.tables import read_ratings, read_voices
from tests import listeners


@pytest.fixture(scope="module")
def voices(data, native):
    table = read_voices(data / "libritts-p" / "voices.csv")
    return listeners.real_voices(native.model, table, table.ids[::3])


@pytest.mark.parametrize("taste", ["low voices", "fast voices", "merit direction"])
def test_forty_answers_order_unheard_voices_and_chosen_pairs_need_fewer(native, voices, taste):
    truth = voices @ listeners.tastes(native.card)[taste]
    chosen, random = (
        np.mean([listeners.learning_curve(native.card, voices, truth, how, n) for n in range(8)], 0)
        for how in (True, False)
    )
    assert min(chosen[-1], random[-1]) >= listeners.GOAL
    assert listeners.answers_to_goal(chosen) < listeners.answers_to_goal(random)


def test_real_listeners_left_out_of_the_merit_space_do_no_worse_than_the_consensus(data, native):
    ratings = read_ratings(data / "humoresque" / "ratings.csv")["likability"]
    # A fifth of the listeners at a time takes seconds; one at a time takes minutes.
    fifths = [range(start, len(ratings.listeners), 5) for start in range(5)]
    with threadpool_limits(1):
        shares = [
            pair for each in fifths for pair in listeners.left_out(native.card, ratings, each)
        ]
    profile, consensus = np.mean(shares, axis=0)
    assert len(shares) > 850
    assert profile >= consensus > 0.6
