"""The verdict and the next step, on studies whose fault is planted."""

import numpy as np
import pytest

from dulcet.training.fitting.predictor import Learner
from dulcet.training.fitting.run import run_training
from dulcet.training.output.text import as_text
from dulcet.training.output.verdict import judge, next_step
from dulcet.training.recipes import RECIPES
from dulcet.training.tables import write_table
from tests.training.panels import names
from tests.training.studies import feature_study, load

# Voices, features, the share of taste that the features hold, listeners and each one's noise.
STUDIES = {
    "too few voices": (24, 40, 1.0, 8, 0.5),
    "too few listeners": (160, 4, 1.0, 2, 1.8),
    "random ratings": (60, 4, 1.0, 6, 1000),
    "features miss it": (200, 2, 0.2, 8, 0.5),
    "good": (60, 4, 1.0, 8, 0.5),
}


def planted(folder, voices, columns, share, listeners, noise, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(voices, columns))
    heard = features.sum(axis=1) / columns**0.5
    appeal = share**0.5 * heard + (1 - share) ** 0.5 * random.normal(size=voices)
    tables = feature_study(folder, features, appeal)
    values = random.normal(appeal, noise, (listeners, voices)) / np.hypot(1, noise)
    rows = [
        [voice, listener, float(np.clip(round(4 + 1.4 * value), 1, 7))]
        for listener, given in zip(names("l", listeners), values, strict=True)
        for voice, value in zip(names("v", voices), given, strict=True)
    ]
    write_table(tables.ratings, ["voice", "listener", "likability"], rows)
    return tables


@pytest.mark.parametrize(
    ("study", "grades", "action", "words"),
    [
        ("too few voices", {"chance", "weak"}, "more_voices", "The panel is large enough"),
        ("too few listeners", {"weak", "useful"}, "more_listeners", "where there are now 2"),
        ("random ratings", {"chance"}, "check_ratings", "no more than random"),
        ("features miss it", {"weak"}, "other_features", "these features miss"),
        ("good", {"good"}, "use", "dulcet evaluate"),
    ],
)
def test_the_next_step_names_what_is_lacking(tmp_path, study, grades, action, words):
    source, targets = load(planted(tmp_path, *STUDIES[study]))
    run = run_training(Learner(RECIPES["default"], 1, 0), source, targets, folds=3)
    results, held = run.results, run.held_out
    verdict = judge(results.likability, results.reliability)
    step = next_step(results.likability, results.reliability, results.learning_curve)
    assert (verdict.grade in grades, step.action) == (True, action)
    assert words in step.text

    rated, scored = (np.subtract.outer(each, each) for each in (held.labels, held.likability))
    assert verdict.right == pytest.approx(100 * (rated * scored > 0)[rated != 0].mean(), abs=1)
    opening = " ".join(as_text(results).split("\n\n")[0].split())
    assert opening.startswith(verdict.headline) and opening.endswith(step.text)
    assert f"as your panel does {verdict.right} times in 100; a coin gets 50" in opening
