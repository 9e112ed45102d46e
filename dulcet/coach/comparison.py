"""What changed between takes by more than the noise, and which take to keep."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dulcet.coach.advice import find_faults
from dulcet.coach.measures import MEASURES, Fault
from dulcet.coach.reference import reference
from dulcet.coach.take import Take
from dulcet.models.uncertainty import Z_95

# Some fifteen things are compared at once, so each must clear more than the usual 95%.
_Z_CHANGE = 3.0


@dataclass(frozen=True)
class Change:
    """A difference from take `earlier` to take `later`, which count from 0."""

    earlier: int
    later: int
    measure: str
    before: float
    after: float
    text: str


@dataclass(frozen=True)
class Comparison:
    """`best` holds the takes that no other is clearly better than. If it is one, that is `keep`."""

    keep: int | None
    best: list[int]
    text: str
    changes: list[Change]


@dataclass(frozen=True)
class _Entry:
    index: int
    take: Take
    faults: dict[str, Fault]


def compare(takes: Sequence[Take], *, trust_scores: bool = True) -> Comparison | None:
    """None unless two takes could be read. Each is set against the one before it.

    Args:
        trust_scores: Whether the model has been shown to beat chance.
    """
    entries = [
        _Entry(index, take, find_faults(take.measures, take.speech_seconds))
        for index, take in enumerate(takes)
        if take.error is None
    ]
    if len(entries) < 2:
        return None
    changes = [change for pair in pairwise(entries) for change in _changes(*pair, trust_scores)]
    usable = [each for each in entries if each.take.scores and not _is_off_script(each.take)]
    if not usable:
        text = "No take is worth keeping: each went unscored or does not match the script."
        return Comparison(None, [], text, changes)
    best = [a for a in usable if not any(_advantage(b, a, trust_scores) for b in usable)] or usable
    indices = [each.index for each in best]
    reasons = [
        f"Take {each.index + 1} {reason}."
        for each in entries
        if each.index not in indices and (reason := _drawback(each, usable, trust_scores))
    ]
    if len(best) == 1:
        verdict = f"Keep take {indices[0] + 1}."
    else:
        listed = f"{', '.join(str(index + 1) for index in indices[:-1])} and {indices[-1] + 1}"
        verdict = f"Takes {listed} cannot be told apart as better or worse: keep the one you like."
    keep = indices[0] if len(best) == 1 else None
    return Comparison(keep, indices, " ".join([verdict, *reasons]), changes)


def _is_off_script(take: Take) -> bool:
    return take.script is not None and not take.script.matches


def _drawback(entry: _Entry, usable: Sequence[_Entry], trust_scores: bool) -> str | None:
    if entry.take.scores is None:
        return "could not be scored"
    if _is_off_script(entry.take):
        return "does not match the script"
    return next(filter(None, (_advantage(each, entry, trust_scores) for each in usable)), None)


def _advantage(one: _Entry, other: _Entry, trust_scores: bool) -> str | None:
    """What is wrong with `other`, if `one` is clearly the better take."""
    own, theirs = _worse_faults(one, other), _worse_faults(other, one)
    if len(theirs) > len(own):
        return f"has more to fix ({', '.join(theirs)})"
    if not own and not theirs and trust_scores and _likability_gain(other.take, one.take) > 0:
        return "scores lower by more than the noise, though listeners often disagree with a score"
    return None


def _worse_faults(one: _Entry, other: _Entry) -> list[str]:
    """The faults of `one` that `other` clearly has less of."""
    titles = []
    for name, fault in one.faults.items():
        gain = _difference(name, one, other)
        is_less = gain < 0 if fault is MEASURES[name].high else gain > 0
        if is_less:
            titles.append(fault.title.lower())
    return list(dict.fromkeys(titles))


def _difference(name: str, earlier: _Entry, later: _Entry) -> float:
    """The change in a measure, or zero if noise could explain it."""
    if name not in earlier.take.measures or name not in later.take.measures:
        return 0.0
    noise, pair = reference().ranges[name].noise, (earlier, later)
    seconds = [max(each.take.speech_seconds, 1.0) for each in pair]
    if any(name in each.faults for each in pair):
        # A fault is a reason to look at this measure, and another day is no excuse for one.
        least = Z_95 * math.hypot(*(noise.second / math.sqrt(each) for each in seconds))
    else:
        least = _Z_CHANGE * math.hypot(*map(noise.stderr, seconds))
    change = later.take.measures[name] - earlier.take.measures[name]
    return change if abs(change) > max(least, MEASURES[name].resolution) else 0.0


def _likability_gain(earlier: Take, later: Take) -> float:
    if earlier.scores is None or later.scores is None:
        return 0.0
    gain = later.scores.likability - earlier.scores.likability
    least = _Z_CHANGE * math.hypot(earlier.scores.stderr, later.scores.stderr)
    return gain if abs(gain) > least else 0.0


def _changes(earlier: _Entry, later: _Entry, trust_scores: bool) -> Iterator[Change]:
    def change(name: str, label: str, before: float, after: float, values: str) -> Change:
        text = f"{label} {'rose' if after > before else 'fell'} from {values}"
        return Change(earlier.index, later.index, name, before, after, text)

    for name, measure in MEASURES.items():
        if _difference(name, earlier, later):
            before, after = earlier.take.measures[name], later.take.measures[name]
            yield change(name, measure.label, before, after, measure.write_range((before, after)))
    first, second = earlier.take.scores, later.take.scores
    if first is None or second is None or not trust_scores:
        return
    moved = {
        name: (old, new)
        for name, old in first.traits.items()
        if (new := second.traits.get(name)) and (new.low > old.high or new.high < old.low)
    }
    if _likability_gain(earlier.take, later.take):
        moved["likability"] = first.standing, second.standing
    for name, (old, new) in moved.items():
        values = f"percentile {old.percentile:.0f} to {new.percentile:.0f}"
        yield change(name, name.capitalize(), old.percentile, new.percentile, values)
