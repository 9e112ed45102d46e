"""What a stream reports. Times are seconds from its start, counted in samples."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import msgspec

from dulcet.features.cues import Cues
from dulcet.features.kernels import Float32s

SkipReason = Literal["too_short", "too_noisy", "too_quiet", "clipped", "unvoiced", "not_speech"]


@dataclass(frozen=True, kw_only=True)
class Ready:
    """The stream is open, with its format as understood."""

    type: Literal["ready"] = "ready"
    model: str
    sample_rate: int
    encoding: str
    channels: int


@dataclass(frozen=True, kw_only=True)
class SpeechStart:
    """An utterance began. One `score` or `skipped` with the same `start` follows."""

    type: Literal["speech_start"] = "speech_start"
    channel: int
    start: float


@dataclass(frozen=True, kw_only=True)
class Running:
    """The channel's likability so far, weighted by speech time."""

    likability: float
    percentile: float
    stderr: float
    speech_seconds: float


@dataclass(frozen=True, kw_only=True)
class Score:
    """One utterance's scores. They are a noisy reading: `running` is the one to show."""

    type: Literal["score"] = "score"
    channel: int
    start: float
    end: float
    speech_seconds: float
    likability: float
    percentile: float
    attractiveness: float
    merit: list[float]
    listeners: dict[str, float]
    running: Running
    cues: Cues
    latency_ms: float


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """An utterance that could not be judged."""

    type: Literal["skipped"] = "skipped"
    channel: int
    start: float
    end: float
    reason: SkipReason


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A channel's totals. The scores are absent if nothing was scored."""

    type: Literal["summary"] = "summary"
    channel: int
    utterances: int
    speech_seconds: float
    likability: float | None = None
    percentile: float | None = None
    stderr: float | None = None
    attractiveness: float | None = None
    listeners: dict[str, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Error:
    """Why a stream or a message was refused."""

    type: Literal["error"] = "error"
    code: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Utterance:
    """An utterance fit to be judged. A session without a model reports it in place of a score."""

    type: Literal["utterance"] = "utterance"
    channel: int
    start: float
    end: float
    speech_seconds: float
    features: Float32s = field(repr=False)
    cues: Cues


Event = Ready | SpeechStart | Score | Skipped | Summary | Error
_KINDS = {kind.type: kind for kind in get_args(Event)}


def to_dict(event: Event) -> dict[str, Any]:
    """The event as plain JSON values."""
    fields = msgspec.to_builtins(event)
    return {name: value for name, value in fields.items() if value is not None}


def to_json(event: Event, **extra: object) -> str:
    """The event as one line of JSON, with any `extra` fields added."""
    return msgspec.json.encode(to_dict(event) | extra).decode()


def from_json(text: str | bytes) -> Event:
    """The inverse of `to_json`. Added fields are ignored."""
    fields = msgspec.json.decode(text)
    event: Event = msgspec.convert(fields, _KINDS[fields["type"]])
    return event
