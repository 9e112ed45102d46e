"""How noisy a model's readings are, and how often listeners bear its scores out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, stats

from dulcet.models.uncertainty import USUAL_OCCASION_SHARE, Agreement, Noise
from dulcet.training.arrays import Float64s, Indices, Mask, sum_by
from dulcet.training.fitting.corpus import Corpus

# The usual variation between occasions counts as this many retests beside a study's own.
_PRIOR_RETESTS = 6
# However noisy the readings, voices are taken to differ by this share of the readings' variance.
_LEAST_TRUE_SHARE = 0.25
_STEEPEST_SLOPE = 4.0
_VOICES_PER_BIN, _MOST_BINS = 25, 5


@dataclass(frozen=True)
class ChanceBin:
    """A point of the reliability curve: held-out voices that were given a similar chance."""

    voices: int
    mean_chance: float
    share_above: float
    share_interval: tuple[float, float]


def measure_noise(corpus: Corpus, occasions: Indices, scores: Float64s) -> Noise:
    """The noise of one output, from held-out `scores` and `occasions` of the clean utterances."""
    rows = corpus.clean
    speakers = corpus.speakers[rows.voice]
    pairs, occasion = np.unique(np.column_stack([speakers, occasions]), axis=0, return_inverse=True)
    seconds = sum_by(occasion, rows.seconds, 0)
    means = sum_by(occasion, rows.seconds * scores, 0) / seconds
    if len(scores) < 1.5 * len(means):
        # Too few repeats to tell noise from real differences, so all of it counts as noise.
        second = float(scores.std() * np.sqrt(rows.seconds.mean()))
    else:
        scatter = rows.seconds @ (scores - means[occasion]) ** 2
        second = float(np.sqrt(scatter / (len(scores) - len(means))))
    _, speaker, count = np.unique(pairs[:, 0], return_inverse=True, return_counts=True)
    deviations = means - (sum_by(speaker, means, 0) / count)[speaker]
    excess = deviations @ deviations - (1 - 1 / count[speaker]) @ (second**2 / seconds)
    usual = (USUAL_OCCASION_SHARE * rows.means(scores, len(corpus)).std()) ** 2
    retests = len(means) - len(count)
    weight = _PRIOR_RETESTS + retests
    variance = (_PRIOR_RETESTS * usual + max(excess, 0)) / weight
    # An estimate from few retests may well be too low, so it is raised by its own standard error.
    return Noise(second, float(np.sqrt(variance * (1 + np.sqrt(2 / weight)))))


def standard_errors(corpus: Corpus, noise: Noise) -> Float64s:
    """The standard error of each voice's score, were all its speech one stream."""
    return np.array([noise.stderr(s) for s in sum_by(corpus.clean.voice, corpus.clean.seconds, 0)])


def fit_agreement(labels: Float64s, scores: Float64s, stderrs: Float64s) -> Agreement:
    """Fit the chance of a label above the median to held-out scores, which must differ."""
    variance = max(scores.var() - np.mean(stderrs**2), _LEAST_TRUE_SHARE * scores.var())
    flat = Agreement(float(np.median(scores)), float(np.sqrt(variance)), 0.0)
    above = _is_above(labels, np.median(labels))

    def log_loss(slope: float) -> float:
        chances = _chances(replace(flat, slope=slope), scores, stderrs).clip(1e-9, 1 - 1e-9)
        return float(-above @ np.log(chances) - (1 - above) @ np.log1p(-chances))

    best = optimize.minimize_scalar(log_loss, bounds=(0, _STEEPEST_SLOPE), options={"xatol": 1e-3})
    # A slope that few voices support is drawn towards zero, by its own share of noise.
    chi_square = max(2 * (log_loss(0) - best.fun), 0)
    return replace(flat, slope=float(best.x * chi_square / (1 + chi_square)))


def reliability_curve(
    labels: Float64s, scores: Float64s, stderrs: Float64s, folds: Sequence[Mask]
) -> tuple[ChanceBin, ...]:
    """The chance given against the share found, with the chance fitted without each fold."""
    chances, above = np.empty(len(labels)), _is_above(labels, np.median(labels))
    for held in folds:
        agreement = fit_agreement(labels[~held], scores[~held], stderrs[~held])
        chances[held] = _chances(agreement, scores[held], stderrs[held])
    count = int(np.clip(len(labels) // _VOICES_PER_BIN, 2, _MOST_BINS))
    bins = []
    for members in np.array_split(np.argsort(chances, kind="stable"), count):
        low, high = stats.binomtest(round(above[members].sum()), len(members)).proportion_ci()
        means = float(chances[members].mean()), float(above[members].mean())
        bins.append(ChanceBin(len(members), *means, (float(low), float(high))))
    return tuple(bins)


def _is_above(labels: Float64s, median: float) -> Float64s:
    """1 or 0, and a half for a tie."""
    return np.asarray((np.sign(labels - median) + 1) / 2)


def _chances(agreement: Agreement, scores: Float64s, stderrs: Float64s) -> Float64s:
    return np.array(list(map(agreement.chance_above_typical, scores.tolist(), stderrs.tolist())))
