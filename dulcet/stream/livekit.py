"""Scores a LiveKit participant or a LiveKit agent's own speech. Needs `dulcet[livekit]`."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, Unpack

from livekit import rtc
from livekit.agents import AgentSession, get_job_context
from livekit.agents.voice.io import AudioOutput, AudioOutputCapabilities

from dulcet.errors import DulcetError
from dulcet.stream.background import BackgroundScorer, EventHandler, Options

if TYPE_CHECKING:
    from dulcet.stream.scorer import Scorer

# No model hears above 8 kHz, and this is a third of LiveKit's default to send to a server.
_TRACK_RATE = 16_000
# LiveKit kills a job that takes 10 s to shut down.
_CATCH_UP_SECONDS = 2.0
# The event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


def score_participant(
    participant: rtc.Participant,
    scorer: "Scorer | str",
    *,
    on_event: EventHandler | None = None,
    **options: Unpack[Options],
) -> BackgroundScorer:
    """Score a participant's microphone, until they leave or the job ends.

    `scorer`, `on_event` and `options` are those of the `BackgroundScorer` that is returned.
    """
    scoring = _TrackScorer(scorer, on_event=on_event, **options)
    scoring.start(
        rtc.AudioStream.from_participant(
            participant=participant,
            track_source=rtc.TrackSource.SOURCE_MICROPHONE,
            sample_rate=_TRACK_RATE,
        )
    )
    return scoring


def score_track(
    track: rtc.Track,
    scorer: "Scorer | str",
    *,
    on_event: EventHandler | None = None,
    **options: Unpack[Options],
) -> BackgroundScorer:
    """Score one audio track, until it or the job ends. The rest is as in `score_participant`."""
    if track.kind != rtc.TrackKind.KIND_AUDIO:
        raise DulcetError("only an audio track can be scored")
    scoring = _TrackScorer(scorer, on_event=on_event, **options)
    scoring.start(rtc.AudioStream.from_track(track=track, sample_rate=_TRACK_RATE))
    return scoring


def score_agent(
    session: AgentSession[Any],
    scorer: "Scorer | str",
    *,
    on_event: EventHandler | None = None,
    **options: Unpack[Options],
) -> BackgroundScorer:
    """Score what the agent says until the session closes. Call it before `session.start`.

    An agent with a synthesiser of its own is scored apart, under its id. After changing a
    synthesiser's voice, call `new_voice` on the result. The rest is as in `score_participant`.
    """
    scoring = _AgentScorer(scorer, on_event=on_event, **options)
    scoring.start(session)
    return scoring


class _JobScorer(BackgroundScorer):
    async def aclose(self, *, catch_up_seconds: float = _CATCH_UP_SECONDS) -> None:
        await super().aclose(catch_up_seconds=catch_up_seconds)

    def _close_with_the_job(self) -> None:
        if job := get_job_context(required=False):
            job.add_shutdown_callback(self.aclose)


class _TrackScorer(_JobScorer):
    def start(self, audio: rtc.AudioStream) -> None:
        self._audio = audio
        self._close_with_the_job()
        _run_in_background(self._read())

    async def aclose(self, *, catch_up_seconds: float = _CATCH_UP_SECONDS) -> None:
        await asyncio.gather(
            self._audio.aclose(), super().aclose(catch_up_seconds=catch_up_seconds)
        )

    async def _read(self) -> None:
        async for event in self._audio:
            self.feed(event.frame.data, event.frame.sample_rate, event.frame.num_channels)
        await self.aclose()


class _AgentScorer(_JobScorer):
    def start(self, session: AgentSession[Any]) -> None:
        self._session = session
        self._voice_owner: str | None = None
        self._close_with_the_job()
        # The room's output exists only once the session has started, and may be replaced later.
        session.on("speech_created", lambda _: self._wrap_output())
        session.on("close", lambda _: _run_in_background(self.aclose()))

    def hear(self, frame: rtc.AudioFrame) -> None:
        self.feed(frame.data, frame.sample_rate, frame.num_channels)

    def begin_reply(self) -> None:
        agent = self._session.current_agent
        owner = agent.id if agent.tts and agent.tts is not self._session.tts else None
        if owner != self._voice_owner:
            self._voice_owner = owner
            self.new_voice(owner)

    def _wrap_output(self) -> None:
        first = output = self._session.output.audio
        while output is not None:
            if isinstance(output, _ScoredOutput) and output.scoring is self:
                return
            output = output.next_in_chain
        if first is not None:
            self._session.output.audio = _ScoredOutput(self, first)


class _ScoredOutput(AudioOutput):
    """Passes the agent's audio on to the real output, and a copy to the scorer."""

    next_in_chain: AudioOutput

    def __init__(self, scoring: _AgentScorer, output: AudioOutput) -> None:
        capabilities = AudioOutputCapabilities(pause=True)
        super().__init__(label="Dulcet", capabilities=capabilities, next_in_chain=output)
        self.scoring = scoring
        self._is_replying = False

    @property
    def sample_rate(self) -> int | None:
        return self.next_in_chain.sample_rate

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        if not self._is_replying:
            self._is_replying = True
            self.scoring.begin_reply()
        self.scoring.hear(frame)
        await self.next_in_chain.capture_frame(frame)

    def flush(self) -> None:
        super().flush()
        self._end_reply()
        self.next_in_chain.flush()

    def clear_buffer(self) -> None:
        self._end_reply()
        self.next_in_chain.clear_buffer()

    def _end_reply(self) -> None:
        self._is_replying = False
        self.scoring.flush()


def _run_in_background(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
