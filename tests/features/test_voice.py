import numpy as np
import parselmouth
import pytest
import soxr
from pytest import approx

from dulcet.features.band import TELEPHONE, WIDE, Filter, band_pass
from dulcet.features.frames import FrameAnalyser
from dulcet.stream.files import read_audio
from tests.signals import contours, describe, harmonics, noise, pulses, seconds, speech, telephone


def hertz(semitones):
    return 100 * 2 ** (semitones / 12)


@pytest.mark.parametrize("pitch", [65, 90, 133, 210, 340, 480])
def test_pitch_is_found_even_without_its_fundamental(pitch):
    found = describe(harmonics(pitch))
    assert hertz(found["pitch.median"]) == approx(pitch, rel=0.005)
    assert found["rhythm.voiced_fraction"] > 0.95
    assert found["voicing.median"] > 0.95


def test_a_glide_has_its_slope_and_range():
    found = describe(harmonics(120 * 2 ** (seconds(2) / 2), 2))
    assert found["pitch.trend"] == approx(6, rel=0.02)
    assert found["pitch_change.mean"] == approx(6, rel=0.1)
    assert found["pitch.range"] == approx(0.8 * 12, rel=0.05)


def test_noise_is_unvoiced():
    assert describe(noise(2))["rhythm.voiced_fraction"] < 0.02


@pytest.mark.parametrize("decibels", [5, 12, 20])
def test_harmonicity_is_the_ratio_of_harmonics_to_noise(decibels):
    buzz, hiss = harmonics(137, 2), noise(2)
    in_band = [Filter(band_pass(TELEPHONE))(part.astype(np.float32)).std() for part in (buzz, hiss)]
    mixed = buzz + hiss * in_band[0] / in_band[1] * 10 ** (-decibels / 20)
    assert describe(mixed)["harmonicity.median"] == approx(decibels, abs=1.5)


@pytest.mark.parametrize("jitter", [0, 0.01, 0.03])
def test_jitter_is_the_relative_change_of_period(jitter):
    periods = (1 + jitter / 2 * np.resize([1, -1], 120)) / 123
    assert describe(pulses(periods, np.ones(120)))["jitter.median"] == approx(jitter, abs=0.004)


@pytest.mark.parametrize("shimmer_db", [0, 0.5, 1.5])
def test_shimmer_is_the_change_of_level_between_cycles(shimmer_db):
    amplitudes = 10 ** (shimmer_db / 40 * np.resize([1, -1], 120))
    found = describe(pulses(np.full(120, 1 / 123), amplitudes))
    assert found["shimmer.median"] == approx(shimmer_db, abs=0.2)


@pytest.mark.parametrize("condition", ["wide", "telephone band", "telephone line"])
def test_pitch_agrees_with_praat_on_real_speech(data, condition):
    ratios, praat_voiced = [], 0
    for path in sorted((data / "libritts-p" / "audio").iterdir())[5::17]:
        samples, rate = read_audio(path)
        samples = samples[: 4 * rate, 0]
        praat = parselmouth.Sound(samples, rate).to_pitch_ac(0.01, 60, pitch_ceiling=500)
        band = WIDE if condition == "wide" else TELEPHONE
        if condition == "telephone line":
            found = contours(telephone(samples, rate))
        else:
            found = contours(soxr.resample(samples, rate, band.sample_rate), band)
        times = (np.arange(len(found.voiced)) + 2) / 100
        truth = np.array([praat.get_value_at_time(time) for time in times])
        both = found.voiced & np.isfinite(truth)
        ratios += list(hertz(found["pitch"][both]) / truth[both])
        praat_voiced += np.isfinite(truth).sum()
    gross = np.mean(np.abs(np.array(ratios) - 1) > 0.2)
    print(f"{condition}: {gross:.1%} gross errors on {len(ratios) / praat_voiced:.0%} of frames")
    assert gross < 0.05
    assert len(ratios) > 0.7 * praat_voiced


@pytest.mark.parametrize("size", [37, 256, 2048, 9000])
def test_forgetting_settled_audio_changes_no_descriptor(size):
    samples, analyser = (
        Filter(band_pass(TELEPHONE))(speech(8000)[:80_000]),
        FrameAnalyser(TELEPHONE),
    )
    for start in range(0, len(samples), size):
        analyser.push(samples[start : start + size])
        if start == 4 * size and start > 1000:
            analyser.contours()
    np.testing.assert_array_equal(
        analyser.contours().values, contours(speech(8000)[:80_000]).values
    )
    assert analyser._audio.shape[1] < len(samples) / 3
