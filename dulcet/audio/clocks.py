"""Tells how much time is missing before each packet of a track, and whether it was lost.

Most containers have timestamps. FFmpeg makes up those of MP3 and AAC by counting the packets
that it finds, so that damage would make all later audio early.
"""

from typing import Any

import av
from av.container import InputContainer

from dulcet.audio.headers import is_tag

# Timestamps are this far out in healthy files: browsers take them from the wall clock.
_JITTER_SECONDS = 0.1
_ROUNDING_SECONDS = 0.005
# A jump outside this range is a clock that was set anew.
_PLAUSIBLE_JUMP_SECONDS = (-0.5, 365 * 86400)
# Ogg shows the jump that damage causes as much as a page later.
_DELAY_SECONDS = 1.5
# AMR stores a pause as packets this small, which FFmpeg's decoder refuses.
_AMR_PAUSE_BYTES, _AMR_PACKET_SECONDS = 7, 0.02


class TimestampClock:
    """Follows a container's timestamps.

    Args:
        is_exact: They count samples, so even a small jump is a gap.
        stores_pauses: Every gap is a loss.

    Attributes:
        seconds: The track's time so far, with its gaps.
        open_pause_seconds: The pause that packets have marked since the last frame.
        has_unread_tail: Data that is neither padding nor a tag has failed since the last frame.
    """

    def __init__(
        self, origin: float | None, *, is_exact: bool = False, stores_pauses: bool = False
    ) -> None:
        self.seconds = self.open_pause_seconds = 0.0
        self.has_unread_tail = False
        self._origin, self._is_exact, self._stores_pauses = origin, is_exact, stores_pauses
        self._suspect_until = -1.0
        self._has_skipped = False

    def suspect_damage(self) -> None:
        """Take a gap at the next packets for a loss, and not for a pause."""
        self._suspect_until = self.seconds + _DELAY_SECONDS

    @property
    def is_near_damage(self) -> bool:
        return self.seconds < self._suspect_until

    def skip(self, packet: "av.Packet[Any]") -> None:
        """Pass over a packet that did not decode."""
        self._has_skipped = True
        is_amr = packet.stream is not None and "amr" in packet.stream.codec_context.name
        if is_amr and packet.size <= _AMR_PAUSE_BYTES:
            self.open_pause_seconds += _AMR_PACKET_SECONDS
            return
        self.suspect_damage()
        self.has_unread_tail = True

    def advance(self, packet: "av.Packet[Any]", frames: list[av.AudioFrame]) -> tuple[float, bool]:
        """The seconds missing before a packet's frames, and whether damage is the cause."""
        duration = sum(frame.samples / frame.rate for frame in frames)
        gap, is_lost = self._gap(packet, frames[0], duration)
        self.seconds += gap + duration
        self.open_pause_seconds = 0.0
        self._has_skipped = self.has_unread_tail = False
        return gap, is_lost

    def _gap(
        self, packet: "av.Packet[Any]", frame: av.AudioFrame, duration: float
    ) -> tuple[float, bool]:
        if (time := frame.time) is None:
            return 0.0, False
        earliest, latest = _PLAUSIBLE_JUMP_SECONDS
        if self._origin is None or not earliest < time - self._origin - self.seconds < latest:
            self._origin = time - self.seconds
        gap = time - self._origin - self.seconds
        if gap <= (_ROUNDING_SECONDS if self._has_skipped or self._is_exact else _JITTER_SECONDS):
            return 0.0, False
        return gap, self._stores_pauses or self.is_near_damage


class ByteClock(TimestampClock):
    """Estimates the time in unread bytes from the bit rate so far, for want of timestamps."""

    _read_bytes, _read_seconds = 0, 0.0
    _next_position: int | None = None

    def skip(self, packet: "av.Packet[Any]") -> None:
        data = bytes(packet)
        if not _is_filler(data):
            super().skip(packet)
        if self._next_position is not None and is_tag(data):
            self._next_position += packet.size

    def _gap(
        self, packet: "av.Packet[Any]", frame: av.AudioFrame, duration: float
    ) -> tuple[float, bool]:
        if packet.pos is None:
            return 0.0, False
        size = len(bytes(packet).lstrip(b"\0"))  # The MP3 decoder passes over zeros in silence.
        end = packet.pos + packet.size
        unread = 0 if self._next_position is None else end - size - self._next_position
        self._next_position = end
        self._read_bytes += size
        self._read_seconds += duration
        gap = unread * self._read_seconds / max(self._read_bytes, 1)
        return (gap, True) if gap > duration / 2 else (0.0, False)


def clock_for(container: InputContainer, *, has_lost_fragments: bool) -> TimestampClock:
    name, start = container.format.name, container.start_time
    if name in ("aac", "ac3", "eac3", "loas", "mp3"):
        return ByteClock(None)
    return TimestampClock(
        None if start is None else start / av.time_base,
        is_exact=name == "flac",
        # ASF hides damage within its packets of fixed size.
        stores_pauses=name in ("asf", "flac") or has_lost_fragments,
    )


def _is_filler(data: bytes) -> bool:
    """Whether these bytes are a tag, or mostly one repeated value."""
    return is_tag(data.lstrip(b"\0")) or len(data.rstrip(data[-1:])) < len(data) / 2
