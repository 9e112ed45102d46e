"""What the network makes of one utterance."""

import numpy as np

from dulcet.features.band import Band
from dulcet.features.kernels import Float32s, kernel
from dulcet.talkers import spectra
from dulcet.talkers.network import DIMENSIONS, HEAD, MUSIC, WEIGHT, network
from dulcet.talkers.spectra import STEP_BLOCKS

# A call of the network costs as much as 16 steps, but a flush waits for those not yet heard.
_BATCH_BLOCKS = 40 * STEP_BLOCKS
_PAUSE_POWER = 10 ** (-35 / 10)
# The network has heard no long pause, and would take one for music.
_PAUSE_MUSIC_ODDS = -6.0


class HeardUtterance:
    """Its rows do not depend on how the audio is cut."""

    def __init__(self, band: Band) -> None:
        self._basis, self._levels = spectra.basis(band), spectra.new_levels()
        self._state = network().new_state()
        self._waiting: list[Float32s] = []
        self._waiting_blocks = 0
        self._outputs: list[Float32s] = []
        self._powers: list[Float32s] = []

    def push(self, blocks: Float32s) -> None:
        """Take the next band-limited blocks, one a row. They are kept, not copied."""
        self._waiting.append(blocks)
        self._waiting_blocks += len(blocks)
        if self._waiting_blocks >= _BATCH_BLOCKS:
            self._catch_up()

    def rows(self) -> Float32s:
        """A row of the network's `COLUMNS` for each whole step, of which there must be one."""
        if self._waiting_blocks >= STEP_BLOCKS:
            self._catch_up()
        return _weighted(np.concatenate(self._outputs), np.concatenate(self._powers))

    def _catch_up(self) -> None:
        blocks = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting_blocks %= STEP_BLOCKS
        used = len(blocks) - self._waiting_blocks
        self._waiting = [blocks[used:].copy()]
        steps, powers = spectra.inputs(blocks.ravel(), *self._basis, self._levels)
        outputs, self._state = network().run(HEAD, steps, self._state)
        self._outputs.append(outputs)
        self._powers.append(powers)


@kernel
def _weighted(rows: Float32s, powers: Float32s) -> Float32s:
    """Turn the weights' log odds into weights, and multiply the shares by them, in place."""
    loudest = np.float32(0)
    for step in range(len(powers)):
        loudest = max(loudest, powers[step])
    for step in range(len(powers)):
        # The noise between words says nothing of who spoke them.
        is_heard = powers[step] >= _PAUSE_POWER * loudest
        weight = rows[step, WEIGHT] = np.float32(is_heard / (1 + np.exp(-rows[step, WEIGHT])))
        if not is_heard:
            rows[step, MUSIC] = _PAUSE_MUSIC_ODDS
        for index in range(DIMENSIONS):
            rows[step, index] *= weight
    return rows
