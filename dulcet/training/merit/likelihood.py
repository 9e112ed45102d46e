"""Obuchi's log likelihood (equation 4) and its gradients (equations 6 to 8)."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from dulcet.training.arrays import Float64s
from dulcet.training.merit.judgements import Judgements
from dulcet.training.merit.links import Link, log_probability

_CHUNK = 8192  # pairs whose intermediate arrays stay in the processor's cache


class Likelihood:
    """The pairs, laid out so that each listener's view of a voice is computed only once."""

    def __init__(self, judgements: Judgements, link: Link) -> None:
        judgements.require_preferences()
        pairs = judgements.pairs
        self.link = link
        self.shape = len(judgements.voices), len(judgements.listeners)
        # Cells are ordered by listener, so that neighbouring pairs touch neighbouring memory.
        sides = (
            np.column_stack([pairs.winner, pairs.loser]) + self.shape[0] * pairs.listener[:, None]
        )
        cells, cell = np.unique(sides, return_inverse=True)
        # One row a pair: +1 at the winner's cell and −1 at the loser's.
        signs = np.tile([1.0, -1.0], len(pairs))
        row_starts = np.arange(0, cell.size + 1, 2, dtype=np.int32)
        self._contrasts = csr_array((signs, cell.ravel().astype(np.int32), row_starts))
        self._spread = self._contrasts.T
        self._listener, self._voice = np.divmod(cells, self.shape[0])
        self._column_starts = np.searchsorted(self._listener, np.arange(self.shape[1] + 1))
        self._weight = pairs.weight

    def evaluate(self, merits: Float64s, directions: Float64s) -> tuple[float, csc_array]:
        """The log likelihood, and its slope in each attractiveness as (voices, listeners).

        The gradient is `slopes @ directions` for merits, `slopes.T @ merits` for directions.
        """
        voices, listeners = merits.take(self._voice, 0), directions.take(self._listener, 0)
        by_pair = self._contrasts @ np.einsum("cd,cd->c", voices, listeners)
        total = 0.0
        for start in range(0, len(by_pair), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            logs, slopes = log_probability(self.link, by_pair[chunk])
            total += float(self._weight[chunk] @ logs)
            by_pair[chunk] = self._weight[chunk] * slopes
        return total, self._matrix(self._spread @ by_pair)

    def exposure(self) -> csc_array:
        """The weight of the pairs in which each listener judged each voice."""
        return self._matrix(abs(self._spread) @ self._weight)

    def _matrix(self, by_cell: Float64s) -> csc_array:
        return csc_array((by_cell, self._voice, self._column_starts), shape=self.shape)
