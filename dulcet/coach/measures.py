"""What the coach measures, how each value is written, and what to do when it is out of range."""

from dataclasses import dataclass
from typing import Literal

Direction = Literal["raise", "lower"]
About = Literal["recording", "voice"]


@dataclass(frozen=True)
class Fault:
    """One way of being out of range. `direction` is what to do about the cue."""

    direction: Direction
    title: str
    remedy: str


@dataclass(frozen=True)
class Measure:
    """A measure and its faults.

    Attributes:
        template: Writes a value with its unit.
        phrase: Says what was measured, with a place for the written value.
        resolution: A smaller difference than this matters to nobody.
        low: The fault of a value under the usual range, if that is one. Likewise `high`.
    """

    cue: str
    about: About
    label: str
    template: str
    phrase: str
    resolution: float
    low: Fault | None = None
    high: Fault | None = None

    def write(self, value: float) -> str:
        return self.template.format(value).replace("-", "−")

    def write_range(self, ends: tuple[float, float], *, unit: bool = True) -> str:
        low, high = map(self.write, ends)
        if not unit:
            low, high = low.split()[0], high.split()[0]
        return low if low == high else f"{low.split()[0]} to {high}"


MEASURES = {
    "level_dbfs": Measure(
        "level",
        "recording",
        "Level",
        "{:z.0f} dBFS",
        "The level is {}",
        resolution=3,
        low=Fault("raise", "Too quiet", "Move closer to the microphone, or turn its gain up."),
    ),
    "clipped_fraction": Measure(
        "clipping",
        "recording",
        "Clipping",
        "{:.1%}",
        "{} of the speech is cut off at its peaks",
        resolution=0.001,
        high=Fault("lower", "Clipped", "Turn the microphone's gain down, or move back a little."),
    ),
    "snr_db": Measure(
        "noise",
        "recording",
        "Above noise",
        "{:z.0f} dB",
        "The speech is {} above the background",
        resolution=3,
        low=Fault("lower", "Noisy", "Find a quieter place, or move closer to the microphone."),
    ),
    "treble_db": Measure(
        "brightness",
        "recording",
        "Treble",
        "{:z.0f} dB",
        "The treble is at {} against the lower tones",
        resolution=3,
        low=Fault(
            "raise",
            "Muffled",
            "Face the microphone, uncover it, and check that the right one is chosen.",
        ),
    ),
    "reverberation_seconds": Measure(
        "reverberation",
        "recording",
        "Reverberation",
        "{:.1f} s",
        "The room rings for about {}",
        resolution=0.1,
        high=Fault(
            "lower",
            "Reverberant",
            "Move closer to the microphone, or to a room with more soft furnishings.",
        ),
    ),
    "syllables_per_s": Measure(
        "pace",
        "voice",
        "Pace",
        "{:.1f} syllables/s",
        "Between pauses, the pace is {}",
        resolution=0.2,
        low=Fault("raise", "Slow", "Move the words along a little, just into the usual range."),
        high=Fault("lower", "Rushing", "Slow down a little, just into the usual range."),
    ),
    "pitch_range_st": Measure(
        "pitch_range",
        "voice",
        "Pitch range",
        "{:.1f} semitones",
        "The pitch moves over {}",
        resolution=0.5,
        low=Fault("raise", "Monotone", "In your own voice, stress the words that matter."),
    ),
    "pause_seconds": Measure(
        "pauses",
        "voice",
        "Longer pauses",
        "{:.1f} s",
        "The longer pauses last {}",
        resolution=0.3,
        high=Fault("lower", "Long pauses", "Keep the pauses, but come back in sooner."),
    ),
    "pause_fraction": Measure(
        "pauses",
        "voice",
        "Time in pauses",
        "{:.0%}",
        "Pauses take {} of the time",
        resolution=0.05,
        high=Fault("lower", "Long pauses", "Shorten the pauses, and keep each phrase together."),
    ),
    "pitch_hz": Measure("pitch", "voice", "Pitch", "{:.0f} Hz", "The pitch is {}", resolution=5),
}
