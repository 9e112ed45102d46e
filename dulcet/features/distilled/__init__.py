"""The `distilled` set: a small causal network's estimate of what WavLM hears in a voice."""

from functools import cached_property
from pathlib import Path

import numpy as np

from dulcet.features.band import Band
from dulcet.features.distilled import spectra
from dulcet.features.distilled.network import Network
from dulcet.features.feature_set import FeatureSet, Meter, Speech
from dulcet.features.kernels import Float32s

NETWORK_FILE = Path(__file__).with_name("network.onnx")
VOICE_HEAD = "voice"
NAMES = tuple(f"distilled{unit}.mean" for unit in range(192))
# A call costs as much as a dozen steps, so they wait for a group. `measure` runs what is left.
_GROUP_FRAMES = 16 * spectra.STEP_FRAMES


class DistilledSet(FeatureSet):
    """The package's network, or another from `dulcet distil`."""

    name, version = "distilled", "1"
    licence = (
        "The distilled features imitate the WavLM encoder of Meta's Audiobox Aesthetics (Tjandra "
        "et al. 2025), whose weights are under CC BY 4.0: credit it when you share this model."
    )

    def __init__(self, file: Path = NETWORK_FILE) -> None:
        self._file = file

    @cached_property
    def network(self) -> Network:
        return Network(self._file.read_bytes())

    def names(self) -> tuple[str, ...]:
        return NAMES

    def load(self) -> None:
        _ = self.network

    def meter(self, band: Band) -> "DistilledMeter":
        return DistilledMeter(self.network)


class DistilledMeter(Meter):
    """Averages the voice head over one utterance, a group of steps at a time."""

    def __init__(self, network: Network) -> None:
        self._network, self._state = network, network.new_state()
        self._level = spectra.new_level()
        self._waiting = np.empty((0, spectra.BINS), np.float32)
        self._total, self._steps = np.zeros(len(NAMES)), 0

    def push_spectra(self, powers: Float32s) -> None:
        self._waiting = np.concatenate((self._waiting, powers)) if len(self._waiting) else powers
        if len(self._waiting) >= _GROUP_FRAMES:
            self._run()

    def measure(self, speech: Speech) -> Float32s:
        if len(self._waiting) >= spectra.STEP_FRAMES:
            self._run()
        return np.asarray(self._total / self._steps, np.float32)

    def _run(self) -> None:
        steps = spectra.levelled_steps(self._waiting, self._level)
        self._waiting = self._waiting[len(steps) * spectra.STEP_FRAMES :].copy()
        rows, self._state = self._network.run(VOICE_HEAD, steps, self._state)
        # In 64 bits these sums lose nothing, and so do not depend on the grouping.
        self._total += rows.sum(axis=0, dtype=np.float64)
        self._steps += len(steps)
