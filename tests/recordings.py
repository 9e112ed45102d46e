"""Recordings as recorders leave them, made from the bundled sample by the ffmpeg program."""

import io
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import correlate

from dulcet.stream.files import open_audio
from dulcet.stream.scorer import SAMPLE_FILE
from tests.conftest import unavailable
from tests.signals import speech

SECONDS = len(speech()) / 16000


@cache
def encoded(suffix, options="", *, piped=False):
    """The sample as a file's bytes. A writer to a pipe cannot go back to its header."""
    if not shutil.which("ffmpeg"):
        unavailable("ffmpeg is not installed")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"a{suffix}")
        target = ["-f", suffix[1:], "-"] if piped else [file]
        arguments = [SAMPLE_FILE if word == "SAMPLE" else word for word in options.split()]
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", SAMPLE_FILE, *arguments, *target]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return output if piped else file.read_bytes()


def write_silence(path, hours):
    """A FLAC file of about 150 kB an hour."""
    with soundfile.SoundFile(path, "w", 8000, 1, compression_level=0.5) as file:
        for _ in range(round(hours * 60)):
            file.write(np.zeros(60 * 8000, np.int16))


class Pipe(io.RawIOBase):
    """Gives its bytes once, a few at a time."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def read(self, count):
        return self.content.read(min(count, 777))


def read(content, name="a", *, piped=False):
    """The samples, their rate, and the warnings."""
    said = []
    file = Pipe(content) if piped else io.BytesIO(content)
    with open_audio(file, name=name, on_warning=said.append) as audio:
        return np.concatenate(list(audio.blocks)), audio.sample_rate, said


def delay(samples, rate, channel=0):
    """How many seconds late the sample's last third comes. It must be there."""
    wanted = _envelope(speech(), 16000)
    start = len(wanted) * 2 // 3
    wanted, found = wanted[start:-50], _envelope(samples[:, channel], rate)
    best = correlate(found, wanted - wanted.mean(), "valid").argmax()
    assert np.corrcoef(found[best : best + len(wanted)], wanted)[0, 1] > 0.9
    return (best - start) / 100


def _envelope(samples, rate):
    step = rate // 100
    return samples[: len(samples) // step * step].reshape(-1, step).std(axis=1)
