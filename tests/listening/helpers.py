"""Listening tests for the tests: one in memory with a clock to set, and the real command."""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dulcet.listening.design import Clip, Design, DesignSettings
from dulcet.listening.questions import parse_questions
from dulcet.listening.schedule import BalancedSchedule
from dulcet.listening.store import Store
from dulcet.listening.trials import TrialRunner
from tests.servers import wait_for

SECONDS = 2.0
RELEASED_TEST = Path(__file__).parents[1] / "fixtures" / "v1" / "listening-test"
LATER_TEST = Path(__file__).parents[1] / "fixtures" / "v2" / "listening-test"


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def make_design(voices=12, mode="rating", trials=60, blocks="", questions=()):
    """Voices that alternate between two sexes. Every clip's file is `clip.wav`."""
    clips = tuple(
        Clip(f"v{n:02}", f"s{n}", {"sex": "fm"[n % 2]}, "clip.wav", SECONDS, f"secret{n}.wav", 0)
        for n in range(voices)
    )
    return Design(
        DesignSettings(mode, blocks, questions=parse_questions(questions)),
        trials,
        clips,
        {},
        "organiser-secret",
    )


def make_runner(store, clock, **design):
    if store.design is None:
        store.save_design(make_design(**design))
        (store.folder / "clip.wav").write_bytes(b"RIFF")
    return TrialRunner(store, BalancedSchedule(store.design, store.listeners, seed=0), clock)


def copy_recordings(data, folder, count):
    """One recording each of `count` real speakers."""
    files = sorted((data / "libritts-p" / "audio").glob("*-*.flac"))
    folder.mkdir(parents=True, exist_ok=True)
    for file in list({file.name.split("-")[0]: file for file in files}.values())[:count]:
        shutil.copy(file, folder)
    return folder


def released_test(folder, fixture=RELEASED_TEST):
    """A copy of the released fixture, and the arguments that resume it."""
    results = Path(shutil.copytree(fixture, folder / "results"))
    # A test knows its recordings by name and size, and needs only its clips to resume.
    (folder / "recordings").mkdir()
    with Store(results) as store:
        for name, size in store.design.recordings.items():
            (folder / "recordings" / name).write_bytes(bytes(size))
    return results, ["rate", folder / "recordings", "--out", results]


@dataclass
class Hosted:
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def links(self):
        """Each link that was printed, by the name before it."""
        return {name.strip(): link for name, link in re.findall(r"(.*)(http://\S+)\n", self.log)}


@contextmanager
def hosting(*arguments, port=0):
    """Run `dulcet rate` or `dulcet calibrate` on a loopback port until the block ends."""
    command = [sys.executable, "-m", "dulcet", *map(str, arguments), "--port", str(port)]
    with tempfile.NamedTemporaryFile("w") as log:
        hosted = Hosted(subprocess.Popen(command, stdout=log, stderr=log), Path(log.name))
        try:
            wait_for(lambda: hosted.links or hosted.process.poll() is not None)
            assert hosted.links, hosted.log
            yield hosted
        finally:
            hosted.process.terminate()
            try:
                hosted.process.wait(60)
            finally:
                hosted.process.kill()
