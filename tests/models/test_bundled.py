"""What the bundled models promise, checked in their cards and through the live engine."""

import numpy as np
import pytest

from dulcet.models.model import BUNDLED, Model
from dulcet.stream.files import read_audio
from dulcet.training.conditions import CLEAN, CONDITIONS, degrade
from tests.training.studies import read_rows

VOICES = 24
SECONDS = 8
TARGETS = ("likability", "attractiveness")
CHANGES = [name for name in CONDITIONS if name != CLEAN]

pytestmark = pytest.mark.parametrize("name", BUNDLED, scope="module")


def assert_steady(change, correlation, shift):
    assert correlation >= (0.9 if change == "noise" else 0.95)
    assert abs(shift) <= 0.2


def test_the_card_credits_its_data_and_admits_its_limits(name):
    card = Model(name).card
    assert len(card.consensus) == 2 and len(card.listeners) == 3
    assert "Nobody was asked" in card.labels
    for admission in ("model-chosen", "a little optimistic", "internal guess"):
        assert admission in " ".join(card.caveats)
    for source in ("LibriTTS-P", "annotators", "LibriSpeech"):
        assert source in " ".join(card.credits)
    assert ("audEERING" in card.licence) == (name == "standard")


def test_the_held_out_figures_meet_their_targets(name):
    card = Model(name).card
    figures = {key: figure.value for key, figure in card.held_out.items()}
    assert card.better_than_chance
    assert figures["likability.cc"] >= 0.33
    for target in TARGETS:
        assert figures[f"{target}.sex_gap"] <= 0.2
        for change in CHANGES:
            key = f"{target}.{change}"
            assert_steady(change, figures[f"{key}.cc"], figures[f"{key}.shift"])


@pytest.fixture(scope="module")
def clips(data):
    """The opening seconds of readers from all through the table."""
    corpus = data / "libritts-p"
    files = list({row["voice"]: row["file"] for row in read_rows(corpus / "voices.csv")}.values())
    sounds = (read_audio(corpus / file) for file in files[:: len(files) // VOICES][:VOICES])
    return [(samples[: SECONDS * rate], rate) for samples, rate in sounds]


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


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_voice_gets_the_same_score(request, name, clips, as_recorded, change):
    changed = scores(request.getfixturevalue(name), clips, change)
    for before, after in zip(as_recorded, changed, strict=True):
        shift = np.mean(after - before) / before.std()
        assert_steady(change, np.corrcoef(before, after)[0, 1], shift)


def test_opensmile_features_move_the_standard_model_alone(name):
    model = Model(name)
    sets = [choice.set for choice in model.card.plan.choices for _ in choice.names]
    likability = model.predict(np.float32([[0] * len(sets), np.equal(sets, "egemaps")]))[
        "likability"
    ]
    assert (likability[0] != likability[1]) == (name == "standard")
