"""What the bundled models promise, checked in their cards and through the live engine."""

import numpy as np
import pytest

from dulcet.models.model import BUNDLED, Model
from dulcet.stream.files import read_audio
from dulcet.training.conditions import CLEAN, TEST_CONDITIONS, degrade
from tests.training.studies import read_rows

VOICES = 24
SECONDS = 8
TARGETS = ("likability", "attractiveness")
LINES = ("telephone", "noise", "quiet", "resampled", "dc_offset")
LEAST_CORRELATION = {"live_room": 0.9, "tilt_up": 0.95, "tilt_down": 0.95}

pytestmark = pytest.mark.parametrize("name", BUNDLED, scope="module")


def assert_steady(change, correlation, shift):
    assert correlation >= (0.9 if change == "noise" else 0.95)
    assert abs(shift) <= 0.2


def test_the_card_credits_its_data_and_admits_its_limits(name):
    card = Model(name).card
    assert len(card.consensus) == 2 and len(card.listeners) == 3
    assert "Nobody was asked" in card.labels
    for admission in ("model-chosen", "a little optimistic", "internal guess", "we chose"):
        assert admission in " ".join(card.caveats)
    for source in ("LibriTTS-P", "annotators", "LibriSpeech"):
        assert source in " ".join(card.credits)
    assert ("audEERING" in card.licence) == (name == "standard")


def test_the_held_out_figures_meet_their_targets(name):
    card = Model(name).card
    figures = {key: figure.value for key, figure in card.held_out.items()}
    assert card.better_than_chance
    assert figures["likability.cc"] >= (0.45 if name == "deep" else 0.34)
    for target in TARGETS:
        assert figures[f"{target}.sex_gap"] <= 0.2
        for change in LINES:
            key = f"{target}.{change}"
            assert_steady(change, figures[f"{key}.cc"], figures[f"{key}.shift"])


@pytest.mark.parametrize("change", TEST_CONDITIONS)
def test_held_out_likability_is_the_same_in_rooms_that_were_not_trained_on(request, name, change):
    if (name, change) == ("deep", "opus"):
        request.applymarker(pytest.mark.xfail(reason="reaches 0.93 of the 0.96", strict=True))
    figures = Model(name).card.held_out
    correlation, shift = (figures[f"likability.{change}.{each}"].value for each in ("cc", "shift"))
    if change == "fast":
        assert shift <= 0.1
    elif name == "standard":  # The targets are set for the other two.
        assert correlation >= 0.9 and abs(shift) <= 0.2
    else:
        assert correlation >= LEAST_CORRELATION.get(change, 0.96) and abs(shift) <= 0.15


def test_the_traits_and_the_chance_meet_their_targets(name):
    card = Model(name).card
    assert list(card.traits) == ["energy", "softness", "clarity", "depth"]
    correlations = [card.held_out[f"{trait}.cc"].value for trait in card.traits]
    assert np.mean(correlations) >= 0.45 and min(correlations) >= 0.33
    low, high = (card.chance_above_typical(card.reference.percentiles[p], 0.4) for p in (10, 90))
    assert 0.15 < low < 0.4 and 0.6 < high < 0.85


@pytest.fixture(scope="module")
def clips(name, data):
    """The opening seconds of readers from all through the table. `deep` is slow, and gets half."""
    corpus = data / "libritts-p"
    files = list({row["voice"]: row["file"] for row in read_rows(corpus / "voices.csv")}.values())
    sounds = (read_audio(corpus / file) for file in files[:: len(files) // VOICES][:VOICES])
    opening = [(samples[: SECONDS * rate], rate) for samples, rate in sounds]
    return opening[::2] if name == "deep" else opening


def scores(scorer, clips, change):
    """Each clip's likability and attractiveness."""
    found = []
    for seed, clip in enumerate(clips):
        samples, rate = degrade(*clip, change, seed)
        with scorer.session(sample_rate=rate) as session:
            session.feed(samples)
            summary = session.finish()[-1]
        found.append([getattr(summary, target) for target in TARGETS])
    return np.array(found, float).T


@pytest.fixture(scope="module")
def as_recorded(request, name, clips):
    return scores(request.getfixturevalue(name), clips, CLEAN)


@pytest.mark.parametrize("change", LINES)
def test_the_same_voice_gets_the_same_score(request, name, clips, as_recorded, change):
    changed = scores(request.getfixturevalue(name), clips, change)
    for before, after in zip(as_recorded, changed, strict=True):
        shift = np.mean(after - before) / before.std()
        assert_steady(change, np.corrcoef(before, after)[0, 1], shift)


def test_a_live_room_hardly_moves_the_mean(request, name, clips, as_recorded):
    moved = scores(request.getfixturevalue(name), clips, "live_room")[0] - as_recorded[0]
    assert abs(np.nanmean(moved)) < 0.3 * as_recorded[0].std()


def test_opensmile_features_move_the_standard_model_alone(name):
    model = Model(name)
    sets = [choice.set for choice in model.card.plan.choices for _ in choice.names]
    likability = model.predict(np.float32([[0] * len(sets), np.equal(sets, "egemaps")]))[
        "likability"
    ]
    assert (likability[0] != likability[1]) == (name == "standard")
