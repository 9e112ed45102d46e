"""Decodes one audio track, going on past damage."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import av
from av.container import InputContainer

from dulcet.audio.blocks import BlockMaker, Piece, is_burst
from dulcet.audio.clocks import clock_for
from dulcet.audio.losses import Losses
from dulcet.audio.parts import Part

# Stated lengths are this far out in healthy files, by a codec's delay or a last picture.
_TRACK_TOLERANCE_SECONDS, _CONTAINER_TOLERANCE_SECONDS = 0.5, 1.0
_FORMATS_WITH_TRACK_LENGTHS = ("avi", "flac", "mov", "nistsphere", "wv")
# FFmpeg looks for the next packet a little further at each attempt.
_MAX_ERRORS_IN_A_ROW = 1000
# More bytes than a container's own framing puts between two packets.
_FRAMING_BYTES = 300


def demux(container: InputContainer) -> Iterator["av.Packet[Any] | None"]:
    """Every packet of every track that can be found, and None wherever the demuxer fails."""
    errors = 0
    while errors < _MAX_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux():
                if packet.size:  # An empty one is PyAV's signal to drain a decoder.
                    errors = 0
                    yield packet
            return
        except av.FFmpegError:
            errors += 1
            yield None


class TrackReader:
    """One track of one part."""

    def __init__(self, part: Part, container: InputContainer, index: int, losses: Losses) -> None:
        self._part, self._container, self._losses = part, container, losses
        self._stream = cast(av.AudioStream, container.streams[index])
        self._clock = clock_for(container, has_lost_fragments=part.has_lost_fragments)
        self._decoder = self._make_decoder()
        self._stated_rate = self._stream.codec_context.rate
        self._is_cut = False
        self._last_packet_seconds = 0.0

    def read(
        self, packets: Iterator["av.Packet[Any] | None"], blocks: BlockMaker
    ) -> Iterator[Piece]:
        """The track's samples and gaps, from the packets of the whole container."""
        clock, index = self._clock, self._stream.index
        is_matroska = "matroska" in self._container.format.name
        tick_seconds = float(self._stream.time_base or 0)  # Matroska has one for all tracks.
        # MP4 is read by its index, and so not in the order of its bytes.
        is_sequential = "mp4" not in self._container.format.name
        position, expected = None, 0
        for packet in packets:
            if packet is None:
                clock.suspect_damage()
                self._is_cut = True
                continue
            # The packets of an Ogg page or a Matroska block share a position.
            if is_sequential and packet.pos is not None and packet.pos != position:
                if position is not None and packet.pos - expected > _FRAMING_BYTES:
                    clock.suspect_damage()
                position = expected = packet.pos
            expected += packet.size
            if is_matroska and packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * tick_seconds
                self._last_packet_seconds = max(self._last_packet_seconds, end)
            if packet.stream_index != index or not (frames := self._decode(packet)):
                continue
            start, self._is_cut = clock.seconds, False
            gap, is_lost = clock.advance(packet, frames)
            if is_lost:
                self._losses.add(start, gap)
            if gap:
                yield from blocks.pause(gap)
            for frame in frames:
                yield from blocks.add(frame)
        with suppress(av.FFmpegError):
            for frame in self._decoder.decode(None):
                clock.seconds += frame.samples / frame.rate
                yield from blocks.add(frame)
        yield from blocks.pause(clock.open_pause_seconds)
        clock.seconds += clock.open_pause_seconds
        self._check_end()

    def _make_decoder(self) -> av.AudioCodecContext:
        decoder, headerless = self._stream.codec_context, self._part.headerless
        if headerless and headerless.decoder:
            rate = decoder.rate
            decoder = cast(av.AudioCodecContext, av.CodecContext.create(headerless.decoder, "r"))
            decoder.rate, decoder.layout = rate, "mono"
        # Files are read in parallel already, and threads do not survive a fork.
        decoder.thread_count = 1
        if decoder.name == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        return decoder

    def _decode(self, packet: "av.Packet[Any]") -> list[av.AudioFrame]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            frames = None
        if frames is None or (self._clock.is_near_damage and any(map(is_burst, frames))):
            self._clock.skip(packet)
            return []
        return frames

    def _check_end(self) -> None:
        """Report a track that ends before it should."""
        seconds, missing = self._clock.seconds, self._missing_seconds()
        is_cut = self._clock.has_unread_tail or (self._is_cut and not self._part.ends_in_padding)
        if missing:
            self._losses.broke_off |= is_cut
            self._losses.remark(
                f"the audio ends at {{at}}, {missing:.1f} s short of what its header states",
                seconds,
            )
        elif is_cut and (missing is None or self._part.mp3_frame_count is None):
            self._losses.remark("what follows {at} is cut short or is not audio", seconds)

    def _missing_seconds(self) -> float | None:
        """How much less was read than the header states, or None if it states no length."""
        name, seconds = self._container.format.name.split(",")[0], self._clock.seconds
        stream, tolerance = self._stream, _TRACK_TOLERANCE_SECONDS
        if self._part.missing_share:
            missing = self._part.missing_share * seconds
        elif name == "mp3" and (frames := self._part.mp3_frame_count):
            missing = (
                frames * (1152 if self._stated_rate >= 32000 else 576) / self._stated_rate - seconds
            )
        elif name in _FORMATS_WITH_TRACK_LENGTHS and stream.duration and stream.time_base:
            missing = float(stream.duration * stream.time_base) - seconds
        elif name == "matroska" and self._container.duration and not stream.duration:
            missing = self._container.duration / av.time_base - self._last_packet_seconds
            tolerance = _CONTAINER_TOLERANCE_SECONDS
        else:
            return None
        return missing if missing > tolerance else 0.0
