"""Each way in, on a small and a large input: python benchmarks/interfaces.py [NAME]...

The small input is one real call of two channels, or one take. The large one is many. Time must grow
no faster than the audio, and a folder must keep the cores busy.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import soundfile
from harness import DATA, Targets

from dulcet.bench.server import launch, serve_command
from dulcet.models.model import DEFAULT_MODEL
from dulcet.parallel import usable_cores
from dulcet.stream.background import BackgroundScorer
from dulcet.stream.decoding import encode
from dulcet.stream.scorer import Scorer

CALLS = sorted((DATA / "conversations" / "calls").glob("*.flac"))
TAKE = DATA / "reported" / "takes" / "clean.flac"
COPIES, FRAME_BYTES = 12, 320


def folder_of(scratch: Path, files: list[Path], count: int) -> Path:
    """That many files in one speaker's folder, each a little shorter so that all differ."""
    folder = Path(tempfile.mkdtemp(dir=scratch), "Ada")
    folder.mkdir()
    for number in range(count):
        samples, rate = soundfile.read(files[number % len(files)], dtype="int16")
        soundfile.write(folder / f"{number}.flac", samples[number:], rate)
    return folder


def run(*arguments: object) -> None:
    command = [sys.executable, "-m", "dulcet", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode in (0, 1) and "Error" not in finished.stderr, finished.stderr


def import_calls(folder: Path) -> None:
    database = f"sqlite:///{folder.parent}.db"
    run("import", folder.parent, "--channel", 1, "--trust-file-times", "--database", database)


def rank(folder: Path) -> None:
    # Features that an earlier run had cached would flatter it.
    with patch.dict(os.environ, XDG_CACHE_HOME=f"{folder.parent}.cache"):
        run("rank", folder)


def check_build(folder: Path) -> None:
    run("check", shutil.copytree(folder, folder.with_name("new")), "--against", folder)


def post(client: httpx.Client, folder: Path) -> None:
    for file in folder.iterdir():
        client.post("/v1/score", content=file.read_bytes()).raise_for_status()


def frames(file: Path) -> list[bytes]:
    audio = encode(
        np.ascontiguousarray(soundfile.read(file, dtype="float32")[0][:, 1]), "pcm_s16le"
    )
    return [audio[start : start + FRAME_BYTES] for start in range(0, len(audio), FRAME_BYTES)]


def feed(scorer: Scorer, folder: Path) -> None:
    for file in folder.iterdir():
        session = scorer.session(8000)
        for frame in frames(file):
            session.feed(frame)
        session.finish()


async def plug_in(scorer: Scorer, folder: Path) -> None:
    for file in folder.iterdir():
        background = BackgroundScorer(scorer)
        for frame in frames(file):
            background.feed(frame, 8000)
            await asyncio.sleep(0)
        await background.aclose()


def timed(job: Callable[[Path], object], folder: Path) -> tuple[float, float, float]:
    """Seconds of audio, of waiting, and of this process's and its commands' CPU."""
    audio = sum(soundfile.info(file).duration for file in folder.iterdir())
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    job(folder)
    return audio, time.perf_counter() - started, sum(os.times()[:4]) - cpu


def main() -> None:
    targets, scorer, script = Targets(), Scorer(), TAKE.with_suffix(".txt")
    scorer.warm_up()
    with (
        tempfile.TemporaryDirectory() as scratch,
        launch(serve_command(DEFAULT_MODEL)) as server,
        httpx.Client(base_url=server.target.url.replace("ws", "http", 1), timeout=60) as client,
    ):
        client.headers["authorization"] = f"Bearer {server.target.token}"
        commands = {
            "score": (partial(run, "score"), CALLS),
            "import": (import_calls, CALLS),
            "rank": (rank, [TAKE]),
            "check": (partial(run, "check", "--spec", "acx"), [TAKE]),
            "against": (check_build, [TAKE]),
            "coach": (partial(run, "coach"), [TAKE]),
            "script": (partial(run, "coach", "--script", script), [TAKE]),
        }
        others = {
            "post": (partial(post, client), CALLS),
            "score_file": (lambda folder: list(map(scorer.score_file, folder.iterdir())), CALLS),
            "feed": (partial(feed, scorer), CALLS),
            "plug-in": (lambda folder: asyncio.run(plug_in(scorer, folder)), CALLS),
        }
        for name in sys.argv[1:] or [*commands, *others]:
            job, files = (commands | others)[name]
            count = COPIES if files is CALLS else 4 * COPIES
            # The first run may compile. A quarter has the same mix of recordings as the whole.
            sizes = 1, 1, count // 4, count
            _, small, part, large = (timed(job, folder_of(Path(scratch), files, n)) for n in sizes)
            for audio, wall, cpu in small, large:
                print(f"{name}: {audio:.0f} s of audio in {wall:.2f} s, {cpu:.2f} s of CPU")
            growth = (large[1] / large[0]) / (part[1] / part[0])
            targets.at_most(f"{name}, time for a second of audio, over a quarter's", growth, 1.5)
            if name in commands:
                busy = large[2] / large[1] / min(usable_cores(), count)
                targets.at_least(f"{name}, share of the cores that are busy", busy, 0.7)
    targets.exit()


if __name__ == "__main__":
    main()
