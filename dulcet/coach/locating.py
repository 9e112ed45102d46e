"""Where in a take to listen for a fault."""

from functools import cached_property

import numpy as np

from dulcet.coach.contours import Contours
from dulcet.coach.measures import MEASURES, Fault
from dulcet.coach.measuring import ENOUGH_SPEECH_SECONDS, Span, Values, measure
from dulcet.coach.reference import reference
from dulcet.features.frames import FRAME_RATE
from dulcet.features.kernels import Float32s
from dulcet.stream.takes import TAKE_RATE

_STRETCH_FRAMES, _STEP_FRAMES = 300, 150
_AROUND_SECONDS = 1.0
_NEAR_PEAK = 0.85


class Locator:
    """Finds the few seconds in which a fault is at its worst."""

    def __init__(self, samples: Float32s, contours: Contours, pauses: list[Span]) -> None:
        self._samples, self._contours, self._pauses = samples, contours, pauses
        self._seconds = len(samples) / TAKE_RATE

    def __call__(self, name: str, fault: Fault) -> Span:
        cue = MEASURES[name].cue
        if cue in ("pauses", "noise") and self._pauses:
            return self._around(*max(self._pauses, key=lambda pause: pause[1] - pause[0]))
        if cue == "clipping":
            second = self._most_clipped_second()
            return self._around(second, second + 1)
        readings = [(values[name], span) for span, values in self._stretches if name in values]
        worst = max if fault is MEASURES[name].high else min
        return worst(readings)[1] if readings else (0.0, self._seconds)

    def _around(self, start: float, end: float) -> Span:
        return max(start - _AROUND_SECONDS, 0.0), min(end + _AROUND_SECONDS, self._seconds)

    def _most_clipped_second(self) -> int:
        sizes = np.abs(self._samples)
        near_peak = np.flatnonzero(sizes >= _NEAR_PEAK * sizes.max())
        return int(np.bincount(near_peak // TAKE_RATE).argmax())

    @cached_property
    def _stretches(self) -> list[tuple[Span, Values]]:
        """Overlapping stretches that each hold the same amount of speech, measured."""
        if self._contours.speech_seconds < ENOUGH_SPEECH_SECONDS:
            return []
        spoken = np.flatnonzero(self._contours.speech).tolist()
        stretches = []
        for first in range(0, max(len(spoken) - _STRETCH_FRAMES + _STEP_FRAMES, 1), _STEP_FRAMES):
            start, stop = spoken[first], spoken[min(first + _STRETCH_FRAMES, len(spoken)) - 1]
            values = measure(self._contours.between(start, stop), reference().estimators, [])
            stretches.append(((start / FRAME_RATE, stop / FRAME_RATE), values))
        return stretches
