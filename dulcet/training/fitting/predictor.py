"""One run of a recipe, from raw judgements to a predictor, on the given voices alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from dulcet.errors import TableError
from dulcet.models.card import LIKABILITY
from dulcet.training.arrays import Float64s
from dulcet.training.fitting.corpus import Corpus, Features
from dulcet.training.fitting.responses import Responses
from dulcet.training.merit import MeritSpace
from dulcet.training.recipes.parts import Fit, Head, Recipe

# A recipe's own cross-validation must be left something to train on.
MIN_SPEAKERS_TO_LEARN = 4


@dataclass(frozen=True, eq=False)
class Predictor:
    """Maps features to likability (column 0) and merits (the rest): heads × `mixing` + `offset`."""

    heads: tuple[Head, ...]
    mixing: Float64s
    offset: Float64s

    def __call__(self, features: Features) -> Float64s:
        return np.column_stack([head(features) for head in self.heads]) @ self.mixing + self.offset


@dataclass(frozen=True, eq=False)
class Fitted:
    """A predictor, what was learnt of each target on the way, any merit space and any traits."""

    predictor: Predictor
    fits: Mapping[str, Fit]
    space: MeritSpace | None
    traits: Mapping[str, Fit]

    @property
    def consensus(self) -> Float64s:
        """The average listener's direction."""
        return self.space.consensus if self.space else np.ones(1)

    def directions(self, listeners: tuple[str, ...]) -> Float64s:
        """A direction for each of `listeners`."""
        return self.space.directions_of(listeners) if self.space else np.ones((len(listeners), 1))


@dataclass(frozen=True)
class Learner:
    """A recipe with its settings. `dims` fixes the dimensions of the merit space."""

    recipe: Recipe
    dims: int | None = None
    seed: int = 0

    def fit(self, corpus: Corpus, responses: Responses) -> Fitted:
        """Build labels and merits from what was said of `corpus`'s voices, and learn them.

        Raises:
            TableError: Too few of its speakers were judged.
        """
        responses = responses.only(corpus.voices)
        labels = responses.likability(corpus.voices)
        fits = {LIKABILITY: self.learn(corpus, labels, LIKABILITY)}
        fit_space: Callable[..., MeritSpace] | None = self.recipe.fit_space
        if fit_space is None or not responses.has_preferences:
            space, spread = None, np.nanstd(labels) or 1
            mixing, offset = (
                np.array([[1, 1 / spread]]),
                np.array([0, -np.nanmean(labels) / spread]),
            )
        else:
            space = fit_space(responses.judgements, self.dims, self.seed)
            merits, axes = responses.merits(space, corpus.voices), self._axes(space.dims)
            fits |= {name: self.learn(corpus, merits @ axis, name) for name, axis in axes.items()}
            mixing, offset = np.eye(1 + space.dims), np.zeros(1 + space.dims)
            mixing[1:, 1:] = np.linalg.inv(np.column_stack(list(axes.values())))
        heads = tuple(fit.best.head for fit in fits.values())
        traits = {
            name: self.learn(corpus, responses.trait(name, corpus.voices), name, is_trait=True)
            for name in responses.traits
        }
        return Fitted(Predictor(heads, mixing, offset), fits, space, traits)

    def learn(self, corpus: Corpus, target: Float64s, name: str, *, is_trait: bool = False) -> Fit:
        """Fit one target, which is NaN for a voice without a label."""
        labelled = corpus.labelled(target)
        if labelled.speaker_count < MIN_SPEAKERS_TO_LEARN:
            raise TableError(
                f"too few speakers: with some held out, {labelled.speaker_count} have judgements "
                f"to learn {name} from, and at least {MIN_SPEAKERS_TO_LEARN} are needed"
            )
        learn = (is_trait and self.recipe.learn_trait) or self.recipe.learn
        return learn(labelled, self.seed)

    def _axes(self, dims: int) -> dict[str, Float64s]:
        if dims == 2 and self.recipe.plane:
            return {name: np.array(axis, np.float64) for name, axis in self.recipe.plane.items()}
        return {f"merit {index}": axis for index, axis in enumerate(np.eye(dims), 1)}
