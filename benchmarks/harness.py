"""What the benchmarks share: real speech, the peer, the baseline, one core, and targets."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import platformdirs

from dulcet.bench import measures
from dulcet.bench.server import LocalServer, launch
from dulcet.bench.workload import Workload
from dulcet.features.vad import SILERO_FOLDER
from dulcet.stream.files import find_audio

DATA = Path(os.environ.get("DULCET_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]
BASELINE_COMMIT = "09cfa3a"
P99_MS = 100
# A call costs a quarter more once it is 16 s old than it does before.
LOAD_SECONDS = 40

# An install keeps its bytecode. Without that, each command compiles its imports for about a second.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def baseline_folder() -> Path:
    """The released commit's package, unpacked from git once and kept for its numba cache."""
    folder = platformdirs.user_cache_path("dulcet", appauthor=False) / f"baseline-{BASELINE_COMMIT}"
    silero = folder / "dulcet" / "stream" / "silero"
    if not silero.exists():
        command = ["git", "archive", BASELINE_COMMIT, "dulcet"]
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        shutil.copytree(SILERO_FOLDER, silero)
    return folder


def speech_files() -> list[str]:
    """The audio named on the command line, or else one reader's: an agent has one voice."""
    return find_audio(sys.argv[1:] or sorted((DATA / "readers" / "audio").glob("6319-*")))


@contextmanager
def on_one_core(command: Sequence[str], folder: Path | None = None) -> Iterator[LocalServer]:
    """Run a server, all its threads included, on one core, and this process on the others."""
    cores = os.sched_getaffinity(0)
    try:
        with launch(["taskset", "--cpu-list", str(max(cores)), *command], folder) as server:
            os.sched_setaffinity(0, cores - {max(cores)})
            yield server
    finally:
        os.sched_setaffinity(0, cores)


def under_load(
    name: str, server: LocalServer, workload: Workload, streams: int, protocol: str = "stream"
) -> measures.UnderLoad:
    """Measure one level of load, and print it."""
    server = replace(server, target=replace(server.target, protocol=protocol))
    level = measures.under_load(server, workload, streams, LOAD_SECONDS)
    latency = level.latency
    print(
        f"  {name}, {streams} streams: {latency.from_decision},"
        f" {level.cpu_ms_per_audio_second} CPU ms per second, {latency.failures}"
        + ", the generator fell behind"
        * latency.generator_limited,
        flush=True,
    )
    return level


def most_streams(
    name: str, server: LocalServer, workload: Workload, first: int, protocol: str = "stream"
) -> tuple[int, float]:
    """The most streams that hold `P99_MS`, to within 6%, and the megabytes that each takes."""
    measures.first_score_seconds(server, workload)
    time.sleep(3)  # The baseline sets up its history after it has begun to serve.
    idle_mb, levels = server.memory_mb(), []
    # Later levels reuse memory that earlier ones left, so only the first is a fair weighing.
    weighed = under_load(name, server, workload, first // 2, protocol)
    megabytes = (weighed.memory_mb - idle_mb) / weighed.streams

    def measure(streams: int) -> measures.UnderLoad:
        levels.append(under_load(name, server, workload, streams, protocol))
        return levels[-1]

    measures.find_capacity(measure, P99_MS, first, limit=2000, growth=1.25, resolution=1.06)
    held = measures.capacity(levels, P99_MS)
    print(f"{name} holds {held} streams, {megabytes:.2f} MB each", flush=True)
    return held, megabytes


class Targets:
    """Prints each figure beside its target. `exit` gives status 1 if any was missed."""

    def __init__(self) -> None:
        self._missed = False

    def at_least(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f">= {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"<= {target:g}", value <= target)

    def exit(self) -> None:
        sys.exit(int(self._missed))

    def _show(self, name: str, value: float, target: str, met: bool) -> None:
        self._missed |= not met
        print(f"{'met' if met else 'MISSED':7}{name}: {value:.4g} (target {target})", flush=True)
