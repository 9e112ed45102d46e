"""Audio files and standard input, read in blocks."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Protocol, TypeVar, cast

import av
import numpy as np

from dulcet.errors import AudioError
from dulcet.features.kernels import Float32s

SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".webm"}
)
STANDARD_INPUT = "-"
_OPTIONS = {
    # Playlist formats would make FFmpeg open other files and addresses.
    "format_whitelist": "aac,aiff,au,caf,flac,matroska,mov,mp3,ogg,w64,wav",
    "protocol_whitelist": "none",
}
_FILE_BLOCK_SECONDS, _PIPE_BLOCK_SECONDS = 2.0, 0.032

_Reported = TypeVar("_Reported")


@dataclass(frozen=True)
class Audio:
    """An open file. `blocks` gives float32 arrays of shape (samples, channels)."""

    sample_rate: int
    channels: int
    blocks: Iterator[Float32s]


class _Consumer(Protocol[_Reported]):
    def begin(self) -> list[_Reported]: ...
    def feed(self, audio: Float32s) -> list[_Reported]: ...
    def finish(self) -> list[_Reported]: ...
    def close(self) -> None: ...


@contextmanager
def open_audio(path: str | Path) -> Iterator[Audio]:
    """Open a file, or `-` for standard input. Any `AudioError` inside gets the file's name."""
    piped = path == STANDARD_INPUT
    name = "standard input" if piped else path
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            if not cast(BufferedReader, file).peek(1):
                raise AudioError("is empty")
            container = stack.enter_context(
                av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
            )
            if not container.streams.audio:
                raise AudioError("has no audio track")
            stream = container.streams.audio[0]
            seconds = _FILE_BLOCK_SECONDS if file.seekable() else _PIPE_BLOCK_SECONDS
            yield Audio(stream.rate, stream.channels, _blocks(container, stream, seconds))
        except av.FFmpegError as error:
            raise AudioError(f"{name}: not readable as audio ({error.strerror})") from error
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise AudioError(f"{name}: {error.strerror}") from error
        except AudioError as error:
            raise AudioError(f"{name}: {error}", code=error.code) from error


def _blocks(
    container: av.container.InputContainer, stream: av.AudioStream, seconds: float
) -> Iterator[Float32s]:
    rate, channels = stream.rate, stream.channels
    to_float = av.AudioResampler(format="flt", frame_size=round(seconds * rate))

    def convert(frame: av.AudioFrame | None) -> Iterator[Float32s]:
        for block in to_float.resample(frame):
            yield cast(Float32s, block.to_ndarray()).reshape(-1, channels)

    decoded = False
    for frame in container.decode(stream):
        if (frame.rate, frame.layout.nb_channels) != (rate, channels):
            raise AudioError("changes its sample rate or channels part-way through")
        decoded, frame.pts = True, None
        yield from convert(frame)
    if not decoded:
        hint = " (an m4a cannot always be piped)" if "m4a" in container.format.name else ""
        raise AudioError(f"holds no samples that can be read{hint}")
    yield from convert(None)


def read_audio(path: str | Path) -> tuple[Float32s, int]:
    """A whole file in memory, of shape (samples, channels), and its rate."""
    with open_audio(path) as audio:
        return np.concatenate(list(audio.blocks)), audio.sample_rate


def in_real_time(samples: Float32s, sample_rate: int) -> Iterator[Float32s]:
    """Blocks of 20 ms, each when a microphone would have delivered it."""
    block, started = sample_rate // 50, time.monotonic()
    for start in range(0, len(samples), block):
        time.sleep(max(0, started + (start + block) / sample_rate - time.monotonic()))
        yield samples[start : start + block]


def play_file(
    path: str | Path, open_session: Callable[[Audio], _Consumer[_Reported]]
) -> Iterator[_Reported]:
    """Drive a session with a file, and yield its events as they come.

    A file that breaks off part-way is finished there, and then raises `AudioError`.
    """
    with open_audio(path) as audio:
        session, has_begun = open_session(audio), False
        try:
            yield from session.begin()
            for block in audio.blocks:
                yield from session.feed(block)
                has_begun = True
            yield from session.finish()
        except (AudioError, av.FFmpegError):
            if has_begun:
                yield from session.finish()
            raise
        finally:
            session.close()


def find_audio(paths: Iterable[str | Path]) -> list[str]:
    """`paths`, with each folder replaced by the audio files below it, in order of name."""
    found: list[str] = []
    for path in paths:
        if path == STANDARD_INPUT or not Path(path).is_dir():
            found.append(str(path))
            continue
        inside = [
            str(file)
            for file in sorted(Path(path).rglob("*"))
            if file.suffix.lower() in SUFFIXES and file.is_file() and not file.name.startswith(".")
        ]
        if not inside:
            raise AudioError(f"{path}: holds no audio files ({' '.join(sorted(SUFFIXES))})")
        found += inside
    return found
