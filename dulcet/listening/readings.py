"""What a model makes of each voice in a table, utterance by utterance."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from dulcet.features.cues import Cues
from dulcet.models.card import MERIT
from dulcet.models.model import Model
from dulcet.models.profile import voice_vector
from dulcet.training.arrays import Float64s
from dulcet.training.conditions import CLEAN
from dulcet.training.extraction import extract
from dulcet.training.tables import Voices


@dataclass(frozen=True, eq=False)
class Readings:
    """One voice's utterances: a `voice_vector` and the seconds of speech for each."""

    vectors: Float64s
    seconds: Float64s

    @property
    def mean(self) -> Float64s:
        """The voice as a whole, weighted as a stream's summary is."""
        return self.seconds @ self.vectors / float(self.seconds.sum())


def take_readings(
    model: Model, voices: Voices, only: Collection[str] | None = None
) -> dict[str, Readings]:
    """The readings of each voice that has scorable speech. It raises and warns as `extract`."""
    utterances = extract(voices, model.card.plan, only=only)[CLEAN]
    merits = model.predict(utterances.features)[MERIT]
    cues = (Cues(*row) for row in utterances.cues)
    vectors = np.array([voice_vector(model.card, *each) for each in zip(merits, cues, strict=True)])
    rows = defaultdict(list)
    for row, voice in enumerate(utterances.row_voices):
        rows[voice].append(row)
    return {voice: Readings(vectors[own], utterances.seconds[own]) for voice, own in rows.items()}
