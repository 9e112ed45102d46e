"""What the `wavlm` features cost, in CPU time on one core, beside `native` in the same run.

python benchmarks/wavlm.py
"""

import sys
import time

import psutil

from dulcet.engine.feature_session import FeatureSession
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import SAMPLE_FILE

LEAST_SPEED = 5
REPEATS = 3


def seconds_per_second(extractor):
    """The least CPU time of a whole session for each second inside its utterances."""
    samples, rate = read_audio(SAMPLE_FILE)
    costs = []
    for _ in range(REPEATS):
        session, began = FeatureSession(extractor, rate), time.process_time()
        events = session.feed(samples) + session.finish()
        spoken = sum(event.end - event.start for event in events if event.type == "utterance")
        costs.append((time.process_time() - began) / spoken)
    return min(costs)


if __name__ == "__main__":
    native = seconds_per_second(Extractor(FeaturePlan.parse("native")))
    memory, began = psutil.Process().memory_info().rss, time.process_time()
    extractor = Extractor(FeaturePlan.parse("wavlm"))
    print(f"loading: {time.process_time() - began:.1f} s")
    cost = seconds_per_second(extractor)
    print(f"memory: {(psutil.Process().memory_info().rss - memory) / 1e6:.0f} MB")
    print(f"a second of speech: {1000 * cost:.0f} ms, {cost / native:.0f} times native's")
    print(f"speed: {1 / cost:.1f} times real time (at least {LEAST_SPEED})")
    sys.exit(1 / cost < LEAST_SPEED)
