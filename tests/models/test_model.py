import json
import shutil

import pytest

import dulcet
from dulcet.errors import ChanceModelWarning, ModelError
from dulcet.models.model import BUNDLED_FOLDER


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED_FOLDER / "native", tmp_path / "model")


def edit_card(folder, change):
    card = json.loads((folder / "card.json").read_text())
    change(card)
    (folder / "card.json").write_text(json.dumps(card))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: card.update(format_version=3), "format version 3"),
        (lambda card: card.pop("reference"), "missing required field `reference`"),
        (lambda card: card.update(consensus=[1]), "dimensions"),
        (lambda card: card["plan"]["band"].update(high_hz=5000), "half its rate"),
        (lambda card: card["plan"]["choices"][0].update(version="0"), "needs version 0"),
        (lambda card: card["plan"]["choices"][0].update(set="other"), "other"),
        (lambda card: card["plan"]["choices"][0]["names"].pop(), "does not run on the card's"),
        (lambda card: card["plan"]["choices"][0]["names"].__setitem__(0, "x"), "no feature 'x'"),
    ],
)
def test_a_mismatched_card_is_refused(folder, change, cause):
    edit_card(folder, change)
    with pytest.raises(ModelError, match=cause):
        dulcet.Scorer(folder)


@pytest.mark.parametrize("name", ["card.json", "model.onnx"])
def test_a_damaged_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=name):
        dulcet.Scorer(folder)


def test_a_model_no_better_than_chance_says_so_when_loaded(folder):
    edit_card(folder, lambda card: card.update(better_than_chance=False))
    with pytest.warns(ChanceModelWarning, match="no better than chance"):
        dulcet.Scorer(folder)


def test_percentiles_follow_the_reference_voices(native):
    reference = native.card.reference.percentiles
    assert native.model.percentile(reference[len(reference) // 2]) == pytest.approx(50)
    assert (native.model.percentile(-1e9), native.model.percentile(1e9)) == (0, 100)
