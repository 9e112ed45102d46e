"""Writes a tiny study into the current folder: the sample at 24 pitches, and their ratings."""

import wave
from pathlib import Path

import numpy as np

from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import SAMPLE_FILE

samples, rate = read_audio(SAMPLE_FILE)
random = np.random.default_rng(0)
voices, ratings = ["voice,file"], ["voice,listener,likability"]
Path("voices").mkdir()
for number in range(24):
    with wave.open(f"voices/{number}.wav", "wb") as file:
        file.setparams((1, 2, round(rate * (0.94 + number / 200)), 0, "NONE", ""))
        start = number * rate // 3
        file.writeframes(encode(samples[start : start + 6 * rate], "pcm_s16le"))
    voices.append(f"v{number},voices/{number}.wav")
    ratings += (f"v{number},{name},{number / 5 + random.uniform(1, 2):.1f}" for name in "abc")
Path("voices.csv").write_text("\n".join(voices))
Path("ratings.csv").write_text("\n".join(ratings))
