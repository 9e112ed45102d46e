"""From launch to the first score, with a warm numba cache: python benchmarks/startup.py"""

from pathlib import Path
from statistics import median

from harness import PEER, Targets, baseline_folder

from dulcet.bench.measures import first_score_seconds
from dulcet.bench.server import launch, serve_command
from dulcet.bench.workload import Workload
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
    targets.exit()


if __name__ == "__main__":
    main()
