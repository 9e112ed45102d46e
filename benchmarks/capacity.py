"""Calls that one core holds, against the baseline: python benchmarks/capacity.py [AUDIO]..."""

from harness import Targets, baseline_folder, most_streams, on_one_core, speech_files

from dulcet.bench.server import serve_command
from dulcet.bench.workload import Workload

FIRST_LEVELS = {"stream": 150, "twilio": 100}


def main() -> None:
    workload, targets, command = Workload(speech_files()), Targets(), serve_command("native")
    for protocol, first in FIRST_LEVELS.items():
        with on_one_core(command, baseline_folder()) as server:
            baseline, _ = most_streams(f"baseline, {protocol}", server, workload, first, protocol)
        with on_one_core(command) as server:
            held, megabytes = most_streams(protocol, server, workload, 2 * baseline, protocol)
        targets.at_least(f"{protocol}: calls over the baseline's", held / baseline, 1.6)
        targets.at_most(f"{protocol}: MB for a call", megabytes, 1)
    targets.exit()


if __name__ == "__main__":
    main()
