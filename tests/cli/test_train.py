import json
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from dulcet import Scorer
from dulcet.cli.main import main
from dulcet.errors import ChanceModelWarning
from dulcet.models.model import Model
from dulcet.stream.scorer import SAMPLE_FILE
from dulcet.training.conditions import USUAL_CONDITIONS
from dulcet.training.fitting.responses import Labelling, Responses
from dulcet.training.fitting.sources import from_audio
from dulcet.training.tables import read_voices, write_table
from dulcet.training.train import TrainingSettings, train
from tests.training.studies import planted_study, read_rows, real_study


def dulcet(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def table_options(tables):
    return "--feature-table", tables.features, "--ratings", tables.ratings


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A model of made-up features, whose listeners have hostile names, and its tables."""
    folder = tmp_path_factory.mktemp("planted")
    tables = planted_study(folder)
    tables.ratings.write_text(tables.ratings.read_text().replace(",a,", ",<script>$x^,"))
    result = dulcet("train", *table_options(tables), "--folds", 3, "--out", folder / "model")
    assert result.stdout.startswith("Better than chance")
    return folder / "model", tables


def test_a_planted_taste_is_found_and_reported(planted):
    folder, _ = planted
    figures = json.loads((folder / "metrics.json").read_text())["likability"]
    assert min(figures["cc"], figures["uar"], figures["auc"]) > 0.75
    card = Model(folder).card
    assert card.held_out["likability.cc"].value == pytest.approx(figures["cc"], abs=1e-4)
    assert len(read_rows(folder / "held_out.csv")) == 60
    assert not card.licence


def test_the_report_needs_no_other_file_and_keeps_names_as_text(planted):
    page = (planted[0] / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)', page)
    assert len(sources) == 4
    assert all(source.startswith("data:image/png") for source in sources)


def test_the_same_seed_gives_the_same_files(planted, tmp_path):
    folder, tables = planted
    dulcet("train", *table_options(tables), "--folds", 3, "--out", tmp_path / "model")
    for file in folder.iterdir():
        assert (tmp_path / "model" / file.name).read_bytes() == file.read_bytes(), file.name


def test_an_existing_model_is_kept(planted):
    result = dulcet("train", *table_options(planted[1]), "--out", planted[0])
    assert result.exit_code == 1
    assert "already exists" in result.stderr


def test_a_model_of_foreign_features_is_refused_for_audio(planted):
    result = dulcet("score", SAMPLE_FILE, "--model", planted[0])
    assert result.exit_code == 1
    assert "table" in result.stderr


def test_new_voices_confirm_the_figures_and_spread_over_the_percentiles(planted, tmp_path):
    tables = planted_study(tmp_path, voices=200, seed=1)
    for path in (tables.features, tables.ratings):
        path.write_text(path.read_text().replace("v0", "new"))
    result = dulcet("evaluate", "--model", planted[0], *table_options(tables), "--format", "json")
    found = json.loads(result.stdout)
    assert min(found["likability"][key] for key in ("cc", "uar", "auc")) > 0.75
    assert found["heard"] == {"speakers": 0, "recordings": 0}
    assert "Warning" not in result.stderr
    model = Model(planted[0])
    rows = [[row[name] for name in model.card.plan.names] for row in read_rows(tables.features)]
    ranks = [
        model.percentile(score) for score in model.predict(np.float32(rows))["likability"][:, 0]
    ]
    np.testing.assert_allclose(np.percentile(ranks, [10, 50, 90]), [10, 50, 90], atol=12)


def test_training_without_judgements_says_what_is_missing(planted, tmp_path):
    result = dulcet("train", "--feature-table", planted[1].features, "--out", tmp_path / "model")
    assert result.exit_code == 1
    assert "--ratings" in result.stderr


@pytest.fixture(scope="module")
def small_panel(tmp_path_factory, data):
    """Twelve real voices and two listeners: the run, its folder and its tables."""
    folder = tmp_path_factory.mktemp("panel")
    tables = real_study(folder, data, 12)
    return train(tables, folder / "model", TrainingSettings(folds=3)), folder / "model", tables


def test_a_small_panel_gives_a_model_that_admits_it_is_no_better_than_chance(small_panel):
    with pytest.warns(ChanceModelWarning):
        card = Scorer(small_panel[1]).card
    assert "no better than chance" in card.caveats[0]
    assert "only 12 speakers" in " ".join(card.caveats)
    assert set(small_panel[0].results.channels) == set(USUAL_CONDITIONS[1:])


@pytest.mark.filterwarnings("ignore::dulcet.errors.ChanceModelWarning")
def test_the_live_engine_gives_the_trainers_scores(small_panel):
    run, folder, _ = small_panel
    corpus, scorer = run.source.corpus, Scorer(folder)
    expected = dict(zip(corpus.voices, corpus.scores(run.final.predictor), strict=True))
    for recording in run.source.voices.recordings[:5]:
        summary, outputs = scorer.score_file(recording.file)[-1], expected[recording.voice]
        assert summary.likability == pytest.approx(outputs[0], abs=1e-4)
        assert summary.attractiveness == pytest.approx(outputs[1:] @ run.final.consensus, abs=1e-4)


def test_evaluating_on_the_training_voices_is_called_out(small_panel):
    _, folder, tables = small_panel
    result = dulcet(
        "evaluate", "--model", folder, "--voices", tables.voices, "--ratings", tables.ratings
    )
    assert "likability CC" in result.stdout
    assert "trained on 12 of these recordings" in result.stderr


@pytest.mark.filterwarnings("ignore::dulcet.errors.ChanceModelWarning")
def test_a_table_of_dulcets_own_features_gives_a_model_that_scores_audio(small_panel, tmp_path):
    run, _, tables = small_panel
    corpus, names = run.source.corpus, run.source.plan.names
    rows = zip(corpus.clean.voice, corpus.clean.features[:, :20][:, ::-1].tolist(), strict=True)
    table = [[corpus.voices[voice], *values] for voice, values in rows]
    write_table(tmp_path / "features.csv", ["voice", *map(str.upper, names[:20][::-1])], table)
    options = "--feature-table", tmp_path / "features.csv", "--ratings", tables.ratings
    dulcet("train", *options, "--folds", 3, "--out", tmp_path / "model")
    scorer = Scorer(tmp_path / "model")
    assert scorer.card.plan.names == names[:20]
    assert scorer.score_file(SAMPLE_FILE)[-1].likability is not None


def test_one_recording_under_two_speakers_names_stays_in_one_fold(small_panel, tmp_path):
    run, _, tables = small_panel
    rows = [[each.voice, str(each.file)] for each in run.source.voices.recordings]
    rows[1][1] = str(shutil.copy(rows[0][1], tmp_path))
    write_table(tmp_path / "voices.csv", ["voice", "file"], rows)
    voices = read_voices(tmp_path / "voices.csv")
    responses = Responses.read(voices, tables.ratings, None, Labelling())
    with pytest.warns(UserWarning, match="identical audio"):
        assert from_audio(voices, responses, run.source.plan, ["clean"]).corpus.speaker_count == 11


def test_a_trait_is_output_only_if_it_beats_chance(tmp_path):
    tables, random = planted_study(tmp_path), np.random.default_rng(3)
    features = {row["voice"]: list(row.values())[3:] for row in read_rows(tables.features)}
    rows = [
        [*row.values(), 50 * (float(features[row["voice"]][1]) - 900), random.normal()]
        for row in read_rows(tables.ratings)
    ]
    rows = [
        [voice, listener, *(round(float(n), 2) for n in rest)] for voice, listener, *rest in rows
    ]
    write_table(tables.ratings, ["voice", "listener", "likability", "Warmth", "luck"], rows)
    options = "--trait", "warmth", "--trait", "luck", "--folds", 3, "--out", tmp_path / "model"
    assert dulcet("train", *table_options(tables), *options).exit_code == 0
    model = Model(tmp_path / "model")
    assert list(model.card.traits) == ["warmth"]
    assert model.card.held_out["warmth.cc"].value > 0.9 > model.card.held_out["luck.cc"].value
    assert "Its luck was no better than chance" in " ".join(model.card.caveats)
    values = np.float32(list(features.values()))
    assert np.corrcoef(model.predict(values)["trait.warmth"][:, 0], values[:, 1])[0, 1] > 0.9
