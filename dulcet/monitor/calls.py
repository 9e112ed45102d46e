"""A running stream as a supervisor sees it: its voices, their traces and their alerts."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from dulcet.monitor.rules import LINE_CUES, LineWatch, Reading, VoiceWatch
from dulcet.monitor.scale import ENOUGH_SPEECH_SECONDS, Scale, Standing
from dulcet.protocols.plain import PlainAdapter
from dulcet.server.observer import StreamInfo
from dulcet.stream.events import Score, Skipped

_TRACE_POINTS = 40
EARLIER_READINGS = 200


@dataclass(frozen=True, kw_only=True)
class Alert:
    """A change in one alert, `at` seconds into its stream."""

    type: Literal["alert"] = "alert"
    stream: str
    speaker: str | None
    call: str | None
    channel: int
    at: float
    kind: str
    about: Literal["voice", "line"]
    state: Literal["raised", "cleared"]


class Voice:
    """One channel of a stream."""

    def __init__(self, stream: StreamInfo, channel: int, scale: Scale) -> None:
        self._stream, self._channel, self._scale = stream, channel, scale
        # A phone system gives one voice, the agent's, whichever channel it puts it on.
        self.shown_channel = channel if stream.protocol == PlainAdapter.name else 0
        self._voice_watch, self._line_watch = VoiceWatch(scale), LineWatch()
        self._readings: deque[Reading] = deque(maxlen=EARLIER_READINGS)
        self._announced: set[str] = set()
        self._trace: deque[tuple[float, ...]] = deque(maxlen=_TRACE_POINTS)
        self._latest: Score | None = None
        self._standing: Standing | None = None
        self.utterances = 0

    def resume(self, earlier: VoiceWatch) -> list[Alert]:
        """Carry on from the speaker's earlier calls, whose alerts are not announced again."""
        self._announced |= earlier.raised
        for reading in self._readings:
            earlier.hear(reading)
        self._voice_watch = earlier
        return self._changes(self._latest.end) if self._latest else []

    def hear(self, score: Score, reading: Reading) -> list[Alert]:
        self.utterances += 1
        self._latest = score
        self._readings.append(reading)
        self._voice_watch.hear(reading)
        self._line_watch.hear(reading)
        running = score.running
        self._standing = self._scale.standing(
            running.likability, running.stderr, running.speech_seconds
        )
        if standing := self._standing:
            self._trace.append(
                (score.end, score.percentile, standing.percentile, standing.low, standing.high)
            )
        else:
            self._trace.append((score.end, score.percentile))
        return self._changes(score.end)

    def hear_skipped(self, skipped: Skipped) -> list[Alert]:
        self._line_watch.hear_skipped(skipped.reason, skipped.end - skipped.start)
        return self._changes(skipped.end)

    def view(self) -> dict[str, Any]:
        seconds = self._latest.running.speech_seconds if self._latest else 0.0
        shown = self._announced
        if seconds < ENOUGH_SPEECH_SECONDS:
            shown = shown & LINE_CUES.keys()
        return {
            "channel": self.shown_channel,
            "speech_seconds": seconds,
            "standing": self._standing,
            "cues": self._latest and self._latest.cues,
            "alerts": sorted(shown),
            "trace": list(self._trace),
        }

    def _changes(self, at: float) -> list[Alert]:
        raised = self._voice_watch.raised | self._line_watch.raised
        changed, self._announced = raised ^ self._announced, raised
        return [
            Alert(
                stream=self._stream.id,
                speaker=self._stream.speaker,
                call=self._stream.call,
                channel=self._channel,
                at=at,
                kind=kind,
                about="line" if kind in LINE_CUES else "voice",
                state="raised" if kind in raised else "cleared",
            )
            for kind in sorted(changed)
        ]


class Call:
    """A running stream. A channel gets its `Voice` when it is first heard."""

    def __init__(self, stream: StreamInfo, scale: Scale) -> None:
        self.stream, self._scale = stream, scale
        self.started_ms = now_ms()
        self.ended_ms: int | None = None
        self.voices: dict[int, Voice] = {}

    def view(self) -> msgspec.Raw:
        """All that the dashboard shows of the call, as JSON."""
        view = {
            "stream": self.stream.id,
            "speaker": self.stream.speaker,
            "call": self.stream.call,
            "protocol": self.stream.protocol,
            "model": self._scale.id,
            "started_ms": self.started_ms,
            "ended_ms": self.ended_ms,
            "voices": [voice.view() for voice in self.voices.values()],
        }
        return msgspec.Raw(msgspec.json.encode(view))


def reading_of(score: Score) -> Reading:
    cues = score.cues
    return Reading(
        score.speech_seconds,
        score.likability,
        cues.syllables_per_s,
        cues.pitch_range_st,
        cues.level_dbfs,
        cues.snr_db,
        cues.clipped_fraction,
    )


def now_ms() -> int:
    return time.time_ns() // 10**6
