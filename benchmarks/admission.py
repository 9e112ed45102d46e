"""What a worker admits, against what it can hold: python benchmarks/admission.py [AUDIO]..."""

import asyncio
import sys

import httpx
from harness import P99_MS, Targets, most_streams, on_one_core, speech_files, under_load

from dulcet.bench.load import Outcome, play
from dulcet.bench.measures import run
from dulcet.bench.server import serve_command
from dulcet.bench.wire import Target
from dulcet.bench.workload import Script, Workload

FIRST_LEVELS = {"stream": 400, "twilio": 320}
EARLY_CALLS, EARLY_SECONDS = 125, 3
ADMIT_ALL = (
    "from dulcet.server import service; admission = service.Admission;"
    "service.Admission = lambda measure, _, **more: admission(measure, 100, **more);"
    "from dulcet.cli.main import main; main()"
)


async def one_after_another(target: Target, scripts: list[Script]) -> list[Outcome]:
    calls = []
    for script in scripts:
        calls.append(asyncio.create_task(play(target, [Script(script.pcm)])))
        await asyncio.sleep(EARLY_SECONDS / len(scripts))
    return await asyncio.gather(*calls)


def main() -> None:
    workload, targets, command = Workload(speech_files()), Targets(), serve_command("native")
    scripts = workload.conversations(EARLY_CALLS, 5)
    with on_one_core(command) as server:
        httpx.get(f"{server.target.url.replace('ws', 'http', 1)}/healthz", timeout=60)
        failed = sum(len(each.failures) for each in run(one_after_another(server.target, scripts)))
    targets.at_most(f"refused, of {EARLY_CALLS} calls straight after /healthz", failed, 0)

    for protocol, first in FIRST_LEVELS.items():
        with on_one_core([sys.executable, "-c", ADMIT_ALL, *command[3:]]) as server:
            held, _ = most_streams(f"{protocol}, admitting all", server, workload, first, protocol)
        with on_one_core(command) as server:
            latency = under_load("a crowd", server, workload, 2 * held, protocol).latency
        admitted = 2 * held - sum(latency.failures.values())
        targets.at_least(f"{protocol}: admitted over the capacity", admitted / held, 0.85)
        targets.at_most(f"{protocol}: their p99 ms", latency.from_decision.p99, P99_MS)
    targets.exit()


if __name__ == "__main__":
    main()
