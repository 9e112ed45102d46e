"""Which measures are out of range, and the few that are most worth changing."""

import math
from collections.abc import Callable

from dulcet.coach.measures import MEASURES, Fault
from dulcet.coach.measuring import ENOUGH_SPEECH_SECONDS, MIN_SPEECH_SECONDS, Span, Values
from dulcet.coach.reference import reference
from dulcet.coach.take import Advice

MAX_ADVICE = 3
# The limits suit takes as long as the reference recordings. A shorter one's are further out, by
# this many times its added noise.
_SHORT_TAKE_MARGIN = 1.5
# A room's ringing fills the pauses, where it would pass for noise.
_RINGING_SNR_DB = 7.0
# With more noise than this, the quiet syllables are lost and the voice cannot be judged.
LEAST_SNR_FOR_VOICE_DB = 8.0


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def find_faults(values: Values, speech_seconds: float) -> dict[str, Fault]:
    """The fault of each measure that has one: the recording's first, then the furthest out."""
    excess = {name: _excess(name, values, speech_seconds) for name in MEASURES if name in values}
    if speech_seconds < MIN_SPEECH_SECONDS and excess.get("level_dbfs"):
        excess = {"level_dbfs": excess["level_dbfs"]}
    faults = {}
    for name in sorted(excess, key=lambda n: (MEASURES[n].about != "recording", -abs(excess[n]))):
        measure = MEASURES[name]
        fault = measure.high if excess[name] > 0 else measure.low if excess[name] < 0 else None
        if fault and (measure.about == "recording" or can_judge_voice(values)):
            faults[name] = fault
    return faults


def can_judge_voice(values: Values) -> bool:
    return values.get("snr_db", 0) >= LEAST_SNR_FOR_VOICE_DB


def advise(
    values: Values, speech_seconds: float, locate: Callable[[str, Fault], Span]
) -> list[Advice]:
    """At most `MAX_ADVICE`, one for a cue. `locate` says where a measure's fault is worst."""
    advice: dict[str, Advice] = {}
    for name, fault in find_faults(values, speech_seconds).items():
        measure, usual = MEASURES[name], reference().ranges[name].usual
        if measure.cue in advice or len(advice) == MAX_ADVICE:
            continue
        start, end = (round(time, 2) for time in locate(name, fault))
        text = (
            f"{fault.title}. {measure.phrase.format(measure.write(values[name]))}; "
            f"the usual range is {measure.write_range(usual)}. {fault.remedy} "
            f"Listen from {clock(start)} to {clock(math.ceil(end))}."
        )
        advice[measure.cue] = Advice(
            measure.cue, fault.direction, text, measure.about, name, values[name], usual, start, end
        )
    return list(advice.values())


def _excess(name: str, values: Values, speech_seconds: float) -> float:
    """How far a value is above or below its limits, in widths of the usual range, or zero."""
    known, value = reference().ranges[name], values[name]
    seconds = max(speech_seconds, ENOUGH_SPEECH_SECONDS)
    added_noise = known.noise.second * (seconds**-0.5 - reference().speech_seconds ** -0.5)
    margin = _SHORT_TAKE_MARGIN * max(added_noise, 0)
    if name == "snr_db" and "reverberation_seconds" in values:
        is_ringing = _excess("reverberation_seconds", values, speech_seconds) > 0
        margin += _RINGING_SNR_DB * is_ringing
    lowest, highest = known.limits[0] - margin, known.limits[1] + margin
    width = max(known.usual[1] - known.usual[0], 5 * MEASURES[name].resolution)
    return (value - min(max(value, lowest), highest)) / width
