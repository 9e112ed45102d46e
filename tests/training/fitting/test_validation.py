from dataclasses import replace

import numpy as np
import pytest

from dulcet.errors import TableError
from dulcet.training.fitting.predictor import Learner
from dulcet.training.fitting.run import run_training
from dulcet.training.fitting.validation import run_fold
from dulcet.training.recipes import RECIPES
from tests.training.panels import fan, trials
from tests.training.studies import feature_study, load, planted_study, write_comparisons

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DEFAULT = Learner(RECIPES["default"], dims=1)


def random_labels(folder, *, name_speakers):
    """Four clips of each of 60 speakers, whose label has nothing to do with their sound."""
    random = np.random.default_rng(1)
    speaker = np.repeat(np.arange(60), 4)
    features = random.normal(size=(60, 40))[speaker] + 0.1 * random.normal(size=(240, 40))
    speakers = [f"s{number}" for number in speaker] if name_speakers else None
    return load(feature_study(folder, features, random.normal(size=60)[speaker], speakers=speakers))


@pytest.mark.parametrize("recipe", ["default", "obuchi"])
def test_random_labels_evaluate_to_nothing_with_several_clips_per_speaker(tmp_path, recipe):
    learner = Learner(replace(RECIPES[recipe], fit_space=None))
    results = run_training(learner, *random_labels(tmp_path, name_speakers=True), 3).results
    assert results.likability.cc < 0.25
    assert not results.likability.better_than_chance
    if recipe == "obuchi":  # which is why that figure is named apart
        assert results.selection["likability"].semi_open_cc > 0.5


def test_the_same_random_labels_would_look_learnt_if_folds_split_speakers(tmp_path):
    source, responses = random_labels(tmp_path, name_speakers=False)
    fold = run_fold(DEFAULT, source.corpus, responses, source.corpus.folds(3, 0)[0])
    assert np.corrcoef(fold.labels, fold.likability["clean"])[0, 1] > 0.5


@pytest.mark.parametrize("recipe", ["default", "obuchi"])
def test_nothing_said_of_held_out_voices_reaches_their_scores(tmp_path, recipe):
    source, responses = load(planted_study(tmp_path, voices=16))
    corpus, ratings = source.corpus, responses.ratings.averaged()
    held = corpus.folds(4, 0)[0]
    changed = replace(
        ratings, value=np.where(held[ratings.voice], -9 * ratings.value, ratings.value)
    )
    rewritten = replace(
        responses, ratings=changed, judgements=replace(responses.judgements, ratings=changed)
    )
    learner = Learner(RECIPES[recipe], dims=1)
    before, after = (run_fold(learner, corpus, each, held) for each in (responses, rewritten))
    assert not np.allclose(before.labels, after.labels)
    np.testing.assert_allclose(before.likability["clean"], after.likability["clean"])
    np.testing.assert_allclose(before.merits, after.merits)


def test_listeners_who_differ_are_each_predicted_from_comparisons_alone(tmp_path):
    random = np.random.default_rng(0)
    features = random.normal(size=(50, 5))
    pairs = trials(2 * features[:, :2], fan(6, 150), 120, random, size=2)
    tables = replace(
        feature_study(tmp_path, features, np.zeros(50)),
        ratings=None,
        comparisons=write_comparisons(tmp_path / "pairs.csv", pairs),
    )
    run = run_training(Learner(RECIPES["default"], dims=2), *load(tables), 3)
    assert run.results.likability.cc > 0.8
    assert run.results.pairs.accuracy > run.results.consensus_pairs.accuracy + 0.05
    assert "consensus merit" in run.responses.describe()


def test_too_few_speakers_are_refused_with_their_count(tmp_path):
    features = np.random.default_rng(0).normal(size=(20, 3))
    tables = feature_study(tmp_path, features, features[:, 0], speakers=list("abcde") * 4)
    with pytest.raises(TableError, match="too few speakers: 5"):
        load(tables)


def test_a_tables_copied_rows_share_a_fold_and_a_copied_label_is_named(tmp_path):
    features = np.repeat(np.random.default_rng(0).normal(size=(12, 4)), 2, axis=0)
    with pytest.warns(UserWarning) as warned:
        source, _ = load(feature_study(tmp_path, features, features[:, 0], noise=0.01))
    assert source.corpus.speaker_count == 12
    assert "24 count as 12" in str(warned[0].message)
    assert "almost the label itself" in str(warned[1].message)
