"""Simulated and left-out listeners, for the profile tests and benchmarks/profiles.py."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from dulcet.listening.calibration import Calibration
from dulcet.listening.readings import take_readings
from dulcet.models.card import Spread
from dulcet.models.profile import TASTE_CUES
from dulcet.training.merit import Judgements, fit_merit

# Each voice is heard with this much noise, in SDs of the taste: one answer in five is wrong.
NOISE = 0.7
ANSWERS, GOAL = 40, 0.75


def real_voices(model, voices, only=None):
    """A `voice_vector` for each voice of a table."""
    return np.array([readings.mean for readings in take_readings(model, voices, only).values()])


def consensus(card):
    return np.pad(card.consensus, (0, len(TASTE_CUES)))


def tastes(card):
    """Weights on `voice_vector` by name. The merit direction is as far from the consensus as
    the space allows without opposing it, or its opposite in a space of one dimension."""
    dims = len(card.consensus)
    axes = np.eye(dims + len(TASTE_CUES))
    return {
        "low voices": -axes[dims + TASTE_CUES.index("pitch")],
        "fast voices": axes[dims + TASTE_CUES.index("pace")],
        "merit direction": axes[1] if dims > 1 else -axes[0],
    }


def pairs_right(scores, truth):
    """The share of pairs with a true order that `scores` puts in it. A tie counts half."""
    ahead = np.subtract.outer(truth, truth) > 0
    return (np.sign(np.subtract.outer(scores, scores))[ahead].mean() + 1) / 2


def learning_curve(card, voices, truth, chosen, seed):
    """Ask about half of the voices, and test on the other half after each answer.

    `truth` is how much the listener likes each voice. Pairs are `chosen`, or else random.
    """
    random = np.random.default_rng(seed)
    heard, unheard = np.array_split(random.permutation(len(voices)), 2)
    offered, liking = voices[heard], truth[heard] / truth.std()
    calibration, asked, curve = Calibration(card, "simulated"), [], []
    for _ in range(ANSWERS):
        pair = (
            calibration.next_pair(offered, asked) if chosen else random.permutation(len(heard))[:2]
        )
        asked.append(pair)
        winner, loser = sorted(pair, key=lambda index: random.normal(-liking[index], NOISE))
        calibration.add(offered[winner], offered[loser])
        scores = voices[unheard] @ calibration.profile().weights(card)
        curve.append(pairs_right(scores, truth[unheard]))
    return curve


def answers_to_goal(curve):
    """How many answers a curve takes to reach `GOAL`; infinity if it never does."""
    return next((count for count, share in enumerate(curve, 1) if share >= GOAL), np.inf)


def after_coin_flips(card, voices, answers, seed):
    """The correlation with the consensus of a profile fitted to random answers."""
    random = np.random.default_rng(seed)
    calibration = Calibration(card, "coin")
    calibration.add_all(random.choice(voices, 2, replace=False) for _ in range(answers))
    scores = voices @ calibration.profile().weights(card)
    return np.corrcoef(scores, voices @ consensus(card))[0, 1]


def left_out(card, ratings, absent):
    """Yield (profile's, consensus's) share of pairs right for each listener in `absent`.

    The merit space is fitted without them. Up to 40 pairs from two thirds of a listener's
    ratings fit the profile, and the pairs within the other third test it.
    """
    space = fit_merit(Judgements.of(ratings.where(~np.isin(ratings.listener, absent))), dims=2)
    spreads = tuple(Spread(axis.mean(), axis.std()) for axis in space.merits.T)
    reference = replace(card.reference, merit=spreads)
    card = replace(card, consensus=tuple(space.consensus), listeners={}, reference=reference)
    voices = np.pad(space.merits_of(ratings.voices), [(0, 0), (0, len(TASTE_CUES))])
    for listener in absent:
        random = np.random.default_rng(listener)
        own = random.permutation(np.flatnonzero(ratings.listener == listener))
        test, fit = np.split(own, [len(own) // 3])
        if np.ptp(ratings.value[test]) == 0:
            continue
        ranked = fit[np.argsort(-ratings.value[fit])]
        pairs = [(a, b) for a, b in combinations(ranked, 2) if ratings.value[a] > ratings.value[b]]
        calibration = Calibration(card, "left out")
        calibration.add_all(
            voices[ratings.voice[pair]] for pair in random.permutation(pairs)[:ANSWERS]
        )
        yield tuple(
            pairs_right(voices[ratings.voice[test]] @ weights, ratings.value[test])
            for weights in (calibration.profile().weights(card), consensus(card))
        )
