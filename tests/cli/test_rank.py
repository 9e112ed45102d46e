import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from dulcet.cli.main import main
from dulcet.stream.scorer import SAMPLE_FILE
from dulcet.training.misreadings import espeak
from tests.conftest import unavailable

WEIGHED = """
import pathlib, sys
from dulcet.cli.main import main
try:
    main()
finally:
    # getrusage would report the peak of the process that started this one.
    peak = pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(int(peak) // 1024, file=sys.stderr)
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copy(SAMPLE_FILE, tmp_path / "natural.flac")
    return tmp_path


def test_espeak_is_not_ranked_and_the_verdict_is_in_words(folder):
    if not shutil.which("espeak-ng"):
        unavailable("espeak-ng is not installed")
    words = "Good morning, and thank you for calling. How may I help you today?"
    soundfile.write(folder / "robot.wav", *espeak(words, np.random.default_rng(1)))
    result = CliRunner().invoke(main, ["rank", str(folder), "--by", "Likability"])
    assert "Not ranked" in result.stdout and "robot" in result.stdout.split("Not ranked")[1]
    assert "such voices are rated" in " ".join(result.stdout.split())


def test_an_hour_of_silence_is_never_held_in_memory(folder):
    with soundfile.SoundFile(folder / "silence.flac", "w", 48000, 1) as file:
        for _ in range(60):
            file.write(np.zeros(48000 * 60, np.int16))
    command = [sys.executable, "-c", WEIGHED, "rank", folder, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["unscored"] == ["silence"]
    assert int(done.stderr.split()[-1]) < 600  # Its samples alone would take 690 MB.
