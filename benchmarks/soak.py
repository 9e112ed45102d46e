"""Twenty minutes of short calls, a third of them cut off: python benchmarks/soak.py [AUDIO]..."""

import asyncio
import itertools
import time
from collections.abc import Iterator

from harness import Targets, speech_files

from dulcet.bench.measures import run
from dulcet.bench.server import LocalServer, launch, serve_command
from dulcet.bench.wire import Target
from dulcet.bench.workload import Script, Workload

MINUTES = 20
# The dashboard remembers calls that have ended, so the baseline is taken once that has filled.
BASELINE_MINUTE = 6
CALLERS = 6
FRAME_BYTES = 3200


async def call(target: Target, script: Script, number: int) -> None:
    async with await target.connect() as socket:
        for start in range(0, len(script.pcm), FRAME_BYTES):
            await socket.send(script.pcm[start : start + FRAME_BYTES])
            await asyncio.sleep(0.05)
        if number % 3 == 0:
            socket.transport.abort()
        elif number % 3 == 1:
            await socket.send('{"type": "end"}')
            assert '"summary"' in [message async for message in socket][-1]


async def one_minute(target: Target, calls: Iterator[tuple[int, Script]]) -> int:
    async def caller() -> int:
        made = 0
        while time.monotonic() < deadline:
            number, script = next(calls)
            await call(target, script, number)
            made += 1
        return made

    deadline = time.monotonic() + 60
    return sum(await asyncio.gather(*(caller() for _ in range(CALLERS))))


def weigh(server: LocalServer) -> tuple[float, int, int]:
    time.sleep(1)
    return round(server.memory_mb(), 1), server.process.num_threads(), server.process.num_fds()


def main() -> None:
    workload, targets = Workload(speech_files()), Targets()
    calls = enumerate(itertools.cycle(workload.conversations(200, 2)))
    with launch(serve_command("native")) as server:
        total, readings = 0, {}
        for minute in range(1, MINUTES + 1):
            total += run(one_minute(server.target, calls))
            readings[minute] = weigh(server)
            print(f"minute {minute}: {total} calls; MB, threads, files: {readings[minute]}")
    (memory, threads, files), last = readings[BASELINE_MINUTE], readings[MINUTES]
    targets.at_most("memory at the end over the baseline", last[0] / memory, 1.05)
    targets.at_most("threads gained", last[1] - threads, 0)
    targets.at_most("file descriptors gained", last[2] - files, 0)
    targets.exit()


if __name__ == "__main__":
    main()
