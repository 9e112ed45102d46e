"""What real calls cost a busy worker's engine, against the speech that `capacity.py` plays.

python benchmarks/call_kinds.py
"""

import time
from statistics import median

import numpy as np
import soxr
from harness import DATA, Targets, speech_files

from dulcet.bench.workload import RATE, Workload
from dulcet.engine.feature_session import Feed, feed_together
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import Scorer

CALLS, CALL_SECONDS, TURNS = 12, 180, 5
# As a busy worker gathers them.
FEED_SECONDS = 0.4
MOST_OVER_THE_READER = 1.2


def recordings(pattern: str) -> list[np.ndarray]:
    found = (read_audio(path) for path in sorted(DATA.glob(pattern)))
    return [soxr.resample(samples, rate, RATE) for samples, rate in found]


def cpu_seconds(scorer: Scorer, sources: list[np.ndarray], rate: int = RATE) -> float:
    """Of `CALLS` calls at once, their endings included. The last channel is scored."""
    channels, calls = sources[0].shape[1], []
    for number in range(CALLS):
        source = sources[number % len(sources)]
        source = np.roll(source, number * len(source) // CALLS, axis=0)
        samples = soxr.resample(np.resize(source, (CALL_SECONDS * RATE, channels)), RATE, rate)
        session = scorer.session(rate, channels=channels, channel=channels - 1, correctable=True)
        calls.append((session, encode(samples, "pcm_s16le")))
    step, started = 2 * channels * round(FEED_SECONDS * rate), time.process_time()
    for at in range(0, len(calls[0][1]), step):
        feeds = [Feed(session, pcm[at : at + step]) for session, pcm in calls]
        assert all(isinstance(each, list) for each in feed_together(feeds, work_ahead=False))
    for session, _ in calls:
        session.finish()
        session.corrected()
    return time.process_time() - started


def main() -> None:
    scorer, targets = Scorer(), Targets()
    scorer.warm_up()
    [script] = Workload(speech_files()).conversations(1, CALL_SECONDS)
    reader = [np.frombuffer(script.pcm, "<i2")[:, None] / np.float32(32768)]
    calls = recordings("conversations/calls/*.flac")
    kinds = {
        "the agent's side alone": [call[:, 1:] for call in calls],
        "both sides, on two channels": calls,
        "both sides, on one channel": recordings("conversations/unlabelled/*.flac"),
        "hold music": [each[:, :1] for each in recordings("nonspeech/music*")],
    }

    def over_the_reader(sources: list[np.ndarray], rate: int = RATE) -> float:
        # Taking turns evens out a machine whose speed drifts.
        return median(
            cpu_seconds(scorer, sources, rate) / cpu_seconds(scorer, reader) for _ in range(TURNS)
        )

    for kind, sources in kinds.items():
        targets.at_most(f"{kind}, over the reader", over_the_reader(sources), MOST_OVER_THE_READER)
    for rate in (16000, 48000):
        print(f"the reader at {rate} Hz, over {RATE} Hz: {over_the_reader(reader, rate):.2f}")
    targets.exit()


if __name__ == "__main__":
    main()
