"""Faults to plant in speech, each of a random kind and strength. Each also returns their times."""

import io

import av
import numpy as np
import soxr


def speech_level(samples, rate):
    """The RMS of the 20 ms frames that are within 25 dB of the loud ones, and which those are."""
    frame = rate // 50
    powers = samples[: len(samples) // frame * frame].reshape(-1, frame).var(axis=1)
    active = powers > np.percentile(powers, 95) / 10**2.5
    return float(np.sqrt(powers[active].mean())), powers


def places(samples, rate, rng, count, *, in_speech=True, apart=0.7):
    """Up to `count` sample positions, in order. In speech, they are within 10 dB of its level."""
    level, powers = speech_level(samples, rate)
    frames = np.flatnonzero(powers > (level**2 / 10 if in_speech else -1))
    frames = frames[(frames > 5) & (frames < len(powers) - 20)]
    chosen = []
    for frame in rng.permutation(frames):
        if len(chosen) < count and all(abs(frame - other) > apart * 50 for other in chosen):
            chosen.append(frame)
    return [int((frame + rng.random()) * (rate // 50)) for frame in sorted(chosen)]


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _added(samples, rate, positions, make):
    samples = samples.copy()
    for position in positions:
        sound = make()[: len(samples) - position]
        samples[position : position + len(sound)] += sound
    return np.clip(samples, -1, 1), [position / rate for position in positions]


def clicks(samples, rate, rng, count):
    """Spikes, steps, bursts and rings of up to 2 ms, peaking 3 to 20 dB over the speech's RMS."""
    level, _ = speech_level(samples, rate)

    def make():
        time = np.arange(max(round(_between(rng, 0.0001, 0.002) * rate), 2)) / rate
        decay = np.exp(-3 * time / time[-1])
        shape = [
            np.ones(max(rate // 16000, 1)),
            np.ones(len(time)),
            rng.normal(size=len(time)) * decay,
            np.cos(2 * np.pi * rng.uniform(1500, 6000) * time) * decay,
        ][rng.integers(4)]
        return shape / np.abs(shape).max() * level * _between(rng, 1.4, 10) * rng.choice([-1, 1])

    return _added(samples, rate, places(samples, rate, rng, count, in_speech=False), make)


def plosives(samples, rate, rng, count):
    """Thumps of 25 to 90 Hz and 40 to 150 ms, with peaks 10 to 22 dB over the speech's RMS."""
    level, _ = speech_level(samples, rate)

    def make():
        time = np.arange(round(rng.uniform(0.04, 0.15) * rate)) / rate
        hertz = _between(rng, 25, 90)
        wave, window = np.sin(2 * np.pi * hertz * time), np.hanning(len(time))
        rumble = soxr.resample(rng.normal(size=64), 2.5 * hertz, rate)[: len(time)]
        shape = [wave * window, wave * np.exp(-4 * time / time[-1]), rumble * window][
            rng.integers(3)
        ]
        return shape / np.abs(shape).max() * level * _between(rng, 3.2, 12.5)

    return _added(samples, rate, places(samples, rate, rng, count), make)


def dropouts(samples, rate, rng, count):
    """10 to 250 ms lost: to silence, to silence with 2 ms fades, or to faint noise."""
    level, _ = speech_level(samples, rate)
    samples, positions, kind = samples.copy(), places(samples, rate, rng, count), rng.integers(3)
    for position in positions:
        hole = samples[position : position + round(_between(rng, 0.01, 0.25) * rate)]
        edge = np.minimum(np.arange(len(hole)), np.arange(len(hole))[::-1])
        hole *= np.clip(1 - edge / (0.002 * rate), 0, 1) * (kind == 1)
        hole += rng.normal(size=len(hole)) * level / 300 * (kind == 2)
    return samples, [position / rate for position in positions]


def _inserted(samples, rate, positions, make):
    pieces, times = [], []
    for start, stop in zip([0, *positions], positions, strict=False):
        pieces.append(samples[start:stop])
        times.append(sum(map(len, pieces)) / rate)
        pieces.append(make(stop))
    return np.concatenate([*pieces, samples[max(positions, default=0) :]]), times


def underruns(samples, rate, rng, count):
    """10 to 300 ms of silence put in."""

    def make(_):
        return np.zeros(round(_between(rng, 0.01, 0.3) * rate), np.float32)

    return _inserted(samples, rate, places(samples, rate, rng, count), make)


def stutter(samples, rate, rng, count):
    """20 to 300 ms played one to four more times."""

    def make(position):
        length = round(_between(rng, 0.02, 0.3) * rate)
        return np.tile(samples[max(position - length, 0) : position], rng.integers(1, 5))

    return _inserted(samples, rate, places(samples, rate, rng, count), make)


def coded(samples, rate, codec, coded_rate, bit_rate=None):
    """`samples` through an FFmpeg codec. The result has the same rate."""
    container = {"libopus": "ogg", "libmp3lame": "mp3", "aac": "mp4"}.get(codec, "wav")
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=coded_rate, layout="mono")
        stream.codec_context.bit_rate = bit_rate or 0
        resampled = np.clip(soxr.resample(samples, rate, coded_rate), -1, 1)
        frame = av.AudioFrame.from_ndarray(resampled[None], format="flt", layout="mono")
        frame.rate = coded_rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    from dulcet.stream.files import read_audio

    decoded, decoded_rate = read_audio(file)
    return soxr.resample(decoded[:, 0], decoded_rate, rate)
