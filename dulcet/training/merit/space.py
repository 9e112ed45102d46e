"""A fitted merit space."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space, orthogonal_procrustes

from dulcet.training.arrays import Float64s
from dulcet.training.merit.judgements import Judgements
from dulcet.training.merit.links import Link
from dulcet.training.metrics import PairCounts
from dulcet.training.tables.ids import positions


@dataclass(frozen=True, eq=False)
class MeritSpace:
    """Voice `i` attracts listener `k` by `merits[i] @ directions[k]` (Obuchi's equation 5).

    Attributes:
        merits: Shaped (voices, dims).
        directions: Unit vectors, shaped (listeners, dims).
    """

    voices: tuple[str, ...]
    listeners: tuple[str, ...]
    merits: Float64s
    directions: Float64s
    link: Link

    @property
    def dims(self) -> int:
        """The number of dimensions."""
        return int(self.merits.shape[1])

    @property
    def consensus(self) -> Float64s:
        """The unit direction of the average listener: axis 0 in a canonical space."""
        mean: Float64s = self.directions.mean(axis=0)
        length = float(np.linalg.norm(mean))
        return mean / length if length > 1e-9 else np.eye(self.dims)[0]

    @property
    def attractiveness(self) -> Float64s:
        """Each voice's attractiveness to the consensus listener."""
        return self.merits @ self.consensus

    def merits_of(self, voices: Iterable[str]) -> Float64s:
        """A row of merits for each of `voices`; one that was not judged gets the average."""
        return np.vstack([self.merits, self.merits.mean(axis=0)])[positions(voices, self.voices)]

    def directions_of(self, listeners: Iterable[str]) -> Float64s:
        """A direction for each of `listeners`; a new one gets the consensus."""
        return np.vstack([self.directions, self.consensus])[positions(listeners, self.listeners)]

    def margins(self, judgements: Judgements) -> Float64s:
        """For each of `judgements.pairs`, how far its listener should favour the winner."""
        pairs, merits = judgements.pairs, self.merits_of(judgements.voices)
        directions = self.directions_of(judgements.listeners)[pairs.listener]
        margins: Float64s = np.einsum(
            "pd,pd->p", merits[pairs.winner] - merits[pairs.loser], directions
        )
        return margins

    def score(self, judgements: Judgements) -> PairCounts:
        """How many of the judged pairs this space orders rightly. Equal ratings are left out.

        To score predicted merits, use `dataclasses.replace(space, voices=..., merits=...)`.
        """
        return PairCounts.of(self.margins(judgements)[~judgements.pairs.tied])

    def canonical(self) -> "MeritSpace":
        """The same space, turned so that axis 0 is the consensus.

        The other axes follow by how much listeners differ along them. Each points the way
        of the first listener who clearly leans along it.
        """
        if self.dims == 1:
            return self
        rest = null_space(self.consensus[None])
        leanings = self.directions @ rest
        rest = rest @ np.linalg.eigh(leanings.T @ leanings).eigenvectors[:, ::-1]
        for axis in rest.T:
            leaning = self.directions @ axis
            if leaning[np.argmax(np.abs(leaning) >= np.abs(leaning).max() / 2)] < 0:
                axis *= -1
        return self._turned(np.column_stack([self.consensus, rest]))

    def aligned_to(self, reference: "MeritSpace") -> "MeritSpace":
        """Turn a canonical space about axis 0 until its listeners best match `reference`'s."""
        rotation = np.eye(self.dims)
        if self.dims > 1:
            target = reference.directions_of(self.listeners)
            rotation[1:, 1:], _ = orthogonal_procrustes(self.directions[:, 1:], target[:, 1:])
        return self._turned(rotation)

    def _turned(self, rotation: Float64s) -> "MeritSpace":
        return replace(self, merits=self.merits @ rotation, directions=self.directions @ rotation)
