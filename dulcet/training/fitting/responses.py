"""Everything that listeners said, and the labels that follow from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dulcet.errors import TableError
from dulcet.models.card import ATTRACTIVENESS, LIKABILITY, MERIT
from dulcet.training.analysis import Reliability, label_reliability
from dulcet.training.arrays import Float64s, deviations_by
from dulcet.training.labels import Method, Panel
from dulcet.training.merit import Judgements, MeritSpace, fit_merit
from dulcet.training.tables import Ratings, Voices, read_comparisons, read_ratings
from dulcet.training.tables.ids import encode


@dataclass(frozen=True)
class Labelling:
    """How ratings become labels. `within` names a column of the voices, or is "none"."""

    method: Method = "ewe"
    standardise: bool = True
    within: str | None = None


@dataclass(frozen=True, eq=False)
class Responses:
    """Ratings, comparisons or both.

    Attributes:
        ratings: The source of likability. Without any, it is the consensus merit.
        quality: What `ratings` rate.
        judgements: The source of the merit space.
        traits: Further ratings, by name, each of which becomes an output.
    """

    ratings: Ratings | None
    quality: str
    judgements: Judgements
    labelling: Labelling
    traits: Mapping[str, Ratings] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        voices: Voices,
        ratings: Path | None,
        comparisons: Path | None,
        labelling: Labelling,
        traits: Sequence[str] = (),
    ) -> "Responses":
        """Read either table or both. Raises `TableError`."""
        traits = _trait_names(traits, ratings)
        rated = read_ratings(ratings, voices.ids, extra=traits) if ratings else {}
        compared = read_comparisons(comparisons, voices.ids) if comparisons else None
        quality = next((name for name in rated if name not in traits), "")
        for name in filter(None, [quality, *traits]):
            if np.ptp(rated[name].value) == 0:
                raise TableError(f"{ratings}: all {len(rated[name])} {name} ratings are the same")
        # Likability ratings shape the merit space only when nothing speaks of attractiveness.
        paired = rated.get("attractiveness") or (None if compared else rated.get(quality))
        judgements = Judgements.of(paired, compared, voices.grouping(labelling.within))
        return cls(
            rated.get(quality), quality, judgements, labelling, {n: rated[n] for n in traits}
        )

    @property
    def groups(self) -> Mapping[str, str]:
        """Voice to the group within which it is judged."""
        return self.judgements.groups

    @property
    def voices(self) -> set[str]:
        """Every voice that was judged."""
        return {*self.judgements.voices, *self.labelled_voices}

    @property
    def labelled_voices(self) -> tuple[str, ...]:
        """The voices that get a likability label."""
        return self.judgements.voices if self.ratings is None else self.ratings.voices

    @property
    def has_preferences(self) -> bool:
        """Whether there is anything to fit a merit space to."""
        return not self.judgements.pairs.tied.all()

    def only(self, voices: Collection[str]) -> "Responses":
        """What was said of these voices alone."""
        ratings = None if self.ratings is None else self.ratings.only(voices)
        traits = {name: each.only(voices) for name, each in self.traits.items()}
        return replace(
            self, ratings=ratings, judgements=self.judgements.only(voices), traits=traits
        )

    def trait(
        self, name: str, voices: Sequence[str], learnt_from: "Responses | None" = None
    ) -> Float64s:
        """Each voice's label for a trait, or NaN. It is made as likability's is."""
        known = learnt_from or self
        if not (len(self.traits[name]) and len(known.traits[name])):
            return np.full(len(voices), np.nan)
        rated, known = (replace(each, ratings=each.traits[name]) for each in (self, known))
        return rated.likability(voices, known)

    def likability(self, voices: Sequence[str], learnt_from: "Responses | None" = None) -> Float64s:
        """Each voice's label, or NaN. Listeners' scales and weights come from `learnt_from`."""
        if self.ratings is None:
            return self.attractiveness(voices)
        panel = Panel.fit(
            (learnt_from or self).ratings or self.ratings,
            self.labelling.method,
            standardise=self.labelling.standardise,
            groups=self.groups,
        )
        labels = panel.labels(self.ratings)
        return np.array([labels.get(voice, np.nan) for voice in voices])

    def attractiveness(self, voices: Sequence[str]) -> Float64s:
        """Each voice's one-dimensional merit in standard deviations, or NaN."""
        if not self.has_preferences:
            return np.full(len(voices), np.nan)
        return self.merits(fit_merit(self.judgements), voices)[:, 0]

    def merits(self, space: MeritSpace, voices: Sequence[str]) -> Float64s:
        """Each voice's merits, or NaN: centred within groups, with a consensus of SD 1."""
        names, group = encode([self.groups.get(voice, "") for voice in space.voices])
        centred = np.column_stack(
            [deviations_by(group, axis, len(names)) for axis in space.merits.T]
        )
        centred /= (centred @ space.consensus).std() or 1
        known = dict(zip(space.voices, centred, strict=True))
        return np.array([known.get(voice, np.full(space.dims, np.nan)) for voice in voices])

    def reliability(self) -> Reliability | None:
        """The reliability of the likability labels, where ratings can show it."""
        if self.ratings is None:
            return None
        standardise = self.labelling.standardise
        return label_reliability(self.ratings, standardise=standardise, groups=self.groups)

    def describe(self) -> str:
        """What the labels are and what their units mean, for a card."""
        if self.ratings is None:
            return (
                f"Nobody rated likability. It is the consensus merit of "
                f"{len(self.judgements.comparisons)} paired comparisons by "
                f"{len(self.judgements.listeners)} listeners, in standard deviations."
            )
        ratings, labelling = self.ratings, self.labelling
        mean = "evaluator-weighted mean" if labelling.method == "ewe" else "mean"
        text = "" if self.quality == "likability" else "Nobody rated likability. "
        text += (
            f"Likability is the {mean} of {len(ratings)} {self.quality} ratings by "
            f"{len(ratings.listeners)} listeners, in the units of their scale "
            f"({ratings.value.min():g} to {ratings.value.max():g})."
        )
        if labelling.standardise:
            within = f" within each {labelling.within or 'sex'}" if self.groups else ""
            text += f" Each listener was first standardised{within}."
        return text


def _trait_names(columns: Sequence[str], ratings: Path | None) -> list[str]:
    names = list(dict.fromkeys(column.strip().casefold() for column in columns))
    for name in names:
        if ratings is None:
            raise TableError(f"the trait {name!r} needs a table of ratings (--ratings)")
        if name in (LIKABILITY, ATTRACTIVENESS, MERIT):
            raise TableError(f"{name!r} is one of a model's own outputs, and cannot be a trait")
    return names
