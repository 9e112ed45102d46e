import numpy as np
import pytest

from dulcet.models.uncertainty import Agreement, Noise, lean, verdict
from dulcet.training.fitting.corpus import Corpus, Rows
from dulcet.training.fitting.doubt import fit_agreement, measure_noise, reliability_curve


def readings(occasions_each, occasion_sd, speakers=400):
    """Four utterances of 4 s on each occasion, with a noise of 1 for a second."""
    random = np.random.default_rng(0)
    occasion = np.arange(speakers * occasions_each).repeat(4)
    voice = occasion // occasions_each
    scores = random.normal(size=speakers)[voice] + random.normal(0, 0.5, len(voice))
    scores += random.normal(0, occasion_sd, occasion.max() + 1)[occasion]
    rows = {"clean": Rows(voice, np.zeros((len(voice), 1), np.float32), np.full(len(voice), 4.0))}
    ids = np.arange(speakers)
    corpus = Corpus(tuple(map(str, ids)), ids, np.full(speakers, ""), rows, np.zeros(speakers))
    return corpus, occasion, scores


@pytest.mark.parametrize("occasion_sd", [0.2, 0.8])
def test_both_parts_of_the_noise_are_recovered(occasion_sd):
    noise = measure_noise(*readings(3, occasion_sd))
    assert (noise.second, noise.occasion) == pytest.approx((1, occasion_sd), abs=0.05)


def test_a_study_without_retests_still_allows_for_occasions():
    assert 0.4 < measure_noise(*readings(1, 0)).occasion < 0.6


def test_no_amount_of_speech_removes_the_occasions_share_but_more_occasions_do():
    noise = Noise(second=1, occasion=0.3)
    assert noise.stderr(1e9) == pytest.approx(0.3)
    assert noise.stderr(1e9, occasions=9) == pytest.approx(0.1, abs=1e-6)


def simulated(correlation, count, seed):
    random = np.random.default_rng(seed)
    own, other, noise = random.normal(size=(3, count))
    stderrs = random.uniform(0.2, 1.5, count)
    return correlation * own + np.sqrt(1 - correlation**2) * other, own + stderrs * noise, stderrs


@pytest.mark.parametrize("correlation", [0.3, 0.8])
def test_the_chance_is_borne_out_by_new_voices(correlation):
    agreement = fit_agreement(*simulated(correlation, 3000, seed=0))
    labels, scores, stderrs = simulated(correlation, 20_000, seed=1)
    chances = np.array(list(map(agreement.chance_above_typical, scores, stderrs)))
    for part in np.array_split(np.argsort(chances), 5):
        assert np.mean(labels[part] > 0) == pytest.approx(chances[part].mean(), abs=0.03)


def test_scores_that_say_nothing_give_even_chances():
    folds = [np.arange(300) % 5 == fold for fold in range(5)]
    curve = reliability_curve(*simulated(0, 300, seed=0), folds)
    assert sum(point.voices for point in curve) == 300
    assert all(abs(point.mean_chance - 0.5) < 0.08 for point in curve)


def test_little_speech_leaves_the_chance_nearer_a_half():
    agreement = Agreement(centre=0, spread=1, slope=0.5)
    assert 0.5 < agreement.chance_above_typical(2, 3) < agreement.chance_above_typical(2, 0.3)


@pytest.mark.parametrize(
    ("chance", "words", "side"),
    [
        (0.58, "about as often as below", "unclear"),
        (0.67, "about 2 in 3 such voices are rated above typical", "above"),
        (0.74, "about 2 in 3 such voices are rated above typical", "above"),
        (0.24, "about 3 in 4 such voices are rated below typical", "below"),
        (1.0, "about 9 in 10", "above"),
    ],
)
def test_the_verdict_never_rounds_a_chance_up(chance, words, side):
    assert words in verdict(chance) and lean(chance) == side
