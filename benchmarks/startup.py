"""From launch to the first score, and the same in a fresh install: python benchmarks/startup.py"""

import os
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

from files import score
from harness import PEER, Targets, baseline_folder

from dulcet.bench.measures import first_score_seconds
from dulcet.bench.server import launch, serve_command
from dulcet.bench.workload import Workload
from dulcet.models.model import DEFAULT_MODEL
from dulcet.stream.scorer import SAMPLE_FILE


def main() -> None:
    workload, targets = Workload([str(SAMPLE_FILE)]), Targets()

    def seconds(command: list[str], folder: Path | None = None) -> float:
        with launch(command, folder) as server:
            return first_score_seconds(server, workload)

    print(f"peer: {median(seconds(PEER) for _ in range(5)):.2f} s")
    for model in ("standard", "native"):
        command = serve_command(model)
        first, baseline = (
            median(seconds(command, folder) for _ in range(5))
            for folder in (None, baseline_folder())
        )
        print(f"{model}: {first:.2f} s; the baseline: {baseline:.2f} s")
        # The baseline answers before it has set up its history, and so cannot yet take a crowd.
        targets.at_most(
            f"{model}, time to the first score over the baseline's", first / baseline, 2
        )
    fresh = {}
    for model, folder in ((DEFAULT_MODEL, None), ("native", baseline_folder())):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            fresh[model] = score(model, SAMPLE_FILE, folder)[0]
    print(f"CPU, fresh: {fresh[DEFAULT_MODEL]:.1f} s; the baseline: {fresh['native']:.1f} s")
    ratio = fresh[DEFAULT_MODEL] / fresh["native"]
    targets.at_most("CPU of a fresh install's first score over the baseline's", ratio, 0.5)
    targets.exit()


if __name__ == "__main__":
    main()
