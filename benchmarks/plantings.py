"""Faults and harmless differences to plant in a recording at 16 kHz.

None is made as in scripts/coach_copies.py, from which the coach's estimators learn. They need
sox, ffmpeg with rubberband, and Praat through parselmouth.
"""

import itertools
import subprocess
from functools import cache, partial

import numpy as np
import parselmouth
import soxr
from harness import DATA
from parselmouth.praat import call
from scipy.signal import fftconvolve

from dulcet.stream.files import read_audio

RATE = 16000
_SOX_RAW = f"-t f32 -r {RATE} -c 1 -"
_FFMPEG_RAW = f"-f f32le -ar {RATE} -ac 1"


def _pipe(content, command):
    return subprocess.run(command.split(), input=content, capture_output=True, check=True).stdout


def sox(effects, samples):
    raw = _pipe((samples / 4).astype("f4").tobytes(), f"sox -R {_SOX_RAW} {_SOX_RAW} {effects}")
    return 4 * np.frombuffer(raw, np.float32)


def ffmpeg(output, samples):
    """Through a filter or a codec, and back."""
    coded = _pipe(samples.astype("f4").tobytes(), f"ffmpeg {_FFMPEG_RAW} -i - {output} -")
    return np.frombuffer(_pipe(coded, f"ffmpeg -i - {_FFMPEG_RAW} -"), np.float32)


def _sound(samples):
    return parselmouth.Sound(samples.astype(np.float64), RATE)


def praat_tempo(speed, samples):
    return call(_sound(samples), "Lengthen (overlap-add)", 60, 500, 1 / speed).values[0]


def praat_voice(samples, formants=1.0, pitch_hz=0.0, pitch_range=1.0):
    """A pitch of zero keeps the voice's own."""
    changed = call(_sound(samples), "Change gender", 60, 500, formants, pitch_hz, pitch_range, 1.0)
    return changed.values[0]


def pauses(seconds, every_seconds, samples, *, room_tone):
    """A pause at the quietest moment of each stretch, but for the take's two ends."""
    power = np.convolve(
        (samples[: len(samples) // 160 * 160] ** 2).reshape(-1, 160).sum(1), [1] * 15
    )
    step = round(100 * every_seconds)
    starts = range(100, len(power) - 100 - step // 2, step)
    cuts = [160 * (at + power[at : min(at + step, len(power) - 100)].argmin() - 7) for at in starts]
    quietest = 160 * (power[15:-15].argmin() + 1)
    pause = np.resize(samples[quietest : quietest + 2400], round(seconds * RATE)) * room_tone
    parts = np.split(samples, cuts)
    return np.concatenate([each for part in parts for each in (pause, part)][1:])


def gain(decibels, samples):
    return samples * 10 ** (decibels / 20)


def overdriven(share, samples):
    return np.clip(samples / np.quantile(np.abs(samples), 1 - share), -1, 1)


@cache
def _background(name):
    if name == "hum":
        time = np.arange(RATE) / RATE
        return sum(np.sin(2 * np.pi * 50 * k * time + k * k) / k for k in range(1, 20))
    if name == "babble":
        files = sorted((DATA / "libritts-p" / "audio").glob("*-*-*.flac"))[::40]
        voices = [np.resize(read_audio(file)[0][:, 0], 20 * RATE) for file in files]
        return sum(voice / voice.std() for voice in voices)
    sound, rate = read_audio(min((DATA / "nonspeech").glob(f"{name}*")))
    return soxr.resample(sound[:, 0], rate, RATE)


def background(name, snr_db, samples):
    noise = np.resize(_background(name), len(samples))
    return samples + noise * (samples.std() / noise.std() * 10 ** (-snr_db / 20))


@cache
def _room_response(reflection, distance):
    """A room of 6 by 4.5 by 3 metres, by the image method (Allen and Berkley, 1979)."""
    size, source = np.array([6, 4.5, 3]), np.array([1.7, 1.9, 1.5])
    microphone = source + np.array([distance, 0.1, -0.2])
    cells = np.array(list(itertools.product(range(-40, 41), repeat=3)))
    images = cells * size + np.where(cells % 2, size - source, source)
    metres = np.linalg.norm(images - microphone, axis=1)
    delays = np.rint((metres - metres.min()) / 343 * RATE).astype(int)
    response = np.bincount(delays, (-reflection) ** np.abs(cells).sum(1) / metres)[:RATE]
    return response / np.linalg.norm(response)


def room(reflection, distance, samples):
    return fftconvolve(samples, _room_response(reflection, distance))[: len(samples)]


def telephone(samples):
    return ffmpeg("-ar 8000 -c:a pcm_alaw -f wav", sox("sinc 300-3400", samples))


# Differences that must draw no advice.
HARMLESS = {
    "as recorded": lambda samples: samples,
    "A-law telephone line": telephone,
    "Opus at 16 kbit/s": partial(ffmpeg, "-c:a libopus -b:a 16k -f ogg"),
    "deep voice (Praat, 85 Hz)": partial(praat_voice, formants=0.88, pitch_hz=85),
    "child's voice (Praat, 290 Hz)": partial(praat_voice, formants=1.25, pitch_hz=290),
}
# For each (cue, direction) that should be advised, the ways of planting its fault.
FAULTS = {
    ("pace", "lower"): {
        "sox tempo ×1.45": partial(sox, "tempo -s 1.45"),
        "Praat ×1.55": partial(praat_tempo, 1.55),
        "rubberband ×1.7": partial(ffmpeg, "-af rubberband=tempo=1.7 -f wav"),
    },
    ("pitch_range", "raise"): {
        "Praat, flat": partial(praat_voice, pitch_range=0.0),
        "Praat, a quarter of the range": partial(praat_voice, pitch_range=0.25),
    },
    ("pauses", "lower"): {
        "2.5 s of room tone every 6 s": partial(pauses, 2.5, 6, room_tone=True),
        "1.5 s of silence every 2.5 s": partial(pauses, 1.5, 2.5, room_tone=False),
    },
    ("level", "raise"): {"−20 dB": partial(gain, -20), "−45 dB": partial(gain, -45)},
    ("clipping", "lower"): {
        "1% of samples": partial(overdriven, 0.01),
        "8%, then −12 dB and MP3": lambda samples: ffmpeg(
            "-ar 44100 -b:a 128k -f mp3", gain(-12, overdriven(0.08, samples))
        ),
    },
    ("noise", "lower"): {
        "rain at 15 dB": partial(background, "rain", 15),
        "helicopter at 0 dB": partial(background, "helicopter", 0),
        "babble at 10 dB": partial(background, "babble", 10),
        "mains hum at 10 dB": partial(background, "hum", 10),
    },
    ("brightness", "raise"): {
        "sox lowpass 900": partial(sox, "lowpass 900"),
        "sox sinc −1800": partial(sox, "sinc -1800"),
        "sox shelf −22 dB": partial(sox, "treble -22 1500 1s"),
    },
    ("reverberation", "lower"): {
        "sox reverb": partial(sox, "reverb 75 50 100 100 0 2 channels 1"),
        "image method, 1.5 m": partial(room, 0.9, 1.5),
    },
}
