"""The worked example of choosing a voice, with a real Piper voice and three of its lines."""

import re
import shutil
import subprocess
import sys

import soundfile

from dulcet.stream.scorer import SAMPLE_FILE
from tests.conftest import ROOT
from tests.protocols.switchboard import switchboard

VOICE = "en_US-ljspeech-medium"


def test_a_voice_speaks_is_compared_and_is_watched(native, tmp_path):
    shutil.copytree(ROOT / "examples" / "choose_a_voice", tmp_path, dirs_exist_ok=True)
    lines = tmp_path / "lines.txt"
    lines.write_text("\n".join(lines.read_text().splitlines()[:3]))

    def run(script, *arguments):
        command = [sys.executable, script, *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run("speak.py", VOICE)
    (tmp_path / "person").mkdir()
    soundfile.write(tmp_path / "person" / "sample.wav", *soundfile.read(SAMPLE_FILE))
    table = run("compare.py", f"replies/{VOICE}", "person")
    with switchboard(native) as board:
        watched = run("watch.py", VOICE, board.url)

    rows = re.findall(r"  (\w+) +(\d+)  \((\d+) to (\d+)\)", table)
    assert [name for name, *_ in rows] == 2 * ["likability", *native.card.traits]
    assert all(int(low) <= int(value) <= int(high) for _, value, low, high in rows)
    person = native.score_file(SAMPLE_FILE)[-1]
    assert abs(int(rows[len(rows) // 2][1]) - person.percentile) <= 1
    assert "unchecked" in table

    name = f"Receptionist ({VOICE})"
    assert f"{name}: percentile so far" in watched
    assert watched.endswith("\n0 s went unscored\n")
    assert [(stream.speaker, stream.team) for stream in board.ended] == [(name, "Bots")]
