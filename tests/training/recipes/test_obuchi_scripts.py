"""Obuchi's recipe on a voices table that has scripts."""

import json
from dataclasses import replace

import pytest

from dulcet.errors import TableError
from dulcet.features.aligned import NAMES
from dulcet.features.band import TELEPHONE
from dulcet.models.card import Card
from dulcet.training.fitting.sources import Tables
from dulcet.training.recipes import obuchi
from dulcet.training.tables import write_table
from dulcet.training.train import TrainingSettings, train
from tests.cli.test_coach import dulcet
from tests.training.studies import read_rows

SETTINGS = TrainingSettings(recipe="obuchi", conditions=("clean",), folds=2)


def study(folder, data, blank=None):
    """The shortest clip of each reader, rated by its length."""
    rows = sorted(read_rows(data / "readers" / "voices.csv"), key=lambda row: -len(row["text"]))
    clips = list({row["voice"]: row for row in rows if row["text"].count(" ") > 2}.values())
    write_table(
        folder / "voices.csv",
        ["voice", "file", "text"],
        [
            [row["voice"], str(data / "readers" / row["file"]), row["text"] * (number != blank)]
            for number, row in enumerate(clips)
        ],
    )
    by_length = enumerate(sorted(clips, key=lambda row: len(row["text"])))
    ratings = [[row["voice"], name, 1 + place // 4] for place, row in by_length for name in "ab"]
    write_table(folder / "ratings.csv", ["voice", "listener", "likability"], ratings)
    return Tables(folder / "voices.csv", folder / "ratings.csv"), clips[0]


def test_with_scripts_the_recipe_has_the_papers_325_features():
    names = obuchi.scripted_plan(TELEPHONE).names
    assert len(names) == 325 and names[-3:] == NAMES


def test_a_missing_script_is_named_by_its_row(data, tmp_path):
    with pytest.raises(TableError, match=r"row 5: .* 'text'"):
        train(study(tmp_path, data, blank=3)[0], tmp_path / "model", SETTINGS)


@pytest.mark.filterwarnings("ignore")
def test_the_model_works_where_there_is_a_script_and_is_refused_elsewhere(data, tmp_path):
    (tables, clip), model = study(tmp_path, data), tmp_path / "model"
    # Selection among all 325 would take most of the time.
    train(tables, model, replace(SETTINGS, features="aligned"))
    assert Card.read(model).plan.names == NAMES
    file = data / "readers" / clip["file"]
    for command in ("score", "coach"):
        refusal = dulcet(command, file, "--model", model)
        assert refusal.exit_code == 1 and "script" in refusal.stderr
    result = dulcet("coach", file, "--model", model, "--script", clip["text"], "--format", "json")
    assert 0 <= json.loads(result.stdout)["takes"][0]["scores"]["standing"]["percentile"] <= 100
    options = "--voices", tables.voices, "--ratings", tables.ratings
    assert dulcet("evaluate", "--model", model, *options).exit_code == 0
