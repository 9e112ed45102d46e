"""Voiceprints, and how to compare them. They identify people: never store, log or send one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dulcet.features.band import Band
from dulcet.features.kernels import Float32s
from dulcet.stream.voice_space import FRAME_RATE, CepstrumAnalyser, VoiceSpace

_Key = TypeVar("_Key")

# A logistic fit to pairs of voiceprints of speakers whom the space had not heard.
_HALF_RELIABLE_SECONDS, _EVEN_COSINE, _SLOPE, _SLOPE_EXPONENT = 1.3, 0.43, 22.0, 0.65
_SHORTEST_PART_SECONDS, _REPLY_PIECES = 0.9, 4
# The evidence at which a voice counts as present in another call, and as clearly the better match.
_RECURS, _CLEARLY_BETTER = 3.0, 2.0
_LEAST_SHARE_OF_CALLS = 0.5
# A second voice that is in this share of as many calls as the first makes the name unclear.
_RUNNER_UP_SHARE = 0.75


@dataclass(frozen=True, eq=False, repr=False)
class Voiceprint:
    """The sum of utterances' directions, each as long as its seconds of sound."""

    total: Float32s
    seconds: float

    def __add__(self, other: "Voiceprint") -> "Voiceprint":
        return Voiceprint(self.total + other.total, self.seconds + other.seconds)

    def evidence(self, other: "Voiceprint") -> float:
        """The log of how much likelier the two are if one person spoke both than if two did."""
        lengths = math.sqrt(self.total.dot(self.total) * other.total.dot(other.total))
        cosine = float(self.total.dot(other.total)) / max(lengths, 1e-12)
        return _evidence(cosine, self.seconds, other.seconds)


@dataclass(frozen=True, repr=False)
class UtteranceVoice:
    """An utterance's voiceprint and, if it is long enough, those of its two least alike parts."""

    whole: Voiceprint
    parts: tuple[Voiceprint, Voiceprint] | None = None


class VoiceAnalyser:
    """Makes one utterance's voiceprints, doing most of the work as its samples arrive."""

    def __init__(self, space: VoiceSpace, band: Band) -> None:
        self._space, self._cepstra = space, CepstrumAnalyser(band)
        self._pieces: list[Float32s] = []
        self._voice: UtteranceVoice | None = None

    def push(self, samples: Float32s) -> None:
        """Take the next band-limited samples."""
        self._pieces += map(self._space.totals, self._cepstra.push(samples))
        self._voice = None

    def measure(self) -> UtteranceVoice:
        """The result so far. More audio may follow."""
        if self._voice is None:
            last = self._space.totals(self._cepstra.remainder())
            self._voice = utterance_voice(self._space, np.array([*self._pieces, last]))
        return self._voice


def utterance_voice(space: VoiceSpace, pieces: Float32s) -> UtteranceVoice:
    """The voiceprints of an utterance, from the `VoiceSpace.totals` of each of its pieces."""
    # A part is a beginning, for a change of turn, or a stretch in the middle, for a short reply.
    before = np.add.accumulate(pieces)
    whole, middles = before[-1:], before[_REPLY_PIECES + 1 : -2 : 2]
    parts = np.concatenate([before[:-1], middles - before[1::2][: len(middles)]])
    frames = parts[:, -1, -1]
    parts = parts[
        np.minimum(frames, whole[0, -1, -1] - frames) >= _SHORTEST_PART_SECONDS * FRAME_RATE
    ]
    totals = np.concatenate([parts, whole - parts, whole])
    directions, seconds = space.directions(totals), (totals[:, -1, -1] / FRAME_RATE).tolist()

    def voiceprint(row: int) -> Voiceprint:
        return Voiceprint(directions[row] * seconds[row], seconds[row])

    if not (count := len(parts)):
        return UtteranceVoice(voiceprint(-1))
    cosines = np.vecdot(directions[:count], directions[count:-1]).tolist()
    worst = min(range(count), key=lambda n: _evidence(cosines[n], seconds[n], seconds[count + n]))
    return UtteranceVoice(voiceprint(-1), (voiceprint(worst), voiceprint(count + worst)))


def _evidence(cosine: float, seconds: float, other_seconds: float) -> float:
    # Short stretches agree less even within one voice, and prove less either way.
    padded = (seconds + _HALF_RELIABLE_SECONDS) * (other_seconds + _HALF_RELIABLE_SECONDS)
    reliability = math.sqrt(seconds * other_seconds / padded)
    return _SLOPE * math.pow(reliability, _SLOPE_EXPONENT) * (cosine - _EVEN_COSINE * reliability)


def recurring_voice(calls: Sequence[Mapping[_Key, Voiceprint]]) -> list[_Key | None]:
    """In each of one speaker's calls, the talker whose voice runs through them.

    It is None for a call that lacks the voice or has two like it. It is None for every call unless
    one voice, and only one, is in most of them and in at least two.
    """
    found = _commonest_voice(calls)
    count = sum(key is not None for key in found)
    others = [
        {key: voice for key, voice in call.items() if key != own}
        for call, own in zip(calls, found, strict=True)
        if own is not None
    ]
    runner_up_count = sum(key is not None for key in _commonest_voice(others))
    is_common = count >= 2 and count > _LEAST_SHARE_OF_CALLS * sum(map(bool, calls))
    return (
        found if is_common and runner_up_count < _RUNNER_UP_SHARE * count else [None] * len(calls)
    )


def _commonest_voice(calls: Sequence[Mapping[_Key, Voiceprint]]) -> list[_Key | None]:
    def support(seed: tuple[int, Voiceprint]) -> float:
        rest = (call for index, call in enumerate(calls) if call and index != seed[0])
        return sum(math.tanh(max(map(seed[1].evidence, call.values())) / 4) for call in rest)

    seeds = [(index, voice) for index, call in enumerate(calls) for voice in call.values()]
    if not seeds:
        return [None] * len(calls)
    seed = max(seeds, key=support)[1]
    members = [call[key] if (key := _match(call, seed)) is not None else None for call in calls]
    # Pooled over its calls, the voice is known better. No call may vouch for itself.
    found: list[_Key | None] = []
    for call, own in zip(calls, members, strict=True):
        rest = [voice for voice in members if voice is not None and voice is not own]
        found.append(_match(call, sum(rest[1:], rest[0]) if rest else seed))
    return found


def _match(call: Mapping[_Key, Voiceprint], voice: Voiceprint) -> _Key | None:
    evidence = {key: voice.evidence(each) for key, each in call.items()}
    best, second, *_ = *sorted(evidence.values(), reverse=True), -math.inf, -math.inf
    is_clear = best > _RECURS and best - second > _CLEARLY_BETTER
    return max(evidence, key=evidence.__getitem__) if is_clear else None
