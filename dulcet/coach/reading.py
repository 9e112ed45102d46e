"""A take against its script: words a minute, and the pace and pauses on the words."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from dulcet.coach.take import Reading, Word
from dulcet.features.aligned.script import ScriptWord, read_script
from dulcet.features.aligned.search import TimedWord, align
from dulcet.features.kernels import Float32s

# Between what the right words score in a poor recording and what wrong words score in any.
_LEAST_SCORE = -72.0
_LEAST_SHARE_OF_WORDS, _LEAST_SHARE_OF_SPEECH = 0.7, 0.6
_SHORTEST_PAUSE_SECONDS = 0.2
# A word's pace is taken with this many on each side, since short words are always quick.
_NEIGHBOURS = 2
_NOTABLE_PACE_RATIO = 1.25


def follow_script(samples: Float32s, text: str, speech_seconds: float) -> Reading:
    """Align `samples`, which hold `speech_seconds` of speech, to the script `text`."""
    script = read_script(text)
    alignment = align(samples, script)
    found, score = alignment.words, round(alignment.score, 1)
    guessed = list(dict.fromkeys(word.text for word in script if word.guessed))
    words = [Word(word.text) for word in script]
    if (
        alignment.score < _LEAST_SCORE
        or len(found) < _LEAST_SHARE_OF_WORDS * len(script)
        or sum(word.end - word.start for word in found) < _LEAST_SHARE_OF_SPEECH * speech_seconds
    ):
        return Reading(False, score, None, words, guessed)
    next_starts = [*(word.start for word in found[1:]), found[-1].end]
    for word, next_start, pace in zip(found, next_starts, _paces(found, script), strict=True):
        gap = round(next_start - word.end, 2)
        pause = gap if gap >= _SHORTEST_PAUSE_SECONDS else 0.0
        words[word.index] = Word(script[word.index].text, word.start, word.end, pause, pace)
    return Reading(True, score, round(60 * len(found) / alignment.seconds, 1), words, guessed)


def _paces(
    found: Sequence[TimedWord], script: Sequence[ScriptWord]
) -> list[Literal["faster", "slower"] | None]:
    sounds = [len(script[word.index].pronunciations[0].split()) for word in found]
    seconds = [word.end - word.start for word in found]
    window = np.ones(2 * _NEIGHBOURS + 1)
    local = np.convolve(sounds, window) / np.convolve(seconds, window)
    ratios = local[_NEIGHBOURS:-_NEIGHBOURS] / (sum(sounds) / sum(seconds))
    return [
        "faster" if r > _NOTABLE_PACE_RATIO else "slower" if r < 1 / _NOTABLE_PACE_RATIO else None
        for r in ratios
    ]
