"""What rooms, microphones, lines and haste do to one channel of audio."""

import io
from typing import Any, Literal

import av
import av.filter
import numpy as np
import scipy  # It loads scipy.signal on first use, which spares commands that degrade nothing.
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from dulcet.audio.decoding import G711
from dulcet.features.kernels import Float32s
from dulcet.stream.decoding import encode
from dulcet.training.arrays import Float64s

TELEPHONE_RATE = 8000
_PACKET_SECONDS = 0.02
_FILTER_SECONDS = 0.032
_REFLECTIONS = 12


def plain_room(rate: int, rt60: float, direct_db: float, random: np.random.Generator) -> Float64s:
    """An impulse response: the direct sound, `direct_db` over a tail of decaying white noise."""
    return _after_direct_sound(_decaying_noise(rate, rt60, random), direct_db)


def furnished_room(
    rate: int, rt60: float, direct_db: float, random: np.random.Generator
) -> Float64s:
    """An impulse response with distinct early reflections, whose treble dies sooner."""
    bass, treble = (_decaying_noise(rate, each, random) for each in (rt60, rt60 * 0.7))
    crossover = random.uniform(800, 2500)
    tail = _filtered(bass, rate, 2, crossover, "low")
    tail[: len(treble)] += _filtered(treble, rate, 2, crossover, "high")
    tail[: round(random.uniform(0.001, 0.008) * rate)] = 0
    delays = random.uniform(0.002, 0.04, _REFLECTIONS)
    strength = random.uniform(0, 0.2) * np.linalg.norm(tail)
    tail[(delays * rate).astype(int)] += strength * random.standard_normal(_REFLECTIONS)
    return _after_direct_sound(tail, direct_db)


def microphone(rate: int, db_per_octave: float, ripple_db: Float64s | None = None) -> Float64s:
    """An impulse response that tilts the spectrum about 1 kHz.

    Args:
        ripple_db: Further gains, at frequencies evenly spaced in octaves from 125 Hz to 8 kHz.
    """
    hertz = np.linspace(0, rate / 2, 513)
    octaves = np.log2(np.maximum(hertz, 62.5) / 1000)
    decibels = db_per_octave * octaves
    if ripple_db is not None:
        decibels += np.interp(octaves, np.linspace(-3, 3, len(ripple_db)), ripple_db)
    taps = round(_FILTER_SECONDS * rate) | 1
    return np.asarray(scipy.signal.firwin2(taps, hertz, 10 ** (decibels / 20), fs=rate))


def convolved(samples: Float32s, response: Float64s, *, centred: bool = False) -> Float32s:
    """`samples` through an impulse response, at their own level and length."""
    delay = len(response) // 2 if centred else 0
    whole = scipy.signal.fftconvolve(samples, response.astype(np.float32))
    heard: Float32s = whole[delay:][: len(samples)]
    level = samples.std() / max(heard.std(), 1e-12)
    return heard * np.float32(min(level, 0.95 / max(np.abs(heard).max(), 1e-12)))


def with_noise(samples: Float32s, snr_db: float, random: np.random.Generator) -> Float32s:
    """`samples` with white noise `snr_db` under them."""
    level = samples.std() * np.float32(10 ** (-snr_db / 20))
    return np.asarray(samples + level * random.standard_normal(len(samples), np.float32))


def with_packet_loss(
    samples: Float32s, rate: int, share: float, random: np.random.Generator
) -> Float32s:
    """`samples` with that share of their 20 ms packets silent."""
    packet = round(_PACKET_SECONDS * rate)
    kept = random.random(len(samples) // packet + 1) >= share
    return samples * np.repeat(kept, packet)[: len(samples)]


def through_line(samples: Float32s, rate: int, codec: Literal["mulaw", "gsm"]) -> Float32s:
    """`samples` after a telephone line, at `TELEPHONE_RATE`."""
    narrow = soxr.resample(samples, rate, TELEPHONE_RATE)
    if codec == "mulaw":
        line = _filtered(narrow, TELEPHONE_RATE, 4, (300, 3400), "bandpass")
        return G711["mulaw"][np.frombuffer(encode(line, "mulaw"), np.uint8)]
    coded = io.BytesIO()
    soundfile.write(coded, narrow.clip(-1, 0.999), TELEPHONE_RATE, "GSM610", format="WAV")
    coded.seek(0)
    return np.asarray(soundfile.read(coded, dtype="float32")[0][: len(narrow)])


def through_opus(samples: Float32s, rate: int, bit_rate: int) -> Float32s:
    """`samples` after Opus as a call would use it, at their own rate."""
    encoder = av.AudioCodecContext.create("libopus", "w")
    decoder = av.AudioCodecContext.create("libopus", "r")
    assert isinstance(encoder, av.AudioCodecContext) and isinstance(decoder, av.AudioCodecContext)
    encoder.sample_rate, encoder.format, encoder.bit_rate = 16000, "flt", bit_rate
    encoder.layout = decoder.layout = "mono"
    encoder.options = {"application": "voip", "compression_level": "3"}
    packets = encoder.encode(_frame(soxr.resample(samples, rate, 16000), 16000)) + encoder.encode()
    decoded = [frame.to_ndarray()[0] for packet in packets for frame in decoder.decode(packet)]
    pcm = np.concatenate(decoded).astype(np.float32) / 32768
    return np.asarray(soxr.resample(pcm, decoder.sample_rate, rate))


def at_tempo(samples: Float32s, rate: int, tempo: float) -> Float32s:
    """`samples` spoken `tempo` times as fast, at the same pitch."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=rate, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(tempo)), graph.add("abuffersink")).configure()
    graph.push(_frame(samples, rate))
    graph.push(None)
    parts = [np.empty(0, np.float32)]
    try:
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    except av.EOFError:
        return np.concatenate(parts)


def _filtered(
    samples: Float32s | Float64s, rate: int, order: int, hertz: ArrayLike, kind: str
) -> NDArray[Any]:
    sections = scipy.signal.butter(order, hertz, kind, fs=rate, output="sos")
    return np.asarray(scipy.signal.sosfilt(sections, samples))


def _frame(samples: Float32s, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    return frame


def _decaying_noise(rate: int, rt60: float, random: np.random.Generator) -> Float64s:
    seconds = np.arange(round(rt60 * rate)) / rate
    return random.standard_normal(len(seconds)) * 10 ** (-3 * seconds / rt60)


def _after_direct_sound(tail: Float64s, direct_db: float) -> Float64s:
    return np.append(1.0, tail * 10 ** (-direct_db / 20) / np.linalg.norm(tail))
