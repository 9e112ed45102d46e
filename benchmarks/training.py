"""Training on LibriTTS-P with cached features: python benchmarks/training.py [RECIPE]...

The default recipe is timed and compared with each paper's. `eyben` takes several minutes.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import DATA, Targets

from dulcet.features.sets import FeaturePlan
from dulcet.training.fitting.responses import Labelling
from dulcet.training.fitting.sources import Tables, from_audio
from dulcet.training.recipes import RECIPES

VOICES, RATINGS = (DATA / "libritts-p" / name for name in ("voices.csv", "ratings.csv"))
MAX_SECONDS = {"default": 180, "obuchi": 600}


def train(recipe: str) -> tuple[dict, float]:
    """The recipe's figures, and the seconds that the whole command takes."""
    voices, _, responses = Tables(VOICES, RATINGS).read(Labelling())
    plan = FeaturePlan.parse(RECIPES[recipe].features)
    from_audio(voices, responses, plan, RECIPES[recipe].conditions)  # fills the cache
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "dulcet", "train", "--recipe", recipe, "--format", "json"]
        tables = ["--voices", VOICES, "--ratings", RATINGS, "--out", Path(scratch, "model")]
        started = time.perf_counter()
        output = subprocess.check_output([*command, *tables])
        return json.loads(output), time.perf_counter() - started


def main() -> None:
    targets, correlation = Targets(), {}
    for recipe in dict.fromkeys(["default", *(sys.argv[1:] or RECIPES)]):
        figures, seconds = train(recipe)
        correlation[recipe] = figures["likability"]["cc"]
        print(f"{recipe}: r = {correlation[recipe]:.3f} in {seconds:.0f} s")
        if recipe in MAX_SECONDS:
            targets.at_most(f"{recipe}, seconds", seconds, MAX_SECONDS[recipe])
        if recipe != "default":
            lead = correlation["default"] - correlation[recipe]
            targets.at_least(f"the default's lead over {recipe}", lead, 0)
    targets.exit()


if __name__ == "__main__":
    main()
