"""Eyben et al.'s networks: one sigmoid hidden layer, stopped early on a development split."""

from functools import partial

import numpy as np
from sklearn.neural_network import MLPRegressor

from dulcet.training.arrays import Float64s
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.metrics import cc
from dulcet.training.recipes.parts import Candidate, Fit, Head, Recipe, Scaling

HIDDEN_SIZES = (5, 10, 20, 40, 80, 120, 160)
STARTS = 5
INITIAL_RANGE = 0.1
PATIENCE = 10
# The paper gives none of these.
_DEVELOPMENT_FOLDS = 4
_LEARNING_RATE = 0.01
_BATCH = 64
_MAX_EPOCHS = 200


def learn(corpus: Corpus, seed: int) -> Fit:
    """Train five networks of each size, and choose the size on the development speakers."""
    trainer = _Trainer(corpus, seed)
    candidates = {}
    for size in HIDDEN_SIZES:
        head = trainer.head(size)
        tuning = np.where(trainer.development, corpus.scores(head), np.nan)
        candidates[str(size)] = Candidate(head, partial(_refit, size, seed), tuning)
    chosen = max(candidates, key=lambda size: cc(corpus.target, candidates[size].tuning))
    return Fit(corpus, candidates, chosen)


def _refit(size: int, seed: int, corpus: Corpus) -> Head:
    return _Trainer(corpus, seed).head(size)


class _Trainer:
    """Gradient descent moves the input weights only within the span of the utterances.

    Training in a basis of that span gives the same networks, and with 6,373 features it is
    several times quicker.
    """

    def __init__(self, corpus: Corpus, seed: int) -> None:
        rows = corpus.clean
        self.development = corpus.folds(_DEVELOPMENT_FOLDS, seed)[0]
        self._seed, self._centre = seed, float(corpus.target.mean())
        self._spread = float(corpus.target.std()) or 1.0
        held = self.development[rows.voice]
        self._scaling = Scaling.standard(rows.features[~held])
        inputs = self._scaling(rows.features).astype(np.float32)
        targets = ((corpus.target - self._centre) / self._spread)[rows.voice].astype(np.float32)
        self._basis = np.linalg.qr(inputs.T).Q
        inputs = inputs @ self._basis
        self._training = inputs[~held], targets[~held]
        self._checking = inputs[held], targets[held]

    def head(self, size: int) -> Head:
        """The mean of `STARTS` networks of one size."""
        networks = tuple(self._network(size, start) for start in range(STARTS))
        return Head(self._scaling, networks, self._spread / STARTS, self._centre)

    def _network(self, size: int, start: int) -> MLPRegressor:
        random = np.random.default_rng([self._seed, size, start])
        first, hidden_bias, second, bias = (
            random.uniform(-INITIAL_RANGE, INITIAL_RANGE, shape).astype(np.float32)
            for shape in [(len(self._basis), size), (size,), (size, 1), (1,)]
        )
        inputs, targets = self._training
        network = MLPRegressor(
            hidden_layer_sizes=(size,),
            activation="logistic",
            solver="sgd",
            alpha=0,
            momentum=0,
            learning_rate_init=_LEARNING_RATE,
            batch_size=min(_BATCH, len(inputs)),
            random_state=np.random.RandomState(random.integers(2**32)),
        )
        # The first call only allocates: scikit-learn has no other way to take initial weights.
        network.partial_fit(inputs, targets)
        in_span = self._basis.T @ first
        network.coefs_, network.intercepts_ = [in_span.copy(), second], [hidden_bias, bias]
        best = self._descend(network)
        network.coefs_ = [first + self._basis @ (best[0] - in_span), best[1]]
        network.intercepts_, network.n_features_in_ = best[2:], len(first)
        return network

    def _descend(self, network: MLPRegressor) -> list[Float64s]:
        """The weights with the least squared error on the development speakers."""
        inputs, targets = self._checking
        best, least, best_epoch = [], np.inf, 0
        for epoch in range(_MAX_EPOCHS):
            network.partial_fit(*self._training)
            error = np.mean((network.predict(inputs) - targets) ** 2)
            if error < least:
                best = [weights.copy() for weights in network.coefs_ + network.intercepts_]
                least, best_epoch = error, epoch
            elif epoch - best_epoch >= PATIENCE:
                break
        return best


RECIPE = Recipe(
    "eyben",
    "Eyben et al.: networks with one sigmoid hidden layer, five starts each, stopped early",
    "compare",
    learn,
    None,
)
