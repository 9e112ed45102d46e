"""Measure alignment on the readers' clips: python benchmarks/alignment.py [EVERY_NTH]

Each clip is aligned to its own words and to the other text that is nearest in length. The exit
status is 1 unless its own words score higher for 95% of clips, both clean and by phone.
"""

import csv
import sys
import time

import numpy as np
from harness import DATA
from plantings import RATE, telephone

from dulcet.coach.contours import trace
from dulcet.coach.reading import follow_script
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.stream.files import read_audio
from dulcet.stream.takes import measure_take

LEAST_RIGHT = 0.95
COACHED_EVERY = 6


def main(every):
    with (DATA / "readers" / "voices.csv").open() as table:
        rows = sorted(csv.DictReader(table), key=lambda row: len(row["text"]))
    wrong = [row["text"] for row in (rows[1], *rows[:-1])]
    cases = [*zip(rows, wrong, strict=True)][::every]
    extractor, shares = Extractor(FeaturePlan.parse("aligned")), []
    for name, line in (("clean", np.asarray), ("by phone", telephone)):
        scores, matches, spent, seconds = [], [], 0.0, 0.0
        for number, (row, other) in enumerate(cases):
            samples = line(read_audio(DATA / "readers" / row["file"])[0][:, 0])
            started = time.process_time()
            right = measure_take(extractor, samples, RATE, row["text"])
            spent, seconds = spent + time.process_time() - started, seconds + len(samples) / RATE
            scores.append(
                [right.features[0], measure_take(extractor, samples, RATE, other).features[0]]
            )
            if number % COACHED_EVERY == 0:
                speech, texts = trace(samples).speech_seconds, (row["text"], other)
                matches.append([follow_script(samples, t, speech).matches for t in texts])
        own, others = np.transpose(scores)
        shares.append(np.mean(own > others))
        accepted = np.mean(matches, axis=0)
        print(
            f"{name}: the right words win for {shares[-1]:.1%} of {len(cases)} clips, "
            f"with a median score of {np.median(own):.0f} against {np.median(others):.0f}, "
            f"at {seconds / spent:.0f} times real time; of {len(matches)} clips the coach accepts "
            f"the right script for {accepted[0]:.0%} and the wrong one for {accepted[1]:.0%}",
            flush=True,
        )
    return int(min(shares) < LEAST_RIGHT)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1))
