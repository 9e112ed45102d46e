"""The files that the examples speak of, small enough to be quick."""

import itertools
import re
import shutil

import numpy as np
import soundfile

import dulcet
from dulcet.models.model import BUNDLED_FOLDER
from dulcet.stream.client import DEFAULT_URL
from dulcet.stream.files import read_audio
from dulcet.training.tables import write_table
from tests.conftest import ROOT
from tests.recordings import encoded
from tests.signals import speech
from tests.training.studies import read_rows

VOICES, LISTENERS = 12, ("kim", "lee", "max")
_AUDIO_NAME = re.compile(r"(?<![\w/.*-])[\w-]+(\.(?:aiff|flac|m4a|mkv|mp3|mp4|ogg|wav|webm))\b")


def write_study(folder, data):
    """Real voices in recordings/, with made-up judgements of them."""
    (folder / "recordings").mkdir()
    random, corpus = np.random.default_rng(0), data / "libritts-p"
    rows = list({row["voice"]: row for row in read_rows(corpus / "voices.csv")}.values())[:VOICES]
    names = [f"voice-{row['voice']}" for row in rows]
    for name, row in zip(names, rows, strict=True):
        samples, rate = read_audio(corpus / row["file"])
        soundfile.write(folder / "recordings" / f"{name}.wav", samples[: 6 * rate], rate)
    merit = dict(zip(names, np.linspace(2, 6, VOICES), strict=True))
    pairs = [
        [listener, *sorted(pair, key=lambda name: random.normal() - merit[name])]
        for listener, pair in itertools.product(LISTENERS, itertools.combinations(names, 2))
    ]
    tables = {
        "voices.csv": [["voice", "file"], *([name, f"recordings/{name}.wav"] for name in names)],
        "ratings.csv": [
            ["voice", "listener", "likability", "warmth", "trust"],
            *(
                [name, listener, *(round(merit[name] + random.uniform(-1, 1)) for _ in range(3))]
                for name, listener in itertools.product(names, LISTENERS)
            ),
        ],
        "pairs.csv": [["listener", "winner", "loser"], *pairs],
        "comparisons.csv": [["listener", "winner", "loser"], *pairs],
        "features.csv": [["voice", "x", "y"], *([n, merit[n], random.normal()] for n in names)],
        "calls.csv": [["file", "speaker"], *([f"recordings/{n}.wav", n] for n in names[:2])],
    }
    for name, (header, *table) in tables.items():
        write_table(folder / name, header, table)
    (folder / "script.txt").write_text("Thank you for calling.\n")


def furnish(folder, study, text, rewrite):
    """Fill `folder` with the study, and with whatever else the page's `text` names."""
    shutil.copytree(study, folder, dirs_exist_ok=True)
    shutil.copytree(study, folder / "listening-test")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for example in (folder / "examples").glob("*.py"):
        source = re.sub(r"(?<=[=(])DEFAULT_URL", repr(DEFAULT_URL), example.read_text())
        example.write_text(rewrite(source))
    for name in ("auditions", "calls", "takes"):
        (folder / name).mkdir()
        for recording in sorted((study / "recordings").iterdir())[:3]:
            shutil.copy(recording, folder / name)
    (folder / "archive" / "Ada").mkdir(parents=True)
    (folder / "archive" / "Ada" / "monday.wav").write_bytes(encoded(".wav"))
    for match in _AUDIO_NAME.finditer(text):
        if "call." in match[0]:
            both = np.column_stack([speech(8000), np.roll(speech(8000), 8000)])
            soundfile.write(folder / match[0], both, 8000, format="WAV")
        else:
            (folder / match[0]).write_bytes(encoded(match[1]))
    for name in re.findall(r"--listener ([\w-]+)\.json", text):
        dulcet.Calibration(dulcet.Scorer().card, name).profile().write(folder / f"{name}.json")
    shutil.copytree(BUNDLED_FOLDER / "native", folder / "my-model")
