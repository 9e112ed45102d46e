"""Everything that a delivery specification asks about a file, measured in one pass."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dulcet.audio.formats import open_container
from dulcet.check.faults import FaultFinder, merged
from dulcet.check.findings import Finding
from dulcet.check.frames import DIGITAL_SILENCE, FramePowers, decibels, runs, speech_frames
from dulcet.check.loudness import LoudnessMeter
from dulcet.features.kernels import Float32s, Float64s
from dulcet.stream.files import STANDARD_INPUT, AudioSource, open_audio

MAX_HOURS = 12
_PAUSE_FRAMES, _SHORTEST_WORD_FRAMES = 50, 5
# Room noise keeps within this ratio from one tenth of a second to the next. Breath does not.
_STEADY = 4
_PACKETS_SAMPLED = 2000


@dataclass(frozen=True)
class Encoding:
    """How a file is stored. The bit rate is in kilobits a second."""

    codec: str
    is_lossless: bool
    bit_rate: float
    is_constant: bool


@dataclass(frozen=True)
class Measures:
    """Levels are in decibels below full scale, and −inf for silence.

    Attributes:
        rms: Of the whole file and all its channels.
        noise_floor: The RMS of the quietest half second that is not digital silence.
        has_pause: Whether that half second was steady, as room noise is and speech is not.
        head_seconds, tail_seconds: The time before the first word and after the last.
        encoding: Known only for a file on disk.
    """

    seconds: float
    sample_rate: int
    channels: int
    rms: float
    peak: float
    true_peak: float
    loudness: float
    noise_floor: float
    has_pause: bool
    head_seconds: float
    tail_seconds: float
    faults: list[Finding]
    encoding: Encoding | None = None


def measure_file(source: AudioSource, *, name: str | None = None) -> Measures:
    """Raises `AudioError`. `source` and `name` are as for `open_audio`."""
    with open_audio(source, name=name, max_seconds=MAX_HOURS * 3600) as audio:
        measures = measure(audio.blocks, audio.sample_rate, audio.channels)
    if isinstance(source, str | Path) and source != STANDARD_INPUT and Path(source).is_file():
        return replace(measures, encoding=read_encoding(Path(source)))
    return measures


def measure(blocks: Iterable[Float32s], sample_rate: int, channels: int) -> Measures:
    """`blocks` have the shape (samples, channels)."""
    meter = LoudnessMeter(sample_rate, channels)
    finders = [FaultFinder(sample_rate) for _ in range(channels)]
    frames = [FramePowers(sample_rate, centred=False) for _ in range(channels)]
    samples, energy, peak = 0, 0.0, 0.0
    for block in blocks:
        meter.push(block)
        samples += len(block)
        energy += float(np.square(block).sum(dtype=np.float64))
        peak = max(peak, float(np.abs(block).max(initial=0)))
        for channel, finder, framer in zip(block.T, finders, frames, strict=True):
            finder.push(channel)
            framer.push(channel)
    powers, seconds = np.mean([framer.powers for framer in frames], axis=0), samples / sample_rate
    noise, has_pause = _quietest(powers)
    is_word = speech_frames(powers) & (powers > _STEADY * noise * has_pause)
    sounds = runs(is_word)
    words = sounds[sounds[:, 1] - sounds[:, 0] >= _SHORTEST_WORD_FRAMES] * frames[0].frame_seconds
    loudness, true_peak = meter.finish()
    return Measures(
        seconds=seconds,
        sample_rate=sample_rate,
        channels=channels,
        rms=decibels(energy / max(samples * channels, 1)),
        peak=decibels(peak**2),
        true_peak=max(true_peak, decibels(peak**2)),
        loudness=loudness,
        noise_floor=decibels(noise),
        has_pause=has_pause,
        head_seconds=float(words[0, 0]) if len(words) else 0.0,
        tail_seconds=seconds - float(words[-1, 1]) if len(words) else 0.0,
        faults=merged([fault for finder in finders for fault in finder.finish()]),
    )


def _quietest(powers: Float64s) -> tuple[float, bool]:
    """The power of the quietest half second, and whether it is a pause."""
    if len(powers) < _PAUSE_FRAMES:
        return float(powers.sum()) / max(len(powers), 1), False
    windows = sliding_window_view(powers, _PAUSE_FRAMES)
    # Padding with zeros does not make a room quiet.
    means = np.where(windows.min(axis=1) > DIGITAL_SILENCE, windows.mean(axis=1), math.inf)
    quietest = int(means.argmin())
    tenths = windows[quietest].reshape(5, -1).mean(axis=1)
    is_pause = bool(tenths.max() < _STEADY * tenths.min() and means[quietest] < powers.mean() / 4)
    is_gated = math.isinf(means[quietest]) or windows.max(axis=1).min() <= DIGITAL_SILENCE
    return (0.0, True) if is_gated and not is_pause else (float(means[quietest]), is_pause)


def read_encoding(path: Path) -> Encoding:
    try:
        with path.open("rb") as file, open_container(file, None, {}) as container:
            stream = container.streams.audio[0]
            codec = stream.codec_context.codec
            packets = islice(container.demux(stream), _PACKETS_SAMPLED)
            sizes = [packet.size for packet in packets if packet.size][:-1] or [0]
            # At a constant bit rate, MP3's frames differ only by a byte of padding.
            is_constant = max(sizes) - min(sizes) <= 1
            bit_rate = (stream.codec_context.bit_rate or container.bit_rate or 0) / 1000
            return Encoding(codec.canonical_name, codec.lossless, bit_rate, is_constant)
    except (av.FFmpegError, IndexError, AttributeError):
        return Encoding(path.suffix.lstrip(".").lower() or "raw audio", False, 0, True)
