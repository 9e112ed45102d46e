from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from dulcet.training import metrics
from dulcet.training.metrics import PairCounts


@pytest.mark.parametrize(
    ("counts", "tau_b"),
    [
        ((1068, 232, 88), 0.622),
        ((1143, 186, 59), 0.705),
        ((1084, 300, 4), 0.566),
        ((1142, 246, 0), 0.646),
        ((1146, 240, 2), 0.653),
    ],
)
def test_tau_b_reproduces_obuchi_s_tables_3_and_5(counts, tau_b):
    margins = np.repeat([0.2, -0.2, 0], counts)
    assert PairCounts.of(margins).tau_b == pytest.approx(tau_b, abs=5e-4)


def test_a_tie_is_half_right():
    assert (PairCounts(2, 1, 0) + PairCounts(0, 0, 1)).accuracy == 0.625


def test_the_figures_match_scipy_and_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(size=(2, 80))
    predicted = np.round(0.3 * truth + noise, 1)
    expected = stats.pearsonr(truth, predicted, alternative="greater")
    assert metrics.cc(truth, predicted) == pytest.approx(expected.statistic)
    assert metrics.cc_p_value(truth, predicted) == pytest.approx(expected.pvalue)
    assert metrics.auc(truth, predicted, 0) == pytest.approx(roc_auc_score(truth > 0, predicted))
    recall = balanced_accuracy_score(truth > 0.5, predicted > 0.5)
    assert metrics.uar(truth, predicted, 0.5) == pytest.approx(recall)


def test_the_uar_s_p_value_counts_the_shuffles_that_do_as_well():
    truth = [1, 1, 1, 5, 5, 5]
    assert metrics.uar_p_value(truth, truth) == pytest.approx(1 / 20)


def test_a_constant_prediction_scores_chance():
    pair = [1, 2, 3, 4, 5, 6], [0.1] * 6
    assert (metrics.cc(*pair), metrics.uar(*pair), metrics.auc(*pair)) == (0, 0.5, 0.5)
    assert (metrics.cc_p_value(*pair), metrics.uar_p_value(*pair)) == (1, 1)


def test_repeating_each_speaker_s_row_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=100)
    low, high = metrics.bootstrap_interval(np.mean, values)
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)
    speakers = np.repeat(np.arange(100), 5)
    repeated = metrics.bootstrap_interval(np.mean, values[speakers], clusters=speakers)
    assert repeated == pytest.approx((low, high))


def test_the_quick_intervals_are_those_of_resampling_each_figure():
    truth, noise = np.random.default_rng(0).normal(size=(2, 12))
    predicted, speakers = np.round(truth + noise), np.arange(12) // 2
    expected = [
        metrics.bootstrap_interval(
            partial(figure, threshold=truth.mean()),
            truth,
            predicted,
            clusters=speakers,
            resamples=99,
        )
        for figure in (metrics.uar, metrics.auc)
    ]
    assert np.allclose(metrics.uar_and_auc_intervals(truth, predicted, speakers, 99), expected)
