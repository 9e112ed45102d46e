"""Have Piper voices say the same lines, into replies/VOICE/: python speak.py VOICE..."""

import os
import sys
import wave
from pathlib import Path

# Piper runs on ONNX Runtime, which otherwise reports its use to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from piper import PiperVoice
from piper.download_voices import download_voice

LINES = Path(__file__).with_name("lines.txt").read_text(encoding="utf-8").splitlines()
DOWNLOADS = Path("piper-voices")

DOWNLOADS.mkdir(exist_ok=True)
for name in sys.argv[1:] or sys.exit(__doc__):
    download_voice(name, DOWNLOADS)
    voice = PiperVoice.load(DOWNLOADS / f"{name}.onnx")
    folder = Path("replies", name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, line in enumerate(LINES, 1):
        with wave.open(str(folder / f"{number:02}.wav"), "wb") as file:
            voice.synthesize_wav(line, file)
    print(f"{len(LINES)} lines in {folder}")
