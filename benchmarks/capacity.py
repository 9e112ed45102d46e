"""Calls that one core holds, against the baseline: python benchmarks/capacity.py [AUDIO]...

Each protocol takes about twelve minutes.
"""

import argparse
import sys

from harness import Targets, baseline_folder, most_streams, on_one_core, speech_files

from dulcet.bench.server import serve_command
from dulcet.bench.workload import Workload
from dulcet.models.model import DEFAULT_MODEL

PROTOCOLS = ["stream", "twilio"]
TIMES_THE_BASELINE = 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, help="By default, both.")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--first", type=int, default=400, help="The baseline's first level.")
    options, sys.argv[1:] = parser.parse_known_args()
    workload, targets = Workload(speech_files()), Targets()
    for protocol in [options.protocol] if options.protocol else PROTOCOLS:
        with on_one_core(serve_command("native"), baseline_folder()) as server:
            name = f"baseline, {protocol}"
            baseline, _ = most_streams(name, server, workload, options.first, protocol)
        with on_one_core(serve_command(options.model)) as server:
            first = round(TIMES_THE_BASELINE * baseline)
            held, megabytes = most_streams(protocol, server, workload, first, protocol)
        ratio = held / baseline
        targets.at_least(f"{protocol}: calls over the baseline's", ratio, TIMES_THE_BASELINE)
        targets.at_most(f"{protocol}: MB for a call", megabytes, 0.5)
    targets.exit()


if __name__ == "__main__":
    main()
