"""What a calibration has learnt, in words."""

from collections.abc import Iterator

import numpy as np

from dulcet.features.kernels import Float64s
from dulcet.listening.taste import Belief
from dulcet.models.profile import TASTE_CUES

# For each cue, the voices that a positive and a negative weight favour.
_VOICES = {
    "pitch": ("higher voices", "lower voices"),
    "pitch_range": ("livelier intonation", "more level intonation"),
    "pace": ("faster speech", "slower speech"),
    "brightness": ("brighter voices", "darker voices"),
}
_CONFIDENCE = ((0.95, "Almost certainly"), (0.8, "Probably"), (0.6, "Perhaps"))
_FEW_ANSWERS = 15
# With a personal taste this likely, a profile has moved noticeably from the consensus.
_HINT = 1 / 3


def describe(belief: Belief, answers: int) -> str:
    """Each taste that is more likely than not by a margin, with its probability."""
    counted = f"{answers} answer{'' if answers == 1 else 's'}"
    found = [
        f"{_confidence(chance)} {finding} ({_percent(chance)} sure)."
        for chance, finding in sorted(_findings(belief), reverse=True)
        if _confidence(chance)
    ]
    if found:
        return f"From {counted}: {' '.join(found)}"
    personal = 1 - belief.random - belief.follower.probability
    if personal > _HINT:
        return (
            f"From {counted}: signs of a personal taste ({_percent(personal)} sure), "
            "but not yet of what it is. More answers would tell."
        )
    if answers < _FEW_ANSWERS:
        reason = "too few to tell"
    elif belief.random > belief.follower.probability:
        reason = "no pattern in anything that this model measures"
    else:
        reason = "no clear difference from the average listener"
    return (
        f"From {counted}: {reason}, so the profile stays near the consensus "
        f"(a personal taste is {_percent(personal)} likely)."
    )


def _findings(belief: Belief) -> Iterator[tuple[float, str]]:
    axes = np.eye(len(belief.consensus))
    dims = len(axes) - len(TASTE_CUES)
    for index, cue in enumerate(TASTE_CUES):
        for sign, voices in zip((1, -1), _VOICES[cue], strict=True):
            yield _chance(belief, 1 + index, sign * axes[dims + index]), f"prefers {voices}"
    yield _chance(belief, 0, -belief.consensus), "prefers voices that the consensus dislikes"
    keen = _chance(belief, 0, belief.consensus) + belief.follower.probability
    # Following the consensus is assumed, so it is a finding only once the answers bear it out.
    yield (keen if keen > 0.9 else 0), "likes what the consensus likes"
    for axis in range(dims):
        aside = axes[axis] - belief.consensus * belief.consensus[axis]
        if aside @ aside > 0.5:
            for sign, side in ((1, "high"), (-1, "low")):
                finding = f"prefers voices {side} on the model's merit axis {axis + 1}"
                yield _chance(belief, 0, sign * aside), finding


def _chance(belief: Belief, trait: int, direction: Float64s) -> float:
    return sum(
        account.probability * account.chance_positive(direction)
        for account in belief.personal
        if account.traits[trait]
    )


def _confidence(chance: float) -> str:
    return next((word for least, word in _CONFIDENCE if chance >= least), "")


def _percent(chance: float) -> str:
    return f"{min(max(chance, 0.01), 0.99):.0%}"
