"""A whole recording: its parts one after another, and its tracks side by side."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import tee
from typing import BinaryIO

import av
from av.container import InputContainer

from dulcet.audio.blocks import BlockMaker, Pause, Piece, check_rate, fit_channels, side_by_side
from dulcet.audio.decoding import MAX_CHANNELS
from dulcet.audio.formats import AMBIGUOUS_SUFFIXES
from dulcet.audio.losses import Losses
from dulcet.audio.parts import Part, split
from dulcet.audio.source import Source
from dulcet.audio.tracks import TrackReader, demux
from dulcet.errors import AudioError

_FILE_BLOCK_SECONDS, _PIPE_BLOCK_SECONDS = 2.0, 0.032


class Recording:
    """Its rate and channels are those that it begins with. Raises `AudioError`."""

    def __init__(self, file: BinaryIO, suffix: str) -> None:
        source = Source(file)
        if not source.read(0, 1):
            raise AudioError("is empty")
        self.losses = Losses()
        self._suffix = suffix
        self._block_seconds = _PIPE_BLOCK_SECONDS if source.size is None else _FILE_BLOCK_SECONDS
        self._parts = split(source, suffix)
        self._containers = ExitStack()
        try:
            self._part, self._container, self._tracks = self._open_first()
            self.sample_rate = max(check_rate(track.codec_context.rate) for track in self._tracks)
        except BaseException:
            self.close()
            raise
        self.channels = sum(track.codec_context.channels for track in self._tracks)

    def close(self) -> None:
        self._containers.close()

    def pieces(self) -> Generator[Piece]:
        """Blocks of shape (samples, channels), and the pauses between them."""
        position, has_samples = 0, False
        first_kind = self._part.kind
        while True:
            for piece in self._read_part():
                if not isinstance(piece, Pause):
                    at = position / self.sample_rate - self.losses.part_start
                    piece, has_samples = fit_channels(piece, self.channels, self.losses, at), True
                position += len(piece)
                yield piece
            self.losses.part_start = position / self.sample_rate
            if not self._open_next():
                break
            self.losses.broke_off = False
        if not has_samples:
            is_piped_mp4 = first_kind == "mp4" and not self._part.is_seekable
            hint = " (an m4a cannot always be piped)" if is_piped_mp4 else ""
            raise AudioError(f"holds no samples that can be read{hint}")

    def _open_first(self) -> tuple[Part, InputContainer, list[av.AudioStream]]:
        """The first part that opens. If none does, the error is that of the first."""
        errors: list[AudioError] = []
        for part in self._parts:
            try:
                opened = part, *self._open(part)
            except AudioError as error:
                if not part.is_seekable and part.kind != "id3":
                    raise  # The pipe may never end.
                if not part.is_only_a_tag:
                    errors = errors or [error]
                continue
            if errors:
                self.losses.remark("a joined part at the start could not be read")
            return opened
        raise errors[0] if errors else AudioError("not readable as audio")

    def _open_next(self) -> bool:
        for part in self._parts:
            try:
                self._container, self._tracks = self._open(part)
            except AudioError:
                if not part.is_only_a_tag:
                    self.losses.remark("a joined part at {at} could not be read")
            else:
                self._part = part
                return True
        return False

    def _open(self, part: Part) -> tuple[InputContainer, list[av.AudioStream]]:
        self._containers.close()
        try:
            container = self._containers.enter_context(part.open())
        except av.FFmpegError as error:
            raise AudioError(f"not readable as audio ({self._cause(part, error)})") from error
        if not container.streams.audio:
            raise AudioError("has no audio track")
        tracks = [track for track in container.streams.audio if _can_decode(track)]
        if not tracks:
            is_unknown = container.streams.audio[0].codec_context is None
            cause = "FFmpeg has no decoder for its codec" if is_unknown else "no valid frame"
            raise AudioError(f"not readable as audio ({cause})")
        if (channels := sum(track.codec_context.channels for track in tracks)) > MAX_CHANNELS:
            message = f"there are {channels} channels, not 1 to {MAX_CHANNELS}"
            raise AudioError(message, code="bad_format")
        for number, track in enumerate(container.streams.audio, 1):
            if not _can_decode(track):
                self.losses.remark(f"audio track {number} cannot be decoded and has no channel")
        return container, tracks

    def _cause(self, part: Part, error: av.FFmpegError) -> str:
        if self._suffix in AMBIGUOUS_SUFFIXES:
            return (
                f"{self._suffix} does not say the rate or the encoding: "
                "use a suffix that does, such as .ulaw, .alaw, .sln or .sln16"
            )
        if part.kind == "mp4":
            return "its index is damaged, or was never written because the recorder stopped"
        return str(error.strerror)

    def _read_part(self) -> Iterator[Piece]:
        part, count = self._part, len(self._tracks)
        containers = [self._container] * count
        if part.is_seekable:
            # With a reader for each track, none piles up while another has a long pause.
            containers[1:] = (self._containers.enter_context(part.open()) for _ in range(1, count))
            reads = [demux(container) for container in containers]
        else:
            reads = list(tee(demux(self._container), count))
        channels = [track.codec_context.channels for track in self._tracks]
        tracks = [
            TrackReader(part, container, track.index, self.losses).read(
                packets, BlockMaker(self.sample_rate, width, self._block_seconds, self.losses)
            )
            for container, track, packets, width in zip(
                containers, self._tracks, reads, channels, strict=True
            )
        ]
        return tracks[0] if count == 1 else side_by_side(tracks, channels)


def _can_decode(track: av.AudioStream) -> bool:
    codec = track.codec_context
    return codec is not None and codec.rate > 0 and codec.channels > 0
