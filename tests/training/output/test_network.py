from dataclasses import replace
from functools import partial

import numpy as np
import onnxruntime
import pytest

from dulcet.training.fitting.predictor import Learner
from dulcet.training.output.network import to_onnx
from dulcet.training.recipes import RECIPES, eyben, obuchi
from tests.training.studies import load, planted_study


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("recipe", "dims"), [("default", 2), ("eyben", None), ("obuchi", 2)])
def test_onnx_equals_the_fitted_model_for_every_candidate(tmp_path, monkeypatch, recipe, dims):
    monkeypatch.setattr(eyben, "HIDDEN_SIZES", (10,))
    monkeypatch.setattr(obuchi, "fit_obuchi", partial(obuchi.fit_obuchi, restarts=2))
    source, responses = load(planted_study(tmp_path, voices=20))
    corpus = source.corpus
    corpus.clean.features[:, 2] = 7  # a feature that never varied in training
    fitted = Learner(RECIPES[recipe], dims).fit(corpus, responses)
    noise = np.random.default_rng(0).normal(0, 0.02, corpus.clean.features.shape)
    features = (corpus.clean.features + noise).astype(np.float32)
    for candidate in fitted.fits["likability"].candidates.values():
        predictor = replace(fitted.predictor, heads=(candidate.head, *fitted.predictor.heads[1:]))
        network = onnxruntime.InferenceSession(to_onnx(predictor, features.shape[1]))
        outputs = np.hstack(network.run(["likability", "merit"], {"features": features}))
        assert outputs[:, 0].std() > 0
        np.testing.assert_allclose(outputs, predictor(features), rtol=0, atol=1e-4)
