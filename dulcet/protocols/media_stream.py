"""What Twilio and Telnyx share: JSON events that carry each track's audio in base64."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import msgspec

from dulcet.audio.decoding import MIN_RATE
from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import (
    JSON_ERRORS,
    Action,
    End,
    Media,
    Open,
    Skip,
    parse_json,
)
from dulcet.protocols.call_options import PhoneAdapter, look_up_codec, no_agent_track
from dulcet.protocols.frame_order import Frame, FrameOrder
from dulcet.protocols.recorded_call import AGENT, CUSTOMER, Call, Step
from dulcet.protocols.replay_steps import json_text
from dulcet.protocols.track_pair import TrackPair

# No phone codec is faster, and the rate bounds the silence that fills a gap.
Rate = Annotated[int, msgspec.Meta(ge=MIN_RATE, le=48_000)]
_TRACK = attrgetter("track")
_Start = TypeVar("_Start")


class Message(msgspec.Struct, Generic[_Start], gc=False):
    event: str
    start: _Start | None = None
    media: Frame | None = None


class MediaStreamAdapter(PhoneAdapter, Generic[_Start]):
    """Scores the agent's track, times the customer's, and sends nothing back."""

    decoder: "ClassVar[msgspec.json.Decoder[Any]]"
    codecs: ClassVar[dict[str, str]]

    _agent: FrameOrder
    _customer: FrameOrder
    _pair: TrackPair | None = None
    _track = ""
    _agent_names: frozenset[str] = frozenset()
    _greeted = _has_agent = _has_customer = False

    def receive(self, message: str | bytes) -> Iterable[Action]:
        parsed: Message[_Start] = parse_json(message, self.decoder)
        if not self._track:
            return self._before_start(parsed)
        if parsed.event == "media":
            if parsed.media is None:
                raise ProtocolError("a media event has no `media`")
            return self._take([parsed.media]).pieces
        if parsed.event == "start":
            raise ProtocolError("the stream was started twice")
        if parsed.event != "stop":
            return ()
        # Telnyx does not say which tracks it will send, so a wrong choice shows only now.
        if self._has_customer and not self._has_agent:
            raise no_agent_track(f"the stream lacked the {self._track} track")
        return (End(),)

    def take_media(self, messages: deque[str | bytes]) -> Media:
        frames: list[Frame] = []
        with suppress(*JSON_ERRORS):  # `receive` then says what is wrong.
            for parsed in map(self.decoder.decode, messages if self._track else ()):
                if parsed.event != "media" or parsed.media is None:
                    break
                frames.append(parsed.media)
        for _ in frames:
            messages.popleft()
        return self._take(frames)

    def remaining(self) -> Iterable[bytes | Skip]:
        if self._pair is None:
            return self._agent.drain() if self._track else ()
        for piece in self._agent.drain():
            self._pair.add_agent(piece)
        for piece in self._customer.drain():
            self._pair.add_customer(piece)
        self._pair.drain()
        return self._pair.take().pieces

    def started(self, start: _Start) -> Open:
        """Read the vendor's `start` and pass it to `open`."""
        raise NotImplementedError

    def open(
        self,
        codec: str,
        sample_rate: int,
        *,
        call: str | None,
        parameters: dict[str, Any],
        tracks: list[str] | None = None,
    ) -> Open:
        """Choose the agent's track among `tracks`, if the platform says which it will send."""
        settings = self.read_options(parameters, call)
        if tracks is not None and settings.track not in tracks:
            raise no_agent_track(f"the stream lacks the {settings.track} track")
        form = sample_rate, look_up_codec(self.codecs, codec)
        self._track, self._has_agent = settings.track, tracks is not None
        self._agent_names = frozenset((self._track, f"{self._track}_track"))
        self._agent, self._customer = FrameOrder(*form), FrameOrder(*form)
        if tracks == [settings.track]:
            return self.opening(*form)
        self._pair = TrackPair(*form)
        return self.opening(*form, channels=2, channel=0)

    def _before_start(self, message: Message[_Start]) -> Iterable[Action]:
        if message.event == "start" and message.start is not None:
            return (self.started(message.start),)
        if message.event == "stop":
            return (End(),)
        # One greeting only: a peer that has yet to show its token must not keep its place.
        if message.event != "connected" or self._greeted:
            raise ProtocolError("expected a start event")
        self._greeted = True
        return ()

    def _take(self, frames: list[Frame]) -> Media:
        if self._pair is None:
            own = [frame for frame in frames if frame.track in self._agent_names]
            self._has_agent |= bool(own)
            self._has_customer |= len(own) < len(frames)
            pieces = [piece for frame in own for piece in self._agent.add(frame)]
            return Media(pieces, len(pieces))
        # The usual read has a frame of each track in turn, and may begin or end with half a pair.
        start = 1 if frames and frames[0].track in self._agent_names else 0
        end = len(frames) - (len(frames) - start) % 2
        self._add_each(self._pair, frames[:start])
        if not self._add_pairs(self._pair, frames[start:end:2], frames[start + 1 : end : 2]):
            end = start
        self._add_each(self._pair, frames[end:])
        return self._pair.take()

    def _add_pairs(self, pair: TrackPair, customer: list[Frame], agent: list[Frame]) -> bool:
        """Add them as one long pair, if that gives the same. It is twice as quick."""
        size, names = len(agent[0].payload) if agent else 0, self._agent_names
        is_usual = (
            pair.has_room_for(len(agent), size)
            and names.issuperset(map(_TRACK, agent))
            and names.isdisjoint(map(_TRACK, customer))
            and self._agent.continues_with(agent, size)
            and self._customer.continues_with(customer, size)
        )
        if is_usual:
            self._has_agent = self._has_customer = True
            pair.add_customer(self._customer.join(customer))
            pair.add_agent(self._agent.join(agent), frames=len(agent))
        return is_usual

    def _add_each(self, pair: TrackPair, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.track in self._agent_names:
                self._has_agent = True
                for piece in self._agent.add(frame):
                    pair.add_agent(piece)
                continue
            self._has_customer = True
            # An agent's frame that waits for a lost one must not wait for ever.
            for piece in self._agent.drain() if pair.is_agent_silent else ():
                pair.add_agent(piece)
            for piece in self._customer.add(frame):
                pair.add_customer(piece)


def media_steps(call: Call, start: object, number_key: str, id_key: str) -> Iterator[Step]:
    """A replayed call's messages, with the vendor's names for their number and stream id."""
    numbers = itertools.count(1)

    def event(name: str, body: object, seconds: float = 0.0) -> Step:
        fields = {number_key: str(next(numbers)), id_key: call.id, name: body}
        return Step(json_text(event=name, **fields), seconds)

    yield Step(json_text(event="connected", protocol="Call", version="1.0.0"))
    yield event("start", start)
    tracks = zip(call.frames([CUSTOMER], "mulaw"), call.frames([AGENT], "mulaw"), strict=True)
    for chunk, frames in enumerate(tracks, start=1):
        for track, (seconds, audio) in zip(("inbound", "outbound"), frames, strict=True):
            stamp = str(round(seconds * 1000))
            media = {"track": track, "chunk": str(chunk), "timestamp": stamp, "payload": audio}
            yield event("media", media, seconds)
    yield event("stop", {})
