import numpy as np
import pytest
from pytest import approx
from scipy import fft, signal

from dulcet.engine.feature_session import FeatureSession
from dulcet.features.band import (
    BANDS,
    TELEPHONE,
    WIDE,
    Filter,
    band_pass,
    butterworth,
    filter_rows,
    row_filter,
)
from dulcet.features.extractor import Extractor
from dulcet.features.native import NAMES
from dulcet.features.products import LINE
from dulcet.features.sets import FeaturePlan
from tests.signals import RATE, contours, describe, harmonics, noise, seconds, speech, tone


def tilted_noise(db_per_octave):
    spectrum = fft.rfft(noise(4))
    return fft.irfft(spectrum * (np.arange(1, len(spectrum) + 1) / 4000) ** (db_per_octave / 6.02))


@pytest.mark.parametrize("kind", ["low", "high"])
def test_filters_equal_scipys_butterworth(kind):
    ours = Filter(butterworth(kind, 6, 500, RATE))(noise().astype(np.float32))
    theirs = signal.sosfilt(signal.butter(6, 500, kind, fs=RATE, output="sos"), noise())
    assert ours == approx(theirs, abs=1e-6)


@pytest.mark.parametrize("band", BANDS.values())
def test_filtering_by_rows_equals_filtering_by_samples_however_many_rows_come_together(band):
    rows = np.r_[noise()[:6400] + 0.1, np.zeros(64_000)].astype(np.float32).reshape(-1, 64)
    matrices = row_filter(band_pass(band), 64)

    def filtered(size):
        out, state = np.empty_like(rows), np.zeros(LINE, np.float32)
        for top in range(0, len(rows), size):
            filter_rows(rows[top : top + size], matrices, state, out[top : top + size])
        return out

    whole = filtered(len(rows))
    assert whole.ravel() == approx(Filter(band_pass(band))(rows.ravel()), abs=5e-6)
    assert not whole[-1].any()
    np.testing.assert_array_equal(filtered(3), whole)


def test_the_band_filter_removes_an_offset():
    filtered = Filter(band_pass(TELEPHONE))(np.full(RATE, 0.5, np.float32))
    assert np.abs(filtered[RATE // 2 :]).max() < 1e-9


@pytest.mark.parametrize("hertz", [610, 1490, 2710])
def test_a_tone_has_its_own_frequency_everywhere(hertz):
    found = describe(tone(hertz))
    assert found["centroid.mean"] == approx(hertz, abs=5)
    assert found["zero_crossings.mean"] == approx(2 * hertz, rel=0.01)
    assert found["rolloff_75.median"] == approx(hertz, abs=50)
    assert found["rolloff_90.median"] == approx(hertz, abs=60)
    assert found["flux.median"] < 0.01
    assert np.median(contours(tone(hertz))["peak_hz"]) == approx(hertz, abs=16)


@pytest.mark.parametrize("band", [TELEPHONE, WIDE])
def test_power_is_the_mean_square(band):
    found = contours(tone(1000, rate=band.sample_rate), band)
    assert found.speech_power == approx(0.1**2 / 2, rel=0.02)


def test_white_noise_is_flat_and_disordered():
    found = describe(noise(4))
    assert found["centroid.mean"] == approx(1840, abs=40)
    assert found["rolloff_75.mean"] == approx(300 + 0.75 * 3100, abs=80)
    assert found["slope.mean"] == approx(0, abs=0.4)
    assert found["entropy.mean"] > 0.88
    assert describe(tone(1000))["entropy.mean"] < 0.3
    # Independent Rayleigh spectra are √(2 − π/2) apart; overlapping frames are a little closer.
    assert 0.5 < found["flux.mean"] < np.sqrt(2 - np.pi / 2)


@pytest.mark.parametrize("tilt", [-6, 3])
def test_slope_is_in_decibels_per_octave(tilt):
    assert describe(tilted_noise(tilt))["slope.mean"] == approx(tilt, abs=0.4)


def test_band_energies_are_shares_of_the_whole():
    found = describe(tone(450) + 2 * tone(2000))
    assert found["band_400_500.median"] == approx(10 * np.log10(1 / 5), abs=0.3)
    assert found["band_250_650.median"] == approx(10 * np.log10(1 / 5), abs=0.2)
    assert found["band_1000_4000.median"] == approx(10 * np.log10(4 / 5), abs=0.2)


def test_sharpness_is_one_acum_at_one_kilohertz_and_rises():
    assert describe(tone(1000))["sharpness.median"] == approx(1, abs=0.1)
    assert describe(tone(3000))["sharpness.median"] > 1.6


def test_ten_decibels_double_the_loudness():
    found = contours(harmonics(150, 2) * np.where(seconds(2) < 1, 1, 10**0.5))
    for name, ratio in (("loudness", 2), ("rms", 10**0.5)):
        assert found[name][110:180].mean() / found[name][10:80].mean() == approx(ratio, rel=0.02)


@pytest.mark.parametrize("order", [1, 3, 5])
def test_a_ripple_on_the_mel_scale_lands_in_its_own_cepstrum(order):
    spectrum = fft.rfft(noise(4))
    low, high = np.log1p(300 / 700), np.log1p(3400 / 700)
    bands = 17 * (np.log1p(np.linspace(0, 4000, len(spectrum)) / 700) - low) / (high - low) - 0.5
    rippled = describe(fft.irfft(spectrum * 10 ** (4 * np.cos(np.pi * order * bands / 16) / 20)))
    flat = describe(noise(4))
    change = [rippled[f"mfcc{n}.mean"] - flat[f"mfcc{n}.mean"] for n in range(1, 11)]
    assert change == approx(2.0 * (np.arange(1, 11) == order), abs=0.3)


def test_no_feature_depends_on_level():
    loud, quiet = (describe(speech(RATE)[: 3 * RATE] * gain) for gain in (1, 1 / 32))
    assert quiet == approx(loud, rel=1e-3, abs=1e-3)


def test_a_few_features_equal_the_same_ones_among_all():
    def measure(plan):
        with FeatureSession(Extractor(plan), RATE) as session:
            return (session.feed(speech(RATE)[: 3 * RATE]) + session.finish())[1].features

    whole = FeaturePlan.parse("native")
    few = whole.only(["flux.sd", "rhythm.pause_rate", "pitch.p90"])
    everything = dict(zip(NAMES, measure(whole), strict=True))
    assert measure(few).tolist() == [everything[name] for name in few.names]


def test_silence_gives_finite_features():
    assert np.isfinite(list(describe(np.zeros(RATE)).values())).all()
