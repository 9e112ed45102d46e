"""The calls that a worker keeps when overloaded: python benchmarks/admission.py [AUDIO]...

First come crowds of more calls than a core holds, ten seconds each. Then another program takes
half the core of a worker that is four fifths as full.
`deep` takes over 100 ms for a single utterance: use `--crowd 60 --seconds 20 --p99 3000`.
"""

import argparse
import asyncio
import math
import subprocess
import sys
import time
from dataclasses import replace
from statistics import median

import psutil
from harness import P99_MS, Targets, on_one_core, speech_files

from dulcet.bench.load import Outcome, play
from dulcet.bench.measures import Latency, first_score_seconds, run
from dulcet.bench.server import LocalServer, serve_command
from dulcet.bench.workload import Script, Workload
from dulcet.models.model import DEFAULT_MODEL

# By then every call has begun.
RAMP_SECONDS = 5
RECOVERY_SECONDS, RECOVERED_SECONDS = 3, 8


def p99(outcome: Outcome) -> float:
    delays = Latency.of(outcome).from_decision
    return delays.p99 if delays else math.inf


async def beside_a_rival(
    server: LocalServer, scripts: list[Script], after: float
) -> tuple[Outcome, float]:
    """Also returns when the rival began to spin on the server's core."""
    playing = asyncio.create_task(play(server.target, scripts))
    await asyncio.sleep(after)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            psutil.Process(rival.pid).cpu_affinity(server.process.cpu_affinity())
            began = time.perf_counter()
            return await playing, began
        finally:
            rival.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--protocol", choices=["stream", "twilio"], default="stream")
    parser.add_argument("--crowds", type=int, default=20)
    parser.add_argument("--crowd", type=int, default=1500, help="Calls in each.")
    parser.add_argument("--seconds", type=float, default=2, help="With all of a crowd talking.")
    parser.add_argument("--p99", type=float, default=P99_MS, help="Milliseconds that are on time.")
    options, sys.argv[1:] = parser.parse_known_args()
    workload, targets, kept, on_time = Workload(speech_files()), Targets(), [], 0
    with on_one_core(serve_command(options.model)) as server:
        first_score_seconds(server, workload)
        server = replace(server, target=replace(server.target, protocol=options.protocol))
        for size in range(options.crowd, options.crowd + options.crowds):
            outcome = run(play(server.target, workload.conversations(size, options.seconds)))
            kept.append(size - len(outcome.failures))
            on_time += p99(outcome) <= options.p99
            print(f"  kept {kept[-1]} of {size}: {Latency.of(outcome).from_decision}", flush=True)
        seconds = options.seconds + RECOVERY_SECONDS + RECOVERED_SECONDS
        scripts = workload.conversations(round(0.8 * median(kept)), seconds + 2)
        outcome, began = run(beside_a_rival(server, scripts, RAMP_SECONDS + options.seconds))
    ended = sorted(each.at - began for each in outcome.failures if each.at > began)
    print(f"  beside a rival, {len(ended)} of {len(scripts)} were ended")
    recovered = [each for each in outcome.delays if each.at > began + RECOVERY_SECONDS]
    targets.at_most("most of a crowd that was kept", max(kept) / options.crowd, 0.99)
    targets.at_least("crowds whose kept calls were on time", on_time, options.crowds)
    targets.at_most("seconds to the first ending", min(ended, default=math.inf), RECOVERY_SECONDS)
    targets.at_most("p99 ms after those seconds", p99(Outcome(recovered)), options.p99)
    targets.exit()


if __name__ == "__main__":
    main()
