"""Lets a rebuilt model take over the profiles that were made for the one it replaces."""

import numpy as np

from dulcet.errors import ModelError
from dulcet.features.cues import Cues
from dulcet.models.card import MERIT
from dulcet.models.model import Model
from dulcet.models.profile import voice_vector
from dulcet.training.arrays import Float64s
from dulcet.training.fitting.sources import Source
from dulcet.training.tables.ids import positions


def predecessors(
    new: Model, old: Model, source: Source
) -> dict[str, tuple[tuple[float, ...], ...]]:
    """The `Card.predecessors` of `new`: `old`, and those that `old` had taken over from.

    The map between the two models' voice vectors is a regression over the reference voices.

    Raises:
        ModelError: The models are too unlike for that.
    """
    if (
        old.card.plan.band != new.card.plan.band
        or old.card.outputs[MERIT] != new.card.outputs[MERIT]
    ):
        raise ModelError(f"{old.folder}: has another band or merit space than its replacement")
    ours, theirs = (_voice_vectors(model, source) for model in (new, old))
    to_old = np.linalg.lstsq(ours, theirs)[0].T
    maps = {old.card.network_sha256: to_old}
    maps |= {name: np.array(each) @ to_old for name, each in old.card.predecessors.items()}
    maps.pop(new.card.network_sha256, None)
    return {name: tuple(map(tuple, (m.round(6) + 0.0).tolist())) for name, m in maps.items()}


def _voice_vectors(model: Model, source: Source) -> Float64s:
    """One for each reference voice, about their mean."""
    assert source.utterances is not None
    card = model.card
    columns = positions(card.plan.names, source.plan.names)
    if (columns < 0).any():
        raise ModelError(f"{model.folder}: uses features that its replacement does not")
    rows = source.corpus.clean
    merits = model.predict(np.ascontiguousarray(rows.features[:, columns]))[MERIT]
    cues = (Cues(*row) for row in source.utterances.cues)
    vectors = np.array([voice_vector(card, *each) for each in zip(merits, cues, strict=True)])
    means = rows.means(vectors, len(source.corpus))
    return np.asarray(means - means.mean(axis=0))
