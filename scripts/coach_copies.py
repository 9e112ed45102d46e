"""Copies of a reference recording with known faults, from which the coach's estimators learn.

benchmarks/coach.py plants its faults by other methods, so keep the two apart.
"""

from dataclasses import dataclass

import av
import av.filter
import numpy as np
import soxr
from scipy import signal

from dulcet.audio.decoding import G711
from dulcet.stream.decoding import encode
from dulcet.stream.takes import TAKE_RATE as RATE


@dataclass
class Truth:
    """What was done to a copy."""

    speed: float = 1.0
    treble_change_db: float = 0.0
    reverberation_seconds: float = 0.0
    snr_db: float = np.inf
    telephone: bool = False


def random_copy(samples, rng):
    """`samples` with a random mixture of faults and of differences that are no fault."""
    truth = Truth()
    if rng.random() < 0.45:
        truth.speed = rng.uniform(1.1, 1.9) if rng.random() < 0.8 else rng.uniform(0.65, 0.9)
    # A larger or smaller talker: pitch and formants move together.
    size = np.exp(rng.uniform(-0.2, 0.35)) if rng.random() < 0.3 else 1.0
    samples = soxr.resample(samples, RATE * size, RATE, "LQ") if size != 1 else samples
    if (tempo := truth.speed / size) != 1:
        samples = (overlap_add if rng.random() < 0.8 else phase_vocoder)(samples, tempo)
    if rng.random() < 0.33:
        samples, truth.reverberation_seconds = room(samples, rng)
    if rng.random() < 0.3:
        samples, truth.treble_change_db = treble(samples, rng)
    if rng.random() < 0.3:
        truth.snr_db = rng.uniform(3, 35)
        samples = noise(samples, truth.snr_db, rng)
    if rng.random() < 0.08:
        ceiling = np.quantile(np.abs(samples), rng.uniform(0.75, 0.99))
        samples = np.clip(samples, -ceiling, ceiling)
    samples = samples * (0.04 / samples.std())
    if rng.random() < 0.3:
        samples, truth.telephone = telephone(samples), True
    return samples.astype(np.float32), truth


def overlap_add(samples, tempo):
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=RATE, layout="mono")
    graph.link_nodes(source, graph.add("atempo", f"{max(tempo, 0.5)}"), graph.add("abuffersink"))
    graph.configure()
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate = RATE
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(parts)


def phase_vocoder(samples, tempo):
    spectra = signal.stft(samples, nperseg=512, noverlap=384)[2]
    before = np.arange(0, spectra.shape[1] - 1, tempo).astype(int)
    angles = np.angle(spectra)
    phases = np.cumsum(angles[:, before + 1] - angles[:, before], axis=1)
    moved = np.abs(spectra[:, before + 1]) * np.exp(1j * (angles[:, :1] + phases))
    return signal.istft(moved, nperseg=512, noverlap=384)[1]


def room(samples, rng):
    """The samples in a room, and three times the time that its response takes to fall 20 dB."""
    rt60, direct_db = rng.uniform(0.15, 1.2), rng.uniform(-10, 10)
    time = np.arange(round(rt60 * RATE)) / RATE
    tail = rng.standard_normal(len(time))
    # Early reflections are sparse, and treble dies sooner than bass.
    density = np.clip((time / rng.uniform(0.005, 0.08)) ** 2, 0.01, 1)
    tail *= (rng.random(len(time)) < density) / np.sqrt(density)
    bass = signal.sosfilt(signal.butter(1, 1500, fs=RATE, output="sos"), tail)
    decay = 10 ** (-3 * time / rt60)
    tail = bass * decay + (tail - bass) * decay ** rng.uniform(1, 1.6)
    tail[: rng.integers(16, 320)] = 0
    response = tail / np.linalg.norm(tail)
    response[0] = 10 ** (direct_db / 20)
    left = np.cumsum(response[::-1] ** 2)[::-1]
    seconds = 3 * np.count_nonzero(left > left[0] / 100) / RATE
    return signal.fftconvolve(samples, response)[: len(samples)], seconds


def treble(samples, rng):
    """The samples through a low-pass filter or a tilt, and the change at 2.5 kHz over 500 Hz."""
    if rng.random() < 0.6:
        corner, order = rng.uniform(500, 2500), rng.choice([1, 2, 3, 4, 8])

        def gain(hertz):
            return (1 + (hertz / corner) ** (2 * order)) ** -0.5
    else:
        per_octave = rng.uniform(-10, 4)

        def gain(hertz):
            return 10 ** (per_octave * np.log2(np.maximum(hertz, 250) / 500) / 20)

    hertz = np.linspace(0, RATE / 2, 257)
    taps = signal.firwin2(255, hertz, gain(hertz), fs=RATE)
    return signal.oaconvolve(samples, taps, "same"), 20 * np.log10(gain(2500) / gain(500))


def noise(samples, snr_db, rng):
    hiss = signal.lfilter([1], [1, -rng.choice([0, 0.6, 0.9, 0.97])], rng.normal(size=len(samples)))
    if rng.random() < 0.4:
        # A murmur, which fills the dips in speech as a room does: the voice itself, backwards.
        shifts = rng.integers(len(samples), size=rng.integers(4, 16))
        hiss = sum(np.roll(samples[::-1], shift) for shift in shifts)
    return samples + hiss * (samples.std() / hiss.std() * 10 ** (-snr_db / 20))


def telephone(samples):
    line = signal.butter(4, (300, 3400), "bandpass", fs=8000, output="sos")
    narrow = signal.sosfilt(line, soxr.resample(samples, RATE, 8000))
    return soxr.resample(
        G711["mulaw"][np.frombuffer(encode(narrow, "mulaw"), np.uint8)], 8000, RATE
    )
